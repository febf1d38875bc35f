"""The rules against data leakage in docs/honesty.md. Each test fails when its rule is broken."""

import json

import numpy as np
import polars as pl
import pytest
import torch
from scipy import sparse

import remapcli
from remapcli import Project, RemapError
from remapcli.core.settings import NegativeSettings
from remapcli.ehr.stage import embed_concepts
from remapcli.levels import create_pipeline
from remapcli.levels.bag import training
from remapcli.levels.bag.data.negatives import filter_low_cooccurrence
from remapcli.levels.bag.model.inputs import PairInputs
from remapcli.levels.bag.model.metapaths import Graph
from remapcli.levels.bag.model.serialization import load_bag_ensemble
from remapcli.levels.bag.preparation import prepare_bag_dataset
from remapcli.modeling.device import Device
from remapcli.modeling.metadata import read_metadata
from remapcli.storage.tables import read_table
from tests.helpers.bag_models import CPU, build_untrained_remap, load_pair_scorer
from tests.helpers.projects import (
    SYNTHETIC_GOLD_PAIR_COUNT,
    append_text,
    collect_pairs,
    format_tsv,
    read_table_rows,
    update_config,
    write_large_bag,
)

# The indices of the default schema's directed relations.
DIRECTED_RELATIONS = range(3)
DDX, MAY_CAUSE, MAY_BE_CAUSED_BY = DIRECTED_RELATIONS


def list_directed_edges(edges):
    """Return the (source, target) pairs of each directed relation."""
    directed_edges = [set() for _ in DIRECTED_RELATIONS]
    for edge in edges:
        is_symmetric = edge["relation"] == "ddx"
        directed_edges[DDX if is_symmetric else MAY_CAUSE].add((edge["head"], edge["tail"]))
        directed_edges[DDX if is_symmetric else MAY_BE_CAUSED_BY].add((edge["tail"], edge["head"]))
    return directed_edges


def follow_meta_path(start_id, meta_path, directed_edges):
    node_ids = {start_id}
    for relation_index in meta_path:
        node_ids = {target for source, target in directed_edges[relation_index] if source in node_ids}
    return node_ids


def write_extended_gold(root, file_name, *rows):
    (root / file_name).write_text((root / "annotated.tsv").read_text() + format_tsv(*rows))


def test_held_out_pairs_are_in_no_training_label_negative_or_edge(example_directory):
    # Each pair is in the graph reversed, under another relation, or not at all.
    extra_gold_rows = [
        "headache ddx migraine",
        "nausea NA migraine",
        "fever may_cause cough",
        "obesity NA osteoarthritis",
    ]
    append_text(example_directory / "annotated.tsv", format_tsv(*extra_gold_rows))
    project = update_config(example_directory, negatives={"ratio": 99})
    _, dataset = build_untrained_remap(project)
    gold_pairs = {
        frozenset((f"EX:{head}", f"EX:{tail}")) for head, _, tail in map(str.split, extra_gold_rows)
    }
    gold_pairs |= collect_pairs(row for row in read_table_rows(project, "examples") if row["split"] == "gold")
    pairs = [frozenset(pair) for pair in dataset.inputs.pairs]
    held_out_pairs = {pairs[index] for index in dataset.held_out_indices}
    training_pairs = {
        pairs[index]
        for epoch in range(99)
        for batch_indices in dataset.sample_batches(epoch, 8, np.random.default_rng(0))
        for index in batch_indices
    }
    assert len(pairs) == len(set(pairs))
    assert gold_pairs.isdisjoint(pairs)
    assert held_out_pairs.isdisjoint(training_pairs)
    graph_pairs = collect_pairs(dataset.inputs.context.resources.edges.to_pylist())
    assert graph_pairs == collect_pairs(read_table_rows(project, "triplets")) - gold_pairs - held_out_pairs


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_graph_batch_excludes_edges_of_its_fold(example_directory, preset):
    project = update_config(example_directory, model={"preset": preset})
    _, dataset = build_untrained_remap(project)
    context = dataset.inputs.context
    concept_ids = context.resources.nodes.to_pylist()
    fold_by_pair = {
        frozenset((head, tail)): fold
        for head, tail, fold in read_table_rows(project, "examples", "head", "tail", "fold")
    }
    rng = np.random.default_rng(0)
    for batch_indices in dataset.sample_batches(0, 16, rng):
        (fold,) = {fold_by_pair[frozenset(dataset.inputs.pairs[index])] for index in batch_indices}
        visible_edges = list_directed_edges(
            edge
            for edge in context.resources.edges.to_pylist()
            if fold_by_pair.get(frozenset((edge["head"], edge["tail"]))) != fold
        )
        batch, _ = dataset.collate_batch(batch_indices, ["graph"], rng)
        subgraph = batch.graph
        node_ids = [concept_ids[node] for node in subgraph.nodes]
        segments = iter(subgraph.neighbours.tensor_split(subgraph.segment_offsets[1:]))
        for meta_path in context.meta_paths:
            for target in subgraph.targets:
                expected = {node_ids[target], *follow_meta_path(node_ids[target], meta_path, visible_edges)}
                assert {node_ids[node] for node in next(segments)} == expected
        assert subgraph.degrees.tolist() == [
            [sum(source == node_id for source, _ in edges) for edges in visible_edges] for node_id in node_ids
        ]


