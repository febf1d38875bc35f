"""Two checks of a project's document model: label leaks through the graph, and unlabelled training pairs."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import remapcli
from remapcli.evaluation.calibration import correct_training_scores
from remapcli.evaluation.gold import GoldFiles
from remapcli.levels import create_pipeline
from remapcli.levels.document.calibration import build_quantile_map, calibrate_ensemble
from remapcli.levels.document.dataset import prepare_document_dataset
from remapcli.levels.document.gold import read_gold_documents
from remapcli.levels.document.model.ensemble import blend_logits
from remapcli.levels.document.model.inputs import DocumentInputs
from remapcli.levels.document.training import PHASE_NAMES, train_ensemble
from remapcli.modeling.device import Device

REMOVED_LABEL_FRACTION = 0.1


def collect_visible_edges(inputs):
    """Return (document key, source, target) for each sampled edge between two concepts of one document."""
    context = inputs.context
    visible_edges = set()
    for key, edge_mask in zip(inputs.keys, inputs.edge_masks, strict=True):
        neighbourhood = context.neighbourhood_index.sample_neighbourhood(edge_mask)
        sources = np.repeat(neighbourhood.nodes, neighbourhood.edge_counts).tolist()
        concept_nodes = set(edge_mask.concept_nodes.tolist())
        for source, target in zip(sources, neighbourhood.target_nodes.tolist(), strict=True):
            if source in concept_nodes and target in concept_nodes:
                visible_edges.add((key, context.nodes[source], context.nodes[target]))
    return visible_edges


def check_leaks(project, artifacts, dataset):
    """Print how many gold relations are visible as an edge to their own document."""
    context = dataset.inputs.context
    gold_files = GoldFiles("gold", project.get_input_paths("gold"))
    gold = read_gold_documents(project, artifacts, gold_files, context.schema, relations=())
    examples = pl.DataFrame(artifacts["examples"].read("examples"))
    held_out_keys = gold.document_keys | set(examples.filter(split="validation")["key"])
    citation_count = pl.Series(context.edges["documents"]).explode().is_in(list(held_out_keys)).sum()
    print(
        f"{len(gold.labels):,} gold relations. "
        f"The model's graph cites a held-out document {citation_count} times."
    )
    for direct_edges in (False, True):
        overrides = {"relations": context.settings.relations, "documents.direct_edges": direct_edges}
        gold_context = replace(context, settings=project.with_overrides(overrides).settings)
        inputs = DocumentInputs(gold_context, gold.documents.to_arrow(), Device.select())
        visible_edges = collect_visible_edges(inputs)
        visible_count = sum(
            (key, head, tail) in visible_edges or (key, tail, head) in visible_edges
            for key, head, tail in gold.labels.select("key", "head", "tail").rows()
        )
        print(f"direct_edges = {direct_edges}: {visible_count} are in their document's neighbourhood")


def remove_training_labels(dataset):
    """Mark a random fraction of the true training labels as unlabelled, and return their mask."""
    rng = np.random.default_rng(0)
    masks = []
    for document_index in dataset.training_indices:
        labels = dataset.labels[document_index]
        is_removed = (labels == 1) & (rng.random(labels.shape) < REMOVED_LABEL_FRACTION)
        labels[is_removed] = 0
        masks.append(is_removed)
    return np.concatenate(masks)


def check_unlabelled(transformer, dataset):
    """Train without some labels, and print the recall of those relations and of the validation relations."""
    is_removed = remove_training_labels(dataset)
    with TemporaryDirectory() as directory:
        checkpoint_paths = {name: Path(directory, name) for name in PHASE_NAMES}
        ensemble, _ = train_ensemble(transformer, dataset, checkpoint_paths)
    calibration, validation = calibrate_ensemble(ensemble, dataset)
    logits = ensemble.compute_logits(dataset.inputs, dataset.training_indices)
    removed_scores = blend_logits(calibration.blends, logits)["fused"][is_removed]
    quantile_map = build_quantile_map(ensemble, calibration, dataset, validation)
    score_groups = {
        "unseen": validation.scores[validation.labels],
        "trained on as unlabelled": removed_scores,
        "corrected": correct_training_scores(
            removed_scores, quantile_map["trained"].to_numpy(), quantile_map["unseen"].to_numpy()
        ),
    }
    for name, scores in score_groups.items():
        recall = (scores >= calibration.decision_threshold).mean()
        print(f"{name}: {len(scores)} true relations, {recall:.1%} accepted")


def main():
    """Run the selected check."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["leaks", "unlabelled"])
    parser.add_argument("project", type=Path)
    arguments = parser.parse_args()
    project = remapcli.Project(arguments.project)
    artifacts = create_pipeline(project).ensure_artifacts("examples")
    transformer, dataset = prepare_document_dataset(project, artifacts, Device.select())
    if arguments.check == "leaks":
        check_leaks(project, artifacts, dataset)
    else:
        check_unlabelled(transformer, dataset)


if __name__ == "__main__":
    main()
