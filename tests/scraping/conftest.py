import pytest

from tests.helpers.projects import format_lexicon

LEXICON = format_lexicon(
    *("gout", "obesity", "psoriasis", "sepsis", "fever", "cellulitis", "tophus", "podagra", "hematoma"),
    *("abscess", "spinal abscess", "chest pain", "nausea and vomiting", "nausea", "torsion", "skin disease"),
)


@pytest.fixture
def make_page_project(make_project, tmp_path):
    """Create a project from pages by file name, or from the Markdown body of a single page on gout."""

    def write_project(pages, **project_options):
        if isinstance(pages, str):
            pages = {"gout.md": f"# Gout\n{pages}"}
        pages_directory = tmp_path / "project" / "site"
        pages_directory.mkdir(parents=True, exist_ok=True)
        for file_name, text in pages.items():
            (pages_directory / file_name).write_text(text, encoding="utf-8")
        return make_project(lexicon=LEXICON, inputs={"pages": "site"}, **project_options)

    return write_project
