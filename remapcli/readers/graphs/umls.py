"""The relations in UMLS's MRREL.RRF."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from remapcli.core.counters import apply_filters
from remapcli.readers.graphs.types import Edge, GraphReaderContext
from remapcli.readers.io.rrf import read_rrf
from remapcli.readers.vocabularies.umls import build_source_filters


def read_mrrel(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield the edges that pass the `[umls]` filters and whose RELA maps to a label.

    RELA is the relation of the second concept to the first, so CUI2 is the head.
    """
    filters = {"no RELA": pl.col("RELA") != "", **build_source_filters(context.umls_settings)}
    for block in read_rrf(path, ["CUI2", "RELA", "CUI1", "SAB", "SUPPRESS"], context.error_policy):
        rows = apply_filters(block, filters, context.counts)
        mapped_predicates = [
            predicate
            for predicate, row_count in rows["RELA"].value_counts().iter_rows()
            if context.predicates.check_mapped(predicate, row_count)
        ]
        rows = rows.filter(pl.col("RELA").is_in(mapped_predicates))
        for head, predicate, tail, source in rows.select("CUI2", "RELA", "CUI1", "SAB").iter_rows():
            yield Edge(head, predicate, tail, source)