def test_training_features_exclude_edges_of_the_pairs_fold(example_directory):
    project = Project(example_directory)
    _, dataset = build_untrained_remap(project)
    inputs = dataset.inputs
    context = inputs.context
    fold_indices = np.flatnonzero(inputs.folds == 1)
    fold_pairs = {frozenset(inputs.pairs[index]) for index in fold_indices}

    def extract_features(edges):
        graph = Graph(context.resources.concept_ids, edges, context.schema)
        return context.feature_extractor.extract_features(inputs.concept_indices[fold_indices], graph).values

    all_edges = create_pipeline(project).ensure_artifacts("splits")["splits"].read("edges")
    is_visible = [frozenset((edge["head"], edge["tail"])) not in fold_pairs for edge in all_edges.to_pylist()]
    expected = extract_features(all_edges.filter(is_visible))
    features = inputs.features.values[fold_indices, :, : expected.shape[2]]
    assert np.array_equal(features, expected, equal_nan=True)
    assert not np.array_equal(features, extract_features(all_edges), equal_nan=True)


def test_training_negative_score_is_independent_of_its_label(example_directory, monkeypatch):
    project = update_config(example_directory, trees={"rounds": 50})
    _, original_dataset = build_untrained_remap(project)
    negative_index = np.flatnonzero(original_dataset.negative_folds == 0)[0]
    pair = original_dataset.inputs.pairs[negative_index]

    def prepare_relabelled_dataset(*arguments):
        transformer, dataset = prepare_bag_dataset(*arguments)
        dataset.labels[negative_index, DDX] = True
        return transformer, dataset

    original_directory = remapcli.train(project)
    monkeypatch.setattr(training, "prepare_bag_dataset", prepare_relabelled_dataset)
    relabelled_directory = remapcli.train(project)
    calibration = read_metadata(original_directory).calibration
    bags = remapcli.build_bags(project).read("bags")

    def score_pair(model_directory):
        ensemble = load_bag_ensemble(model_directory, read_metadata(model_directory), CPU)
        inputs = PairInputs(ensemble.context, [pair], bags, CPU)
        probabilities = ensemble.score_pairs(inputs, calibration).probabilities["fused"]
        in_fold_logit = ensemble.trees.compute_logits(inputs, np.arange(1))["text"][0, DDX]
        return probabilities, in_fold_logit

    original_probabilities, original_logit = score_pair(original_directory)
    relabelled_probabilities, relabelled_logit = score_pair(relabelled_directory)
    assert np.array_equal(relabelled_probabilities, original_probabilities)
    assert relabelled_logit > original_logit  # The trees that trained on the pair did learn its label.


