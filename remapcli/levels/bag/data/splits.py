"""The splits stage: the split of each example pair, and the edges that the model may see.

All pairs here are unordered, and are written with the smaller id as `head`. The column `slots` lists the
indices of a pair's directed relations.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from remapcli.core.columns import PAIR, TRIPLET
from remapcli.core.errors import RemapError
from remapcli.core.logging import logger
from remapcli.core.relations import Schema
from remapcli.core.settings import SplitSettings
from remapcli.graph.labelled_pairs import ALWAYS_VISIBLE_FOLD, LabelledPairs, Pair, group_by_pair
from remapcli.graph.pair_hashing import add_pair_hash
from remapcli.graph.reviews import apply_reviews, load_reviews
from remapcli.levels.bag.data.aggregation import ROW_BATCH_SIZE
from remapcli.levels.bag.data.negatives import (
    create_candidate_filter,
    filter_low_cooccurrence,
    sample_training_negatives,
)
from remapcli.readers.graphs.triplets import read_triplets
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part
from remapcli.storage.tables import read_batches

HELD_OUT_NEGATIVE_RATIO = 4  # negatives per validation positive: one for validation, the rest for calibration
RESERVE_SIZE = 30_000  # candidates that nothing is fitted on, among which `evaluate` ranks the gold pairs
_IS_POSITIVE = pl.col("slots").list.len() > 0


class _CandidatePool(NamedTuple):
    """A prefix of the shuffled candidates for negatives, and the sizes of the full set."""

    pairs: pl.DataFrame
    candidate_count: int
    within_graph_count: int  # the candidates whose two concepts are both nodes of the graph


class _Negatives(NamedTuple):
    """The sampled negatives of each split."""

    train: pl.DataFrame
    validation: pl.DataFrame
    calibration: pl.DataFrame


def build_splits(context: StageContext) -> list[Part]:
    """Build the tables `examples`, `edges` and `reserve`."""
    schema = context.schema
    settings = context.settings.splits
    counts: Counter[str] = Counter()
    reviews = load_reviews(context.get_input_paths("reviews"), schema, context.dependencies["lexicon"])
    triplets = pl.DataFrame(context.dependencies["triplets"].read("triplets", TRIPLET))
    triplets = apply_reviews(triplets, reviews)
    known_pairs = _group_triplets(triplets, schema)
    aligned_pairs = pl.concat(
        known_pairs.join(batch, on=PAIR, how="semi") for batch in _read_cooccurring_pairs(context)
    )

    node_ids = _collect_concept_ids(triplets)
    gold_pairs = _read_labelled_pairs(context, "gold", node_ids)
    dev_pairs = _exclude_pairs(_read_labelled_pairs(context, "validation", node_ids), gold_pairs)
    reviewed_pairs = _exclude_pairs(
        _label_reviewed_pairs(reviews, known_pairs, schema), gold_pairs, dev_pairs
    )
    labelled_sets = [gold_pairs, dev_pairs, reviewed_pairs]
    train, validation = _split_pairs(context, _exclude_pairs(aligned_pairs, *labelled_sets), dev_pairs)

    train_negative_count = round(len(train) * context.settings.negatives.ratio)
    pool = _build_candidate_pool(
        context,
        excluded_sets=[known_pairs, *labelled_sets],
        node_ids=_collect_concept_ids(_exclude_pairs(known_pairs, gold_pairs)),
        prefix_size=HELD_OUT_NEGATIVE_RATIO * len(validation) + train_negative_count + RESERVE_SIZE,
        counts=counts,
    )
    negatives = _sample_negatives(context, pool, len(train), validation, counts)
    pairs_by_split = {
        "train": pl.concat([train, reviewed_pairs.drop("judged"), negatives.train]),
        "validation": pl.concat([validation, negatives.validation]),
        "calibration": negatives.calibration,
        "gold": gold_pairs,
    }
    negative_odds = max(1, pool.within_graph_count) / max(1, len(aligned_pairs))
    weights = _compute_held_out_weights(validation.filter(_IS_POSITIVE), negatives, negative_odds)
    examples = (
        _build_examples(pairs_by_split, schema, settings)
        .join(weights, on=PAIR, how="left", maintain_order="left")
        .join(reviewed_pairs.drop("slots"), on=PAIR, how="left", maintain_order="left")
    )
    edges = _select_visible_edges(triplets, examples)
    reserve = _exclude_pairs(pool.pairs.filter("within_graph").select(PAIR), examples).head(RESERVE_SIZE)

    tables = {"examples": examples.to_arrow(), "edges": edges.to_arrow(), "reserve": reserve.to_arrow()}
    totals = {f"{split} pairs": len(pairs) for split, pairs in pairs_by_split.items()}
    totals["edges that the model sees"] = len(edges)
    totals["edges held out"] = len(triplets) - len(edges)
    return [context.write_part(tables, {**totals, **counts})]


def _collect_concept_ids(pairs: pl.DataFrame) -> set[str]:
    return {*pairs["head"], *pairs["tail"]}


def _exclude_pairs(pairs: pl.DataFrame, *excluded_sets: pl.DataFrame) -> pl.DataFrame:
    for excluded_pairs in excluded_sets:
        pairs = pairs.join(excluded_pairs, on=PAIR, how="anti", maintain_order="left")
    return pairs


def _build_pair_table(indices_by_pair: dict[Pair, set[int]], schema: Schema) -> pl.DataFrame:
    """Tabulate each pair's relation indices, inverting them if the pair's ids must be swapped."""
    rows = []
    for (head, tail), indices in indices_by_pair.items():
        if head <= tail:
            rows.append((head, tail, sorted(indices)))
        else:
            rows.append((tail, head, sorted(schema.inverse_indices[index] for index in indices)))
    return pl.DataFrame(
        rows, {"head": pl.String, "tail": pl.String, "slots": pl.List(pl.Int32)}, orient="row"
    )


def _group_triplets(triplets: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Return one row for each pair in `triplets`, with its relation indices."""
    indexed_triplets = (
        (head, schema.get_index(relation), tail)
        for head, relation, tail in triplets.select(TRIPLET).iter_rows()
    )
    return _build_pair_table(group_by_pair(indexed_triplets, schema), schema)


