"""Bag sentences as token IDs: [CLS] title [SEP] heading [SEP] sentence [SEP], with both concepts marked.

Markers are inserted as negative IDs, so no text can be tokenized into one. A marker encodes a semantic type
and a role. The role follows the order of appearance, so a sentence has the same IDs for (A, B) and (B, A).
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from remapcli.core.logging import track_progress

MARKER_ROLE_COUNT = 4  # the first concept's opening and closing markers, then the second's
FIRST_OPENING_ROLE = 0
SECOND_OPENING_ROLE = 2
TOKENIZER_BATCH_SIZE = 20_000
OUTER_DISTANCE_FACTOR = 3  # Cropping counts tokens outside the markers as this many times farther away.

_get_span_start = itemgetter(0)
_get_span_end = itemgetter(1)


@dataclass(frozen=True)
class MarkedSentences:
    """The token IDs of many sentences, concatenated."""

    ids: np.ndarray  # [tokens]
    offsets: np.ndarray  # [sentences + 1] into `ids`
    positions: np.ndarray  # [sentences, 2]: the head's and the tail's opening marker within the sentence


def mark_sentences(
    bags: pa.Table, tokenizer: Any, marker_types: Mapping[str, int], max_tokens: int
) -> MarkedSentences:
    """Tokenize each row of `bags`, insert the markers, and crop the result to `max_tokens`.

    Args:
        marker_types: The index of each concept's semantic type. A missing concept gets type 0.
    """
    cls_id = tokenizer.cls_token_id
    sep_id = tokenizer.sep_token_id
    id_arrays = [np.zeros(0, np.int32)]
    lengths = [0]
    positions = []
    for batch in track_progress(bags.to_batches(TOKENIZER_BATCH_SIZE), "tokenizing"):
        rows = batch.to_pylist()
        texts = {row[column] for row in rows for column in ("title", "heading", "text")}
        encodings = _tokenize_texts(list(texts), tokenizer)
        batch_ids: list[int] = []
        for row in rows:
            title_ids = encodings[row["title"]].ids[: max_tokens // 6]
            heading_ids = encodings[row["heading"]].ids[: max_tokens // 12]
            encoding = encodings[row["text"]]
            body_ids = encoding.ids  # Each access returns a new list, so it is safe to modify.
            markers = _insert_markers(row, title_ids, body_ids, encoding.offsets, marker_types)
            prefix_ids = [cls_id, *title_ids, sep_id, *heading_ids, sep_id]
            token_ids = [*prefix_ids, *crop_tokens(body_ids, max_tokens - len(prefix_ids) - 1), sep_id]
            positions.append((token_ids.index(markers["head"]), token_ids.index(markers["tail"])))
            lengths.append(len(token_ids))
            batch_ids += token_ids
        id_arrays.append(np.array(batch_ids, np.int32))
    return MarkedSentences(
        np.concatenate(id_arrays), np.cumsum(lengths), np.array(positions, np.int64).reshape(-1, 2)
    )


def crop_tokens(token_ids: list[int], max_tokens: int) -> list[int]:
    """Keep the markers and the tokens nearest to them, preferring those between the two concepts."""
    if len(token_ids) <= max_tokens:
        return token_ids
    id_array = np.array(token_ids)
    indices = np.arange(len(token_ids))
    marker_indices = np.flatnonzero(id_array < 0)
    distances = np.abs(indices[:, None] - marker_indices).min(axis=1)
    is_outside = (indices < marker_indices[0]) | (indices > marker_indices[-1])
    distances[is_outside] *= OUTER_DISTANCE_FACTOR
    nearest_indices = np.argsort(distances, kind="stable")[:max_tokens]
    return id_array[np.sort(nearest_indices)].tolist()


def _insert_markers(
    row: Mapping[str, Any],
    title_ids: list[int],
    body_ids: list[int],
    token_spans: list[tuple[int, int]],
    marker_types: Mapping[str, int],
) -> dict[str, int]:
    """Insert both concepts' markers in place, and return the opening markers of "head" and "tail"."""
    first_side, second_side = ("head", "tail") if row["head_start"] < row["tail_start"] else ("tail", "head")
    opening_markers = {}
    max_index = len(body_ids)
    # Insert from right to left, so that the indices from `token_spans` stay valid.
    for side, role in ((second_side, SECOND_OPENING_ROLE), (first_side, FIRST_OPENING_ROLE)):
        opening_marker = -1 - (marker_types.get(row[side], 0) * MARKER_ROLE_COUNT + role)
        closing_marker = opening_marker - 1
        opening_markers[side] = opening_marker
        start = row[f"{side}_start"]
        if start < 0:  # The concept is the page's title.
            title_ids[:] = [opening_marker, *title_ids, closing_marker]
            continue
        end_index = min(bisect_left(token_spans, row[f"{side}_end"], key=_get_span_start), max_index)
        start_index = min(bisect_right(token_spans, start, key=_get_span_end), max_index)
        body_ids.insert(end_index, closing_marker)
        body_ids.insert(start_index, opening_marker)
        max_index = start_index
    return opening_markers


def _tokenize_texts(texts: list[str], tokenizer: Any) -> dict[str, Any]:
    batch = tokenizer(
        texts,
        add_special_tokens=False,
        split_special_tokens=True,  # A literal "[SEP]" in a sentence is ordinary text.
        return_attention_mask=False,
        return_token_type_ids=False,
        verbose=False,
    )
    return dict(zip(texts, batch.encodings, strict=True))
