import pytest

import remapcli
from remapcli.core.errors import RemapError
from tests.helpers.projects import read_table_rows
from tests.scraping.triplets import scrape_triplet_strings


def test_stage_lists_unlinked_names_by_frequency(make_page_project):
    project = make_page_project(
        {"a.md": "# Gout\n## Causes\n- Beer\n- Lead", "b.md": "# Colic\n## Causes\n- lead\n- Fever"}
    )
    assert scrape_triplet_strings(project) == set()
    assert read_table_rows(project, "unlinked", "kind", "text", "count") == [
        ("item", "Lead", 2),
        ("title", "Colic", 1),
        ("item", "Beer", 1),
    ]


def test_stage_raises_on_malformed_page_unless_skipped(make_page_project):
    project = make_page_project({"a.html": "<div>" * 300, "b.md": "# Gout\n## Causes\n- Obesity"})
    with pytest.raises(RemapError, match=r"a\.html: the page's markup is nested"):
        remapcli.scrape_triplets(project)
    project = remapcli.Project(project.root, skip_bad=True)
    assert scrape_triplet_strings(project) == {"obesity may_cause gout"}
    assert len(read_table_rows(project, "skipped")) == 1


def get_shard_keys(project):
    return {part.key for part in remapcli.scrape_triplets(project).get_parts("misses")}


def test_stage_rebuilds_one_shard_for_new_page(make_page_project, monkeypatch):
    monkeypatch.setattr("remapcli.scraping.stage.MEAN_FILES_PER_SHARD", 8)
    pages = {f"{index}.md": "# Gout\n## Causes\n- Obesity" for index in range(24)}
    keys_before = get_shard_keys(make_page_project(pages))
    keys_after = get_shard_keys(make_page_project({"0a.md": "# Fever"}))
    assert len(keys_before) > 1
    assert len(keys_after - keys_before) == 1


def test_stage_gives_large_file_its_own_shard(make_page_project, monkeypatch):
    monkeypatch.setattr("remapcli.scraping.stage.MAX_BATCHED_FILE_BYTES", 100)
    pages = {
        "a.md": "# Gout\n## Causes\n- Obesity",
        "b.md": "# Gout\n## Causes\n- Sepsis" + "\n" * 100,
        "c.md": "# Gout\n## Causes\n- Psoriasis",
    }
    project = make_page_project(pages)
    assert len(get_shard_keys(project)) == 3
    assert read_table_rows(project, "scraped", "head") == ["obesity", "sepsis", "psoriasis"]
