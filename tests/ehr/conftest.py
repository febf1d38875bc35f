import gzip

import pytest


@pytest.fixture
def make_ehr_project(make_project):
    """Make a project from file contents by name. A name's prefix, ehr or code_map, selects its input."""

    def write_project(files, inputs=None):
        file_inputs = {key: [name for name in files if name.startswith(key)] for key in ("ehr", "code_map")}
        project = make_project(inputs=file_inputs | (inputs or {}))
        for name, text in files.items():
            path = project.root / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(gzip.compress(text.encode()) if ".gz" in name else text.encode())
        return project

    return write_project
