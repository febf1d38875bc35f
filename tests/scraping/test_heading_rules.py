import pytest

import remapcli
from remapcli.core.errors import RemapError
from tests.helpers.projects import format_tsv
from tests.scraping.triplets import scrape_triplet_strings


def test_project_rules_extend_and_override_builtin_rules(make_page_project, caplog):
    project = make_page_project(
        "## Ursachen\n- Obesity\n## Complications\n- Tophus\n## DDx\n- Sepsis\n## Folgen\n- Fever",
        headings=format_tsv(
            "heading relation", "ursachen may_be_caused_by", "complications NA", "folgen may_cuase"
        ),
        relations={"may_cause": {"inverse": "may_be_caused_by"}},
    )
    assert scrape_triplet_strings(project) == {"obesity may_cause gout"}
    assert "headings.tsv, line 4: unknown relation 'may_cuase'" in caplog.text


@pytest.mark.parametrize("heading", ["{} and {}", "* a * b * c *", "?"])
def test_load_rules_rejects_invalid_heading(make_page_project, heading):
    project = make_page_project("", headings=f"heading\trelation\n{heading}\tddx\n")
    with pytest.raises(RemapError, match=r"headings\.tsv, line 2: the heading .* is invalid"):
        remapcli.scrape_triplets(project)
