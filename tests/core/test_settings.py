from remapcli.core.settings import load_settings


def test_overrides_take_precedence_over_file_and_file_over_preset():
    file_settings = {"graph": {"heads": 3}, "train": {"variant": "M"}}
    overrides = {"model": {"preset": "paper"}, "train": {"variant": "plain"}}
    settings = load_settings(file_settings, overrides)
    assert settings.graph.head_size == 100
    assert settings.graph.heads == 3
    assert settings.train.variant == "plain"


def test_paper_preset_has_published_hyperparameters():
    settings = load_settings({"model": {"preset": "paper"}})
    assert settings.model.encoder == "allenai/scibert_scivocab_uncased"
    assert settings.model.size == 100
    assert settings.text.max_tokens == 256
    assert settings.text.max_sentences == 12
    assert settings.graph.heads == 20
    assert settings.graph.head_size == 100
    assert settings.graph.dropout == 0.5
    assert settings.train.joint.batch_size == 16
    assert settings.train.joint.encoder_learning_rate == 1e-5


def test_declared_relations_replace_defaults():
    assert list(load_settings({"relations": {"treats": {}}}).relations) == ["treats"]
