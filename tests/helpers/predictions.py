"""Helpers for tests that predict edges."""

import json

import remapcli
from remapcli.levels import create_pipeline
from remapcli.levels.bag.data.partitions import collect_pair_bags
from remapcli.levels.bag.saved_model import BagSavedModel
from tests.helpers.projects import collect_pairs, read_table_rows

MODEL_PATH = "models/001-B"  # relative to the fixture `trained_directory`


def predict_edges(root, min_probability=0, **options):
    """Return the project's predicted edges as dicts. By default no edge is below the threshold."""
    return remapcli.predict(remapcli.Project(root), min_probability=min_probability, **options).to_pylist()


def select_pair_edges(edges, first_name, second_name):
    """Return the edges between two concepts of the example, in either direction."""
    concept_ids = {f"EX:{first_name}", f"EX:{second_name}"}
    return [edge for edge in edges if {edge["head"], edge["tail"]} == concept_ids]


def get_triplet(edge):
    """Return the head, relation and tail of `edge`."""
    return edge["head"], edge["relation"], edge["tail"]


def list_probabilities(edges):
    """Return the probability of each edge."""
    return [edge["probability"] for edge in edges]


def read_split_pairs(root, split):
    """Return the unordered pairs of the examples in `split`."""
    examples = read_table_rows(remapcli.Project(root), "examples")
    return collect_pairs(row for row in examples if row["split"] == split)


def read_pair_bags(root, pairs):
    """Return the sentences of `pairs` in the project's current corpus."""
    return collect_pair_bags(pairs, create_pipeline(remapcli.Project(root)).ensure_artifacts("pairs"))


def update_metadata(root, section, **values):
    """Set keys in one section of the trained model's model.json."""
    path = root / MODEL_PATH / "model.json"
    metadata = json.loads(path.read_text())
    metadata[section].update(values)
    path.write_text(json.dumps(metadata))


def record_scored_pairs(monkeypatch):
    """Return a list that receives every pair that a bag-level model scores in this process."""
    scored_pairs = []
    score_pairs = BagSavedModel.score_pairs

    def record_and_score(saved_model, pairs, *arguments, **options):
        scored_pairs.extend(pairs)
        return score_pairs(saved_model, pairs, *arguments, **options)

    monkeypatch.setattr(BagSavedModel, "score_pairs", record_and_score)
    return scored_pairs