def test_default_model_inputs_are_independent_of_page_titles(example_directory):
    def read_model_inputs():
        _, dataset = build_untrained_remap(Project(example_directory))
        inputs = dataset.inputs
        features = np.nan_to_num(inputs.features.values).round(3)
        return inputs.pairs, inputs.marked_sentences.ids.tolist(), features.tolist()

    expected = read_model_inputs()
    path = example_directory / "corpus/pages.jsonl"
    pages = [json.loads(line) for line in path.read_text().splitlines()]
    path.write_text("".join(json.dumps(page | {"title": "Page"}) + "\n" for page in pages))
    assert read_model_inputs() == expected


def test_gold_labels_affect_neither_weights_nor_thresholds(trained_directory):
    gold_path = trained_directory / "annotated.tsv"
    gold_path.write_text(
        gold_path.read_text().replace("\tNA\t", "\tddx\t").replace("\tmay_cause\t", "\tNA\t")
    )
    original_directory = trained_directory / "models/001-B"
    retrained_directory = remapcli.train(Project(trained_directory))
    for file_name in ("weights.safetensors", "trees.parquet"):
        assert (retrained_directory / file_name).read_bytes() == (original_directory / file_name).read_bytes()
    original_metadata = read_metadata(original_directory)
    retrained_metadata = read_metadata(retrained_directory)
    assert retrained_metadata.thresholds == original_metadata.thresholds
    assert retrained_metadata.calibration == original_metadata.calibration


def test_evaluate_uses_stored_thresholds(trained_directory):
    path = trained_directory / "models/001-B/model.json"
    metadata = json.loads(path.read_text())
    metadata["thresholds"]["text"] = [2, 2, 2]
    path.write_text(json.dumps(metadata))
    assert remapcli.evaluate(Project(trained_directory)).metrics["text"]["micro"]["recall"] == 0


def test_thresholds_maximize_validation_f1(trained_directory):
    project = Project(trained_directory)
    model_directory = trained_directory / "models/001-B"
    metadata = read_metadata(model_directory)
    _, dataset = build_untrained_remap(project)
    validation_pairs = [dataset.inputs.pairs[index] for index in dataset.validation_indices]
    scores = load_pair_scorer(project, model_directory)(validation_pairs).probabilities["fused"][:, DDX]
    labels = dataset.labels[dataset.validation_indices, DDX]

    def compute_f1(threshold):
        decisions = scores >= threshold
        return 2 * (labels & decisions).sum() / (labels.sum() + decisions.sum())

    best_f1 = max(map(compute_f1, scores[scores > 0]))
    assert compute_f1(metadata.thresholds["fused"][DDX]) == pytest.approx(best_f1)
    assert metadata.validation["fused"]["ddx"]["support"] == labels.sum()


def test_evaluate_excludes_and_counts_gold_pairs_seen_in_training(trained_directory, caplog):
    project = Project(trained_directory)
    examples_by_split_and_label = {
        (row["split"], bool(row["relations"])): row
        for row in read_table_rows(project, "examples")
        if row["split"] != "gold"
    }
    unaligned_edge = next(edge for edge in read_table_rows(project, "edges") if edge["fold"] == -1)
    seen_rows = [
        (row["tail"], "ddx", row["head"]) for row in (*examples_by_split_and_label.values(), unaligned_edge)
    ]
    assert len(seen_rows) >= 5
    write_extended_gold(trained_directory, "late.tsv", *seen_rows)
    evaluation = remapcli.evaluate(project, "late.tsv")
    assert evaluation.counts["left out: seen in training"] == len(seen_rows)
    assert evaluation.metrics == remapcli.evaluate(project).metrics
    assert 'gold = ["annotated.tsv", "late.tsv"]' in caplog.text


def test_evaluate_rejects_gold_without_unseen_related_pair(trained_directory):
    rows = ("migraine may_cause headache", "tremor NA jaundice", "nothing ddx gout")
    (trained_directory / "late.tsv").write_text(format_tsv("head relation tail", *rows))
    with pytest.raises(RemapError, match=r"no related pair is left to score.*gold = "):
        remapcli.evaluate(Project(trained_directory), "late.tsv")


