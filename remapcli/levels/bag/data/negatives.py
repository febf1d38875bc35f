"""Negative sampling from the pairs that share a sentence and have no known relation."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache

import polars as pl

from remapcli.core.columns import PAIR
from remapcli.core.counters import RowFilter, apply_filters
from remapcli.core.logging import logger
from remapcli.core.relations import Schema
from remapcli.core.settings import NegativeSettings
from remapcli.ehr.metadata import CooccurrenceMetadata
from remapcli.graph.hierarchy import find_ancestor_pairs
from remapcli.storage.artifacts import Artifact
from remapcli.storage.tables import index_by_concept

type PairFilter = Callable[[pl.DataFrame], pl.DataFrame]


def create_candidate_filter(
    concept_ids: pl.Series, schema: Schema, artifacts: Mapping[str, Artifact], counts: Counter[str]
) -> PairFilter:
    """Create a filter for pairs of `concept_ids`, which adds the pairs that it drops to `counts`.

    It drops a concept paired with its ancestor, and a pair whose semantic types no relation accepts.
    """
    hierarchy = pl.DataFrame(artifacts["hierarchy"].read("hierarchy"))
    ancestor_pairs = find_ancestor_pairs(concept_ids, hierarchy)
    filters: dict[str, RowFilter] = {
        "ancestor and descendant": lambda pairs: pairs.join(ancestor_pairs, on=PAIR, how="anti"),
        "fits no relation's types": _create_type_filter(schema, artifacts),
    }
    return lambda pairs: apply_filters(pairs, filters, counts)


def _create_type_filter(schema: Schema, artifacts: Mapping[str, Artifact]) -> PairFilter:
    """Create a filter that keeps the pairs whose semantic types some relation accepts."""
    relations = schema.directed_relations
    if not all(relation.head_types or relation.tail_types for relation in relations):
        return lambda pairs: pairs  # An unconstrained relation accepts every pair.
    type_lists = index_by_concept(artifacts["lexicon"].read("concepts"), "semantic_types")
    types_by_concept = {concept_id: tuple(types) for concept_id, types in type_lists.items()}

    @cache
    def has_accepting_relation(head_types: tuple[str, ...], tail_types: tuple[str, ...]) -> bool:
        return any(relation.accepts_types(head_types, tail_types) for relation in relations)

    def filter_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
        is_accepted = [
            has_accepting_relation(types_by_concept[head], types_by_concept[tail])
            for head, tail in pairs.select(PAIR).iter_rows()
        ]
        return pairs.filter(pl.Series(is_accepted, dtype=pl.Boolean))

    return filter_pairs


def filter_low_cooccurrence(
    pool: pl.DataFrame, records: Artifact, settings: NegativeSettings
) -> pl.DataFrame:
    """Keep the pairs whose patient count or lift in `records` is below `settings.threshold`.

    A pair is dropped if the records lack one of its concepts, because its co-occurrence is then unknown.
    """
    prevalence = pl.DataFrame(records.read("prevalence"))
    cooccurrence = pl.DataFrame(records.read("cooccurrence"))
    metadata = records.read_metadata(CooccurrenceMetadata)
    total_count = metadata.patient_count
    if not total_count or prevalence["patients"].has_nulls():
        # Precomputed counts may lack these. The expected counts then come from the pair counts' marginals.
        endpoint_counts = pl.concat(cooccurrence.select("patients", concept_id=side) for side in PAIR)
        prevalence = endpoint_counts.group_by("concept_id").sum()
        total_count = int(endpoint_counts["patients"].sum())
    prevalence = prevalence.select("concept_id", "patients").filter(pl.col("patients") > 0)
    pairs = pool.join(cooccurrence, on=PAIR, how="left", maintain_order="left")
    for side in PAIR:
        side_prevalence = prevalence.rename({"concept_id": side, "patients": f"{side}_patients"})
        pairs = pairs.join(side_prevalence, on=side, maintain_order="left")
    statistic = pl.col("patients").fill_null(metadata.max_unlisted_pair_count)
    if settings.rule == "lift":
        expected_count = pl.col("head_patients").cast(pl.Float64) * pl.col("tail_patients") / total_count
        # Without add-one smoothing, two rare diseases that by chance never co-occur would look unrelated.
        statistic = (statistic + 1) / expected_count
    return pairs.filter(statistic < settings.threshold).select(pool.columns)


def sample_training_negatives(
    pool: pl.DataFrame,
    target_count: int,
    records: Artifact | None,
    settings: NegativeSettings,
    counts: Counter[str],
) -> pl.DataFrame:
    """Take up to `target_count` pairs from the start of the shuffled `pool`.

    The fraction `settings.record_share` of them are pairs with a low co-occurrence in `records`.
    """
    record_target_count = round(min(target_count, len(pool)) * settings.record_share)
    record_negatives = pool.clear()
    if records and record_target_count:
        record_negatives = filter_low_cooccurrence(pool, records, settings).head(record_target_count)
    if len(record_negatives) < record_target_count:
        logger.warning(
            "negatives.record_share=%s requires %s record-based negatives, but %s. "
            "The rest are drawn uniformly.",
            settings.record_share,
            f"{record_target_count:,}",
            f"the records give only {len(record_negatives):,}" if records else "there are no patient records",
        )
    remaining_pairs = pool.join(record_negatives, on=PAIR, how="anti", maintain_order="left")
    uniform_negatives = remaining_pairs.head(target_count - len(record_negatives))
    counts["training negatives from records"] = len(record_negatives)
    counts["training negatives drawn uniformly"] = len(uniform_negatives)
    return pl.concat([record_negatives, uniform_negatives])
