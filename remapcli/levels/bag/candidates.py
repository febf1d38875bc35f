"""The pairs that `predict` ranks: those that share a sentence and have no known relation."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from remapcli.core.columns import PAIR, SPANS
from remapcli.core.relations import Schema
from remapcli.graph.pair_hashing import SORTED_PAIR_EXPRESSIONS
from remapcli.levels.bag.data.aggregation import sum_by_keys
from remapcli.levels.bag.data.negatives import create_candidate_filter
from remapcli.levels.bag.data.pairs import SENTENCE_FEATURE_COLUMNS, scan_pairs
from remapcli.storage.artifacts import Artifact

_ROW_INDEX = pl.int_range(pl.len(), dtype=pl.Int32)


def compute_bag_fingerprints(
    artifacts: Mapping[str, Artifact], concept_id: str | None = None
) -> pl.DataFrame:
    """List the pairs that share a sentence: all of them, or those of one concept.

    The column `sentences` counts a pair's sentences, and `bag` is a hash that changes when they do.
    """
    corpus = artifacts["corpus"]
    # Each sentence's hash is cut to 40 bits, so that the sum over a bag cannot overflow.
    hashed_columns = ["document_hash", "heading_hash", "doc_id", "start", *SPANS, *SENTENCE_FEATURE_COLUMNS]
    sentence_hash = pl.struct(hashed_columns).hash() // 2**24
    shards = []
    for shard_key, rows in scan_pairs(artifacts["pairs"], corpus):
        if concept_id is not None:
            rows = rows.filter(pl.any_horizontal(pl.col(PAIR) == concept_id))
        # `digest` covers only the text, and the model also reads the title and the heading.
        documents = pl.scan_parquet(corpus.get_table_path(shard_key, "documents"), glob=False)
        document_hashes = documents.select(doc=_ROW_INDEX, document_hash=pl.struct("digest", "title").hash())
        sentences = pl.scan_parquet(corpus.get_table_path(shard_key, "sentences"), glob=False)
        heading_hashes = sentences.select(sentence=_ROW_INDEX, heading_hash=pl.col("heading").hash())
        rows = rows.join(document_hashes, on="doc").join(heading_hashes, on="sentence")
        shards.append(rows.select(*PAIR, bag=sentence_hash, sentences=1))
    return sum_by_keys(shards, *PAIR)


def select_new_pairs(
    pairs: pl.DataFrame,
    known_edges: pl.DataFrame,
    schema: Schema,
    artifacts: Mapping[str, Artifact],
    counts: Counter[str],
) -> pl.DataFrame:
    """Drop the pairs that the graph or the hierarchy relates, and those whose types fit no relation."""
    new_pairs = pairs.join(known_edges.select(**SORTED_PAIR_EXPRESSIONS), on=PAIR, how="anti")
    counts["candidate pairs"] = 0  # The report lists counters in insertion order.
    counts["dropped: in the graph"] = len(pairs) - len(new_pairs)
    concept_ids = pl.concat([new_pairs[side].unique() for side in PAIR])
    candidates = create_candidate_filter(concept_ids, schema, artifacts, counts)(new_pairs)
    counts["candidate pairs"] = len(candidates)
    return candidates.sort(PAIR)
