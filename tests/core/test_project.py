import pytest

from remapcli import Project, RemapError


@pytest.mark.parametrize(
    ("config", "expected_message"),
    [
        ('[inputs]\ncorpos = "a"', "unknown key 'inputs.corpos'. Did you mean 'corpus'"),
        ("[modle]", "Did you mean 'model'"),
        ("[train.text]\nepoch = 1", "'train.text.epoch'. Did you mean 'epochs'"),
        ("[relations]\nx = { symetric = true }", "Did you mean 'symmetric'"),
        ('[model]\nscorer = "rescal"', "model.scorer.*linear, transe, tucker"),
        ("[splits]\nfolds = 1", "splits.folds.*>= 2"),
        ('[train.text]\nepochs = "2"', "train.text.epochs.*int"),
        ("[negatives]\nratio = nan", "negatives.ratio"),
        ("[inputs]\n\ncorpus = a", "line 3"),
        ('[relations]\nx = { symmetric = true, inverse = "y" }', "can have no inverse"),
        ('[relations]\nx = { inverse = "Y" }\ny = {}', "declared twice"),
        ("[relations]\nNA = {}", "reserved"),
    ],
)
def test_invalid_config_error_names_file_and_cause(tmp_path, config, expected_message):
    (tmp_path / "remap.toml").write_text(config)
    with pytest.raises(RemapError, match=f"remap.toml: .*{expected_message}"):
        Project(tmp_path)


def test_config_may_have_byte_order_mark_and_crlf(tmp_path):
    (tmp_path / "remap.toml").write_bytes(b'\xef\xbb\xbf[model]\r\nencoder = "custom"\r\n')
    assert Project(tmp_path).settings.model.encoder == "custom"


def test_get_input_files_expands_globs_and_directories_without_duplicates(make_project):
    project = make_project(inputs={"corpus": ["z[1].txt", "texts/*.txt", "texts"]})
    for name in ("z[1].txt", "texts/b.txt", "texts/a.txt", "texts/nested/c.txt", "texts/.DS_Store"):
        path = project.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("text")
    names = [file.name for file in project.get_input_files("corpus")]
    assert names == ["z[1].txt", "texts/a.txt", "texts/b.txt", "texts/nested/c.txt"]
