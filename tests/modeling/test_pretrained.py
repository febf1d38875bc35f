from pathlib import Path

import pytest

from remapcli import RemapError
from remapcli.modeling.pretrained import load_pretrained
from tests.helpers.bag_models import CPU


def test_load_pretrained_rejects_pickled_weights(tmp_path):
    (tmp_path / "pytorch_model.bin").write_bytes(b"")
    with pytest.raises(RemapError, match="does not load pickles"):
        load_pretrained(str(tmp_path), Path(), CPU)


def test_load_pretrained_reports_missing_directory(tmp_path):
    with pytest.raises(RemapError, match=r"model\.encoder: cannot load"):
        load_pretrained(str(tmp_path / "no/such/directory"), Path(), CPU)
