"""A pseudorandom order of pairs that depends only on the pair and the seed, never on other data."""

import hashlib

import numpy as np
import polars as pl

from remapcli.core.columns import PAIR

# Expressions for `select` or `with_columns` that order each pair so that head <= tail.
SORTED_PAIR_EXPRESSIONS = {"head": pl.min_horizontal(PAIR), "tail": pl.max_horizontal(PAIR)}

_SPLITMIX64_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))  # (shift, multiplier)


def add_pair_hash(pairs: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Add the 32-bit column `pair_hash`, and sort by it. (A, B) and (B, A) hash equal."""
    concept_ids = pl.concat([pairs["head"], pairs["tail"]]).unique()
    concept_hashes = pl.Series(
        [_hash_concept(concept_id, seed) for concept_id in concept_ids], dtype=pl.UInt64
    )
    head_hashes = pairs["head"].replace_strict(concept_ids, concept_hashes).cast(pl.UInt64).to_numpy()
    tail_hashes = pairs["tail"].replace_strict(concept_ids, concept_hashes).cast(pl.UInt64).to_numpy()
    pair_hashes = head_hashes + tail_hashes  # modulo 2**64
    for shift, multiplier in _SPLITMIX64_ROUNDS:
        pair_hashes = (pair_hashes ^ (pair_hashes >> np.uint64(shift))) * np.uint64(multiplier)
    return pairs.with_columns(pair_hash=pair_hashes >> np.uint64(32)).sort("pair_hash", *PAIR)


def _hash_concept(concept_id: str, seed: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}:{concept_id}".encode()).digest()[:8])
