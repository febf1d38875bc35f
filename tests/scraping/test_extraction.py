import pytest

import remapcli
from tests.helpers.projects import read_table_rows
from tests.scraping.triplets import scrape_triplet_strings


def test_scraper_takes_relation_and_direction_from_heading(make_page_project):
    project = make_page_project(
        "## Causes\n### Common\n- Obesity\n## Complications\n- Tophus\n## DDx\n- Cellulitis: red\n"
    )
    remapcli.scrape_triplets(project)
    assert read_table_rows(
        project, "scraped", "head", "relation", "tail", "source", "page", "section", "item"
    ) == [
        ("obesity", "may_cause", "gout", "site", "site/gout.md", "Causes > Common", "Obesity"),
        ("gout", "may_cause", "tophus", "site", "site/gout.md", "Complications", "Tophus"),
        ("cellulitis", "ddx", "gout", "site", "site/gout.md", "DDx", "Cellulitis: red"),
    ]


@pytest.mark.parametrize(
    ("body", "expected_causes"),
    [
        ("- Severe obesity, psoriasis (rare) or sepsis", "obesity|psoriasis|sepsis"),
        ("- Nausea and vomiting", "nausea and vomiting"),
        ("- Sepsis: look for fever", "sepsis"),
        ("- Podagra (Specific kind of gout)\n- Obesity", "obesity"),
        ("- No fever\n- Sepsis (not a cause)\n- Psoriasis - ruled out\n- Obesity (no fever)", "obesity"),
        ("These do not cause it:\n- Sepsis", ""),
        ("- Ovarian torsion\n- Drugs given for psoriasis", ""),
        ("- Spinal abscess/hematoma/torsion", "spinal abscess"),
        ("- Ask each patient on the ward about sweats, fever, nausea", ""),
        ("- Sepsis\n  - Fever\n  - Nausea", "sepsis"),
        ("- Systemic\n  - Sepsis\n  - Psoriasis\n- Quinine\n  - Fever, nausea", "sepsis|psoriasis"),
        ("Sepsis may present with:\n- Fever", ""),
        ("### Sepsis\n- Fever", ""),
        ("### Risk factors\n- Obesity\n### Treatment\n- Fever", ""),
        ("### Quinine\n#### Symptoms\n- Fever", ""),
        ("Obesity\n\nFever is seen in some.", "obesity"),
        ("| Name | Clue |\n|-|-|\n| Sepsis | Fever |\n| Quinine | Nausea |", "sepsis"),
        ("- Gout\n## See also\n- Fever", ""),
    ],
)
def test_scraper_extracts_only_concepts_that_items_name(make_page_project, body, expected_causes):
    expected = {f"{cause} may_cause gout" for cause in expected_causes.split("|") if cause}
    assert scrape_triplet_strings(make_page_project(f"## Causes\n{body}\n")) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("## Sepsis\n### Complications\n- Fever", {"sepsis may_cause fever"}),
        ("## DDx\n### Causes of chest pain\n- Abscess", {"abscess may_cause chest pain"}),
        ("## DDx\n### Chest pain\n#### Critical\n- Abscess", set()),
        ("## Sepsis complications\n- Fever", set()),
        ("## Treatment\n### Complications\n- Nausea", set()),
        ("## Joint aspiration\n### Complications\n- Hematoma", set()),
        ("## Diagnosis\n### 2.1 Differential diagnosis\n- Sepsis", {"gout ddx sepsis"}),
        ("It hurts. Complications include:\n- Tophus", {"gout may_cause tophus"}),
        ("- Complications: tophus", {"gout may_cause tophus"}),
    ],
)
def test_scraper_takes_head_from_topic_of_section(make_page_project, body, expected):
    assert scrape_triplet_strings(make_page_project(body)) == expected


def test_scraper_drops_subtype_listed_under_causes(make_page_project):
    page = (
        "<p><b>Gout</b> may be caused by any of these, by group.<dl><dt>Symptoms and signs<dd><ul>"
        "<li>Podagra<br>(Specific kind of Gout) <a>more on Podagra</a><li>Fever<br><a>more on Fever</a></ul>"
        "<dt>Skin disease<dd><ul><li>Psoriasis</ul></dl>"
    )
    project = make_page_project({"a.html": page})
    assert scrape_triplet_strings(project) == {"fever may_cause gout", "psoriasis may_cause gout"}
    assert remapcli.scrape_triplets(project).manifest.counts["dropped: a subtype"] == 1


def test_scraper_reads_title_variants_and_infoboxes(make_page_project):
    pages = {
        "a.html": "<title>Abscess (Spinal) - Clinic</title><h2>Causes</h2><ul><li>Sepsis</ul>",
        "b.md": "# Chest Pain Differential Diagnosis\n- Cellulitis",
        "Gout.wiki": "{{Infobox disease|name=Gout|complications=[[Tophus]], [[fever]]|risks=[[Obesity]]}}",
    }
    assert scrape_triplet_strings(make_page_project(pages)) == {
        "sepsis may_cause spinal abscess",
        "cellulitis ddx chest pain",
        "gout may_cause tophus",
        "gout may_cause fever",
    }