def test_evaluate_counts_unlinked_and_unsupported_gold_pairs_as_false_negatives(trained_directory):
    project = Project(trained_directory)
    original_metrics = remapcli.evaluate(project).metrics
    extra_rows = ("nothing ddx gout", ("kidney disease", "ddx", "arthritis"), "gout ddx EX:gout")
    write_extended_gold(trained_directory, "more.tsv", *extra_rows)
    for view, metrics in remapcli.evaluate(project, "more.tsv").metrics.items():
        original = original_metrics[view]["micro"]
        extended = metrics["micro"]
        assert extended["support"] == original["support"] + len(extra_rows)
        true_positive_count = original["recall"] * original["support"]
        assert extended["recall"] * extended["support"] == pytest.approx(true_positive_count)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (NegativeSettings(rule="count", threshold=5), ["apart", "rare"]),
        (NegativeSettings(rule="lift", threshold=2), ["apart"]),
    ],
)
def test_concept_absent_from_records_has_unknown_cooccurrence(make_project, settings, expected):
    diagnoses = [f"p{index} {code}" for index in range(20) for code in ("a", "together")]
    diagnoses += [f"q{index} apart" for index in range(20)] + ["r rare"]
    records = remapcli.build_cooccurrence(make_project(ehr=format_tsv("patient_id code", *diagnoses)))
    candidates = pl.DataFrame({"head": "a", "tail": ["apart", "rare", "together", "uncovered"]})
    assert filter_low_cooccurrence(candidates, records, settings)["tail"].to_list() == expected


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_score_is_independent_of_batch_and_pair_order(trained_directory, bf16, tolerance):
    write_large_bag(trained_directory)
    project = Project(trained_directory)
    bag_sizes = pl.DataFrame(remapcli.build_bags(project).read("bags")).group_by("head", "tail").len()
    bag_sizes = bag_sizes.sort("len", "head", "tail", descending=True)
    assert bag_sizes["len"][0] > 30
    device = Device(torch.device("cpu"), bf16)
    score_pairs = load_pair_scorer(project, trained_directory / "models/001-B", device)
    pairs = bag_sizes.select("head", "tail").rows()
    sample_indices = [0, 1, 2, 50]

    batched_scores = score_pairs(pairs).probabilities
    repeated_scores = score_pairs(pairs).probabilities
    reversed_scores = score_pairs([(tail, head) for head, tail in pairs]).probabilities
    unbatched_scores = [score_pairs([pairs[index]]).probabilities for index in sample_indices]
    for view, expected in batched_scores.items():
        assert np.array_equal(repeated_scores[view], expected)
        assert reversed_scores[view][:, [DDX, MAY_BE_CAUSED_BY, MAY_CAUSE]] == pytest.approx(
            expected, abs=1e-6
        )
        sample_scores = np.concatenate([scores[view] for scores in unbatched_scores])
        assert sample_scores == pytest.approx(expected[sample_indices], abs=tolerance)
        assert np.abs(expected[:, MAY_CAUSE] - expected[:, MAY_BE_CAUSED_BY]).max() > 1e-4


def test_inference_encodes_every_sentence_of_a_bag(example_directory):
    write_large_bag(example_directory)
    network, dataset = build_untrained_remap(Project(example_directory))
    sentence_counts = []

    def record_sentence_count(_, arguments):
        sentence_counts.append(len(arguments[0].text.pair_indices))

    network.register_forward_pre_hook(record_sentence_count)
    network.compute_logits(dataset.inputs, np.array([dataset.inputs.bag_sizes.argmax()]))
    assert sentence_counts == [31]