def _label_reviewed_pairs(reviews: pl.DataFrame, known_pairs: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Return the reviewed pairs with their true relations (`slots`) and all labelled ones (`judged`)."""
    pairs = (
        _group_triplets(reviews, schema)
        .rename({"slots": "judged"})
        .join(known_pairs, on=PAIR, how="left", maintain_order="left")
    )
    relation_indices = pl.col("slots").fill_null([])
    return pairs.select(*PAIR, relation_indices, pl.col("judged").list.set_union(relation_indices))


def _read_labelled_pairs(context: StageContext, input_key: str, node_ids: set[str]) -> pl.DataFrame:
    """Read the pairs of `input_key` under [inputs], and warn about names that link to no concept."""
    schema = context.schema
    rows = [row for path in context.get_input_paths(input_key) for row in read_triplets(path, schema)]
    labelled_pairs = LabelledPairs.from_triplets(rows, schema, context.dependencies["lexicon"], node_ids)
    if labelled_pairs.unlinked_names:
        logger.warning("inputs.%s: %s.", input_key, labelled_pairs.describe_unlinked_names())
    return _build_pair_table(labelled_pairs.relation_indices, schema)


def _read_cooccurring_pairs(context: StageContext) -> Iterator[pl.DataFrame]:
    """Read the pairs that share a sentence, in batches."""
    (path,) = context.dependencies["associations"].get_table_paths("associations")
    return map(pl.DataFrame, read_batches(path, ROW_BATCH_SIZE, PAIR))


def _split_pairs(
    context: StageContext, aligned_pairs: pl.DataFrame, dev_pairs: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the training and validation pairs. `dev_pairs` are the latter if inputs.validation is set."""
    settings = context.settings.splits
    shuffled_pairs = add_pair_hash(aligned_pairs, settings.seed).drop("pair_hash")
    if context.has_input("validation"):
        validation = dev_pairs
    else:
        validation = shuffled_pairs.head(max(1, round(len(shuffled_pairs) * settings.validation_share)))
    train = _exclude_pairs(shuffled_pairs, validation)
    validation_positive_count = len(validation.filter(_IS_POSITIVE))
    if train.is_empty() or not validation_positive_count:
        raise RemapError(
            f"too few related pairs share a sentence: {len(train):,} are left to train on and "
            f"{validation_positive_count:,} to validate on. "
            "Check that the triplets use the lexicon's ids, or add text to inputs.corpus."
        )
    return train, validation


def _build_candidate_pool(
    context: StageContext,
    excluded_sets: list[pl.DataFrame],
    node_ids: set[str],
    prefix_size: int,
    counts: Counter[str],
) -> _CandidatePool:
    """Shuffle the candidates for new edges, and keep the first `prefix_size` that each sampler accepts.

    Pairs of `node_ids` come first: a missing edge says little about a concept that no source covers.
    """
    settings = context.settings
    records = context.dependencies.get("cooccurrence") if settings.negatives.record_share else None
    contexts = context.dependencies["associations"].read("contexts", ["concept_id"])
    counts["candidates for negatives"] = 0  # Counters are shown in insertion order, and this one is first.
    filter_candidates = create_candidate_filter(
        pl.Series(contexts["concept_id"]), context.schema, context.dependencies, counts
    )
    is_within_graph = pl.all_horizontal(pl.col(PAIR).is_in(list(node_ids)))
    candidate_count = 0
    within_graph_count = 0
    prefix = pl.DataFrame()
    for batch in _read_cooccurring_pairs(context):
        candidates = filter_candidates(_exclude_pairs(batch, *excluded_sets))
        candidates = add_pair_hash(candidates, settings.splits.seed).with_columns(
            within_graph=is_within_graph
        )
        candidate_count += len(candidates)
        within_graph_count += int(candidates["within_graph"].sum())
        if not prefix.is_empty():
            candidates = pl.concat([prefix, candidates])
        candidates = candidates.sort(~pl.col("within_graph"), "pair_hash", *PAIR)
        prefix = candidates.head(prefix_size)
        if records:
            record_prefix = filter_low_cooccurrence(candidates, records, settings.negatives).head(prefix_size)
            prefix = pl.concat([prefix, record_prefix])
        prefix = prefix.unique(PAIR, maintain_order=True)
        prefix = pl.DataFrame(prefix.to_arrow())  # The copy releases the string buffers of the other pairs.
    counts["candidates for negatives"] = candidate_count
    counts["candidates within the graph"] = within_graph_count
    return _CandidatePool(prefix, candidate_count, within_graph_count)


def _sample_negatives(
    context: StageContext,
    pool: _CandidatePool,
    train_count: int,
    validation: pl.DataFrame,
    counts: Counter[str],
) -> _Negatives:
    """Sample each split's negatives. Held-out ones are always uniform, so that samplers are comparable."""
    settings = context.settings.negatives
    candidates = pool.pairs.select(PAIR)
    positive_count = len(validation.filter(_IS_POSITIVE))
    # With few candidates, both held-out counts shrink so that some candidates remain for training.
    scale = min(1, pool.candidate_count / (HELD_OUT_NEGATIVE_RATIO * positive_count + 2 * train_count))
    proportional_count = round(pool.candidate_count * positive_count / (positive_count + train_count))
    balanced_count = max(1, min(positive_count, proportional_count))
    held_out = candidates.head(max(balanced_count, round(HELD_OUT_NEGATIVE_RATIO * positive_count * scale)))
    train = sample_training_negatives(
        candidates.slice(len(held_out)),
        max(1, round(train_count * settings.ratio)),
        context.dependencies.get("cooccurrence"),
        settings,
        counts,
    )
    if train.is_empty():
        raise RemapError(
            "no unrelated pair is left to train on: nearly every pair that shares a sentence is in the graph "
            "or held out. Add text to inputs.corpus."
        )
    # If inputs.validation has its own negatives, none are added to it.
    validation_count = 0 if len(validation) > positive_count else balanced_count
    no_relations = pl.lit([], pl.List(pl.Int32))
    return _Negatives(
        train=train.with_columns(slots=no_relations),
        validation=held_out.head(validation_count).with_columns(slots=no_relations),
        calibration=held_out.slice(validation_count).with_columns(slots=no_relations),
    )


def _compute_held_out_weights(
    positives: pl.DataFrame, negatives: _Negatives, negative_odds: float
) -> pl.DataFrame:
    """Weight the held-out pairs so that negatives outweigh `positives` by the factor `negative_odds`.

    Their weighted positive rate is then that of all pairs within the graph that share a sentence.
    """
    held_out_negatives = pl.concat([negatives.validation, negatives.calibration])
    negative_weight = negative_odds * len(positives) / len(held_out_negatives)
    weighted_pairs = pl.concat(
        [positives.with_columns(weight=1.0), held_out_negatives.with_columns(weight=negative_weight)]
    )
    return weighted_pairs.drop("slots")


def _build_examples(
    pairs_by_split: dict[str, pl.DataFrame], schema: Schema, settings: SplitSettings
) -> pl.DataFrame:
    """Concatenate the splits, and add each pair's relation labels and each training pair's fold."""
    pairs = pl.concat(rows.with_columns(split=pl.lit(split)) for split, rows in pairs_by_split.items())
    label_by_index = dict(enumerate(relation.label for relation in schema.directed_relations))
    relations = pl.col("slots").list.eval(pl.element().replace_strict(label_by_index, return_dtype=pl.String))
    fold = pl.when(pl.col("split") == "train").then(pl.col("pair_hash") % settings.folds).cast(pl.Int32)
    pairs = add_pair_hash(pairs, settings.seed)
    return pairs.select(*PAIR, "split", "slots", relations=relations, fold=fold).sort(PAIR)


def _select_visible_edges(triplets: pl.DataFrame, examples: pl.DataFrame) -> pl.DataFrame:
    """Return the edges of all pairs that are not held out, each with the fold in which training hides it."""
    example_splits = examples.select("split", "fold", min_id="head", max_id="tail")
    edges = triplets.with_columns(min_id=pl.min_horizontal(PAIR), max_id=pl.max_horizontal(PAIR))
    edges = edges.join(example_splits, on=["min_id", "max_id"], how="left", maintain_order="left")
    visible_edges = edges.filter(pl.col("split").fill_null("train") == "train")
    return visible_edges.select(*TRIPLET, pl.col("fold").fill_null(ALWAYS_VISIBLE_FOLD))
