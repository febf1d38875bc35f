"""Evaluating a document-level model. Every gold relation counts, even one that has no candidate pair."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from remapcli.core.columns import TRIPLET
from remapcli.core.errors import RemapError
from remapcli.core.formatting import format_rows
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.evaluation.gold import describe_holdout_fix
from remapcli.evaluation.result import Evaluation, format_metric_cells
from remapcli.levels.document.data.documents import normalize_concepts
from remapcli.levels.document.data.examples import remove_citations
from remapcli.levels.document.gold import GoldDocuments
from remapcli.levels.document.metrics import ScoredCandidates
from remapcli.levels.document.model.ensemble import DocumentEnsemble, blend_logits
from remapcli.levels.document.model.inputs import DocumentInputs
from remapcli.levels.document.saved_model import DocumentSavedModel
from remapcli.modeling.device import Device
from remapcli.modeling.metadata import Calibration
from remapcli.readers.graphs.ctd import get_broader_relation
from remapcli.readers.graphs.predicates import PredicateMap
from remapcli.storage.artifacts import Artifact

TABLE_METRICS = ("precision", "recall", "f1", "average_precision")


def evaluate_documents(
    project: Project, glossary: Artifact, gold: GoldDocuments, saved_model: DocumentSavedModel
) -> Evaluation:
    """Score the gold documents that training did not see."""
    unseen_gold = _select_unseen_documents(project, gold, saved_model)
    threshold = saved_model.calibration.decision_threshold
    candidates, scored_labels = score_gold_documents(
        unseen_gold, saved_model.ensemble, saved_model.calibration, saved_model.device
    )
    metrics = candidates.compute_metrics(threshold, saved_model.schema, gold.relation_indices)
    true_positives = scored_labels.filter(pl.col("score") >= threshold)
    graph = _read_graph_triplets(saved_model, glossary, project.settings.predicates)
    novel_positives = true_positives.join(graph, on=TRIPLET, how="anti")
    for name, values in metrics.items():
        is_in_group = pl.lit(name in ("micro", "macro")) | (pl.col("relation") == name)
        values["correct"] = len(true_positives.filter(is_in_group))
        values["correct_not_in_graph"] = len(novel_positives.filter(is_in_group))
    counts = {
        "documents scored": len(unseen_gold.documents),
        "gold relations": len(unseen_gold.labels),
        "of those, with no candidate pair of mentions": int((scored_labels["score"] == 0).sum()),
        "found": len(true_positives),
        "found, and not in the graph": len(novel_positives),
        "left out: documents seen in training": len(gold.documents) - len(unseen_gold.documents),
        **{f"left out: rows labelled {label}": count for label, count in gold.ignored_label_counts.items()},
    }
    return Evaluation(
        gold.name, saved_model.directory, {"document": metrics}, counts, _format_metrics(metrics)
    )


def score_gold_documents(
    gold: GoldDocuments, ensemble: DocumentEnsemble, calibration: Calibration, device: Device
) -> tuple[ScoredCandidates, pl.DataFrame]:
    """Score the gold documents, hiding the edges that only they support.

    Returns:
        All candidates, and the gold labels with a column `score`, which is 0 where there is no candidate.
    """
    visible_edges = remove_citations(pl.DataFrame(ensemble.context.edges), gold.document_keys)
    context = replace(ensemble.context, edges=visible_edges.to_arrow())
    inputs = DocumentInputs(context, gold.documents.to_arrow(), device)
    document_indices = np.arange(len(gold.documents))
    scores = blend_logits(calibration.blends, ensemble.compute_logits(inputs, document_indices))["fused"]

    label_documents, label_pairs, label_relations = inputs.locate_labels(gold.labels.to_dicts()).T
    has_candidate = label_documents >= 0
    pair_offsets = np.cumsum(inputs.pair_counts) - inputs.pair_counts
    rows = pair_offsets[label_documents[has_candidate]] + label_pairs[has_candidate]
    columns = label_relations[has_candidate]
    labels = np.zeros(scores.shape, bool)
    labels[rows, columns] = True
    label_scores = np.zeros(len(gold.labels))
    label_scores[has_candidate] = scores[rows, columns]

    index_by_key = {
        key: index for index, key in enumerate(dict.fromkeys([*inputs.keys, *gold.labels["key"]]))
    }
    unreachable_rows = gold.labels.filter(~has_candidate).select("key", "relation").rows()
    unreachable_labels = [(index_by_key[key], relation) for key, relation in unreachable_rows]
    candidates = ScoredCandidates.from_candidates(
        np.repeat(document_indices, inputs.pair_counts), labels, scores, unreachable_labels, context.schema
    )
    return candidates, gold.labels.with_columns(score=label_scores)


def _select_unseen_documents(
    project: Project, gold: GoldDocuments, saved_model: DocumentSavedModel
) -> GoldDocuments:
    """Drop the documents that training saw under the same id or with the same text."""
    seen_documents = pl.DataFrame(saved_model.read_table("documents"))
    seen_keys = {*seen_documents["key"], *gold.documents.join(seen_documents, on="digest", how="semi")["key"]}
    is_unseen = ~pl.col("key").is_in(list(seen_keys))
    documents = gold.documents.filter(is_unseen)
    labels = gold.labels.filter(is_unseen)
    hint = describe_holdout_fix(project, gold.name)
    if seen_count := len(gold.documents) - len(documents):
        total_count = len(gold.documents)
        problem = f"the model saw {seen_count:,} of the {total_count:,} documents of {gold.name} in training"
        if labels.is_empty():
            raise RemapError(f"{problem}, and no relation is left to score. {hint}")
        logger.warning("%s, so those are left out. %s", problem, hint)
    cited_keys = pl.Series(saved_model.read_table("edges", ["documents"])["documents"]).explode()
    if cited_keys.is_in(documents["key"].implode()).any():
        logger.warning(
            "The graph that the model trained with cites documents of %s. Their edges are hidden now. %s",
            gold.name,
            hint,
        )
    return replace(gold, documents=documents, labels=labels)


def _read_graph_triplets(
    saved_model: DocumentSavedModel, glossary: Artifact, configured_predicates: Mapping[str, str]
) -> pl.DataFrame:
    """Return the model's input graph, hidden edges included, in the relations of its schema."""
    edges = normalize_concepts(pl.DataFrame(saved_model.read_table("graph")), glossary)
    predicates = PredicateMap.from_inferred_schema(saved_model.schema, configured_predicates)
    index_by_name = {}
    for name in edges["relation"].unique():
        predicate = name if name in predicates else get_broader_relation(name)
        if predicate in predicates and (index := predicates.get_index(predicate)) is not None:
            index_by_name[name] = index
    triplets = (
        saved_model.schema.canonicalize_triplet(head, index_by_name[name], tail)
        for head, name, tail in edges.iter_rows()
        if name in index_by_name
    )
    return pl.DataFrame(triplets, edges.schema, orient="row")


def _format_metrics(metrics: Mapping[str, Any]) -> str:
    rows = [
        {
            "relation": relation,
            "true": values["support"],
            **format_metric_cells(values, TABLE_METRICS),
            "new": values["correct_not_in_graph"],
        }
        for relation, values in metrics.items()
    ]
    return format_rows(rows)