def test_patient_ids_reach_no_artifact_log_or_model(example_directory, run_cli):
    records_path = example_directory / "ehr/diagnoses.csv"
    header, *lines = records_path.read_text().splitlines(keepends=True)
    records_path.write_text(header + "".join(f"SECRET{line}" for line in lines))
    result = run_cli("run", "-C", example_directory)
    assert result.status == 0
    assert "SECRET" not in result.out + result.err
    for path in (*example_directory.glob("artifacts/**/*.*"), *example_directory.glob("models/**/*.*")):
        if path.suffix == ".parquet":
            assert "SECRET" not in str(read_table(path).to_pylist())
        else:
            assert b"SECRET" not in path.read_bytes()

    for malformed_records in (
        "SECRET1,4019\n",
        header + "SECRET1,4019,SECRET2\n",
        header + '"SECRET1,4019\n',
        header + "4019,SECRET1\n",
    ):
        records_path.write_text(malformed_records)
        result = run_cli("build-cooccurrence", "-C", example_directory)
        assert result.status == 1
        assert "SECRET" not in result.err


def test_counts_below_eleven_do_not_affect_embeddings():
    def compute_embeddings(count):
        cooccurrence = [[99, 60, 20, count], [60, 99, 30, 0], [20, 30, 99, 0], [count, 0, 0, 50 + count]]
        _, vectors = embed_concepts(sparse.csr_array(cooccurrence), 4)
        return vectors.tolist()

    assert compute_embeddings(0) == compute_embeddings(10)
    assert compute_embeddings(0) != compute_embeddings(11)


def test_model_directory_has_no_patient_count(trained_directory):
    model_directory = trained_directory / "models/001-B"
    assert "patients" not in (model_directory / "model.json").read_text()
    assert not any("patient_count" in path.read_text() for path in model_directory.glob("**/*.json"))
    integer_columns = {
        (path.stem, field.name)
        for path in model_directory.glob("**/*.parquet")
        for field in read_table(path).schema
        if str(field.type).startswith(("int", "uint"))
    }
    assert integer_columns == {("associations", "documents"), ("topics", "weight"), ("labelled", "half")}


def test_negatives_share_a_sentence_and_match_no_known_or_held_out_edge(example_directory):
    project = update_config(example_directory, negatives={"ratio": 99})
    negatives = collect_pairs(
        row for row in read_table_rows(project, "examples") if not row["relations"] and row["split"] != "gold"
    )
    assert len(negatives) > 50
    assert negatives <= collect_pairs(read_table_rows(project, "pairs"))
    assert negatives.isdisjoint(collect_pairs(read_table_rows(project, "triplets")))


def test_validation_negatives_are_independent_of_sampler(example_directory):
    def read_validation_examples(record_share):
        negatives = {"record_share": record_share, "rule": "count", "threshold": 99}
        project = update_config(example_directory, negatives=negatives)
        return [row for row in read_table_rows(project, "examples") if row["split"] == "validation"]

    assert read_validation_examples(1) == read_validation_examples(0)


def test_model_learns_true_labels_and_scores_at_chance_with_shuffled_labels(synthetic_directory, monkeypatch):
    def train_and_evaluate():
        remapcli.train(Project(synthetic_directory))
        evaluation = remapcli.evaluate(Project(synthetic_directory))
        return {view: metrics["micro"] for view, metrics in evaluation.metrics.items()}

    def prepare_shuffled_dataset(*arguments):
        transformer, dataset = prepare_bag_dataset(*arguments)
        training_indices = np.flatnonzero(dataset.inputs.folds >= 0)
        dataset.labels[training_indices] = np.random.default_rng(0).permutation(
            dataset.labels[training_indices]
        )
        return transformer, dataset

    true_label_metrics = train_and_evaluate()
    monkeypatch.setattr(training, "prepare_bag_dataset", prepare_shuffled_dataset)
    shuffled_label_metrics = train_and_evaluate()
    decision_count = SYNTHETIC_GOLD_PAIR_COUNT * len(DIRECTED_RELATIONS)
    positive_rate = true_label_metrics["fused"]["support"] / decision_count
    chance_f1 = 2 * positive_rate / (1 + positive_rate)  # the F1 of predicting every relation for every pair
    for view in ("text", "graph", "fused"):
        assert true_label_metrics[view]["f1"] > 0.9
        assert shuffled_label_metrics[view]["f1"] < chance_f1 + 0.15
