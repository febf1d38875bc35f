import pytest

import remapcli
from remapcli import Project, RemapError


def test_export_rejects_pubtator_for_bag_model(trained_directory):
    with pytest.raises(RemapError, match="document-level"):
        remapcli.export(Project(trained_directory), format="pubtator")
