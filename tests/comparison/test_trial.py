import re
from collections import Counter

import pytest

import remapcli
from remapcli import Project
from remapcli.comparison import trial as trial_module
from tests.helpers.comparisons import collect_f1_scores


def test_shared_phases_are_trained_once_and_score_as_under_train(trained_directory, caplog):
    caplog.clear()
    models = ["remap", "remap-b", "default", "alone-tucker"]
    f1_scores = collect_f1_scores(remapcli.compare(Project(trained_directory), models, seeds=1))
    # All four share the text and graph phases. REMAP-B and the default model also share the joint phase.
    epoch_counts = Counter(re.findall(r"(\w+) epoch \d+/\d+:", caplog.text))
    assert epoch_counts == {"text": 1, "graph": 2, "joint": 2, "pair_network": 2}
    for view, metrics in remapcli.evaluate(Project(trained_directory)).metrics.items():
        assert f1_scores["default", view] == pytest.approx(metrics["micro"]["f1"])


def test_finished_trials_are_reused_after_interruption_and_with_more_seeds(example_directory, monkeypatch):
    started_trials = []
    run_trial = trial_module.run_trial

    def interrupt_second_trial(trial):
        started_trials.append((trial.experiment.name, trial.project.settings.train.seed))
        if len(started_trials) == 2:
            raise KeyboardInterrupt
        return run_trial(trial)

    monkeypatch.setattr(trial_module, "run_trial", interrupt_second_trial)
    with pytest.raises(KeyboardInterrupt):
        remapcli.compare(Project(example_directory), ["transe", "distmult"], seeds=1)
    remapcli.compare(Project(example_directory), ["transe", "distmult"], seeds=1)
    remapcli.compare(Project(example_directory), ["transe"], seeds=2)
    assert started_trials == [("transe", 0), ("distmult", 0), ("distmult", 0), ("transe", 1)]
