import pytest

from remapcli import Project


def test_init_configures_only_existing_inputs(run_cli, tmp_path):
    (tmp_path / "annotated.tsv").write_text("")
    assert run_cli("init").status == 0
    assert run_cli("init", "empty").status == 0
    settings = Project(tmp_path).settings
    assert settings.inputs.gold == "annotated.tsv"
    assert settings.model.encoder == "allenai/scibert_scivocab_uncased"
    assert not Project(tmp_path / "empty").get_input_patterns("gold")


@pytest.mark.parametrize(("file_name", "flags"), [("remap.toml", []), ("triplets.tsv", ["--example"])])
def test_init_rejects_existing_file_and_writes_nothing(run_cli, tmp_path, file_name, flags):
    (tmp_path / file_name).write_text("original")
    assert "already exists" in run_cli("init", *flags).err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {file_name: "original"}
