import pytest


@pytest.fixture
def make_vocabulary_project(make_project):
    """Create a project whose `inputs.lexicon` is the keys of a dict, in order.

    Each value is the text of a file or, for a UMLS directory, the lines of each RRF table by name.
    """

    def create_project(files):
        project = make_project(inputs={"lexicon": list(files)})
        for file_name, content in files.items():
            path = project.root / file_name
            if isinstance(content, str):
                path.write_text(content, encoding="utf-8")
            else:
                path.mkdir()
                for table_name, lines in content.items():
                    (path / f"{table_name}.RRF").write_text("".join(lines))
        return project

    return create_project
