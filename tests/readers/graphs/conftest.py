import pytest


@pytest.fixture
def make_graph_project(make_project):
    """Create a project whose `inputs.triplets` is a directory, from a dict of file names and contents."""

    def create_project(files, **config):
        project = make_project(inputs={"triplets": "graph"}, **config)
        graph_directory = project.root / "graph"
        graph_directory.mkdir(exist_ok=True)
        for file_name, content in files.items():
            (graph_directory / file_name).write_text(content, encoding="utf-8")
        return project

    return create_project
