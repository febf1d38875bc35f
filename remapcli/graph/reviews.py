"""Curators' verdicts as triplets. A verdict covers one relation, and leaves the pair's others unknown."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from remapcli.core.columns import TRIPLET
from remapcli.core.logging import logger
from remapcli.core.relations import Schema
from remapcli.linking.identifiers import resolve_concept_ids
from remapcli.readers.labels.reviews import read_reviews
from remapcli.storage.artifacts import Artifact

VERDICT_SCHEMA = {**dict.fromkeys(TRIPLET, pl.String), "accepted": pl.Boolean}


def load_reviews(paths: Iterable[Path], schema: Schema, lexicon: Artifact) -> pl.DataFrame:
    """Return the reviewed triplets in canonical form, with the boolean column `accepted`.

    If a triplet has several verdicts, the last one applies. Self-loops are dropped.
    """
    verdicts = [verdict for path in paths for verdict in read_reviews(path, schema)]
    names = {name for verdict in verdicts for name in (verdict.head, verdict.tail)}
    concept_ids = resolve_concept_ids(lexicon, names, include_names=True) if names else {}
    if unknown_names := names - concept_ids.keys():
        logger.warning(
            "The reviews name %d concepts that the lexicon lacks, such as %r.",
            len(unknown_names),
            min(unknown_names),
        )
    decisions = {}
    for verdict in verdicts:
        head = concept_ids.get(verdict.head, verdict.head)
        tail = concept_ids.get(verdict.tail, verdict.tail)
        decisions[schema.canonicalize_triplet(head, verdict.relation_index, tail)] = verdict.is_accepted
    rows = [(*triplet, is_accepted) for triplet, is_accepted in decisions.items()]
    return pl.DataFrame(rows, VERDICT_SCHEMA, orient="row").filter(pl.col("head") != pl.col("tail"))


def apply_reviews(triplets: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """Return `triplets` with the accepted triplets added and the rejected ones removed."""
    unreviewed = triplets.select(TRIPLET).join(verdicts, on=TRIPLET, how="anti", maintain_order="left")
    return pl.concat([unreviewed, verdicts.filter("accepted").select(TRIPLET)])
