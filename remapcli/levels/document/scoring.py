"""Scoring the candidate pairs of documents, and attributing each score to passages.

A *passage* runs from the sentence of one mention to the sentence of the other. Its *effect* is the decrease
in the network's logit when its mention pairs are left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from remapcli.core.arrays import concatenate_ranges
from remapcli.core.columns import SPANS, VIEWS
from remapcli.evaluation.calibration import correct_training_scores
from remapcli.levels.document.saved_model import DocumentSavedModel

if TYPE_CHECKING:
    from torch import Tensor

    from remapcli.levels.document.model.inputs import DocumentBatch
    from remapcli.levels.document.model.network import DocumentNetwork

DOCUMENT_BATCH_SIZE = 512
MIN_EXPLAINED_PROBABILITY = 0.01  # A pair below it keeps only the passage of its nearest mention pair.
MIN_LOGIT = -10.0  # also the logit of a pair with no passage left

_RELATION_VECTOR = pl.List(pl.Float32)  # one value for each directed relation
PASSAGE_DTYPE = pl.Struct(
    {**dict.fromkeys(("start", "end", *SPANS), pl.Int32), "negated": pl.Boolean, "effects": _RELATION_VECTOR}
)
SCORE_SCHEMA: dict[str, Any] = {
    "doc": pl.Int32,
    **dict.fromkeys(("doc_id", "head", "tail"), pl.String),
    **dict.fromkeys(VIEWS, _RELATION_VECTOR),
    "has_graph": pl.Boolean,
    "passages": pl.List(PASSAGE_DTYPE),  # with character offsets into the document
}


class _MentionSpans(NamedTuple):
    """The character offsets of a batch's mentions. Each array is [mentions]."""

    starts: np.ndarray
    ends: np.ndarray
    sentence_starts: np.ndarray  # The sentence is widened to contain the whole mention.
    sentence_ends: np.ndarray
    is_negated: np.ndarray


def score_documents(saved_model: DocumentSavedModel, documents: pl.DataFrame) -> pl.DataFrame:
    """Return a table of `SCORE_SCHEMA` with one row for each candidate pair of each document."""
    tables = [pl.DataFrame(schema=SCORE_SCHEMA)]
    for document_slice in documents.iter_slices(DOCUMENT_BATCH_SIZE):
        tables.extend(_iter_score_tables(saved_model, document_slice))
    return pl.concat(tables, rechunk=True)


def _iter_score_tables(saved_model: DocumentSavedModel, documents: pl.DataFrame) -> Iterator[pl.DataFrame]:
    from remapcli.levels.document.model.ensemble import blend_logits
    from remapcli.levels.document.model.inputs import DocumentInputs

    ensemble = saved_model.ensemble
    network = ensemble.network
    inputs = DocumentInputs(ensemble.context, documents.to_arrow(), saved_model.device)
    document_rows = documents.to_dicts()
    is_training_document = documents["digest"].is_in(saved_model.training_text_hashes.implode()).to_numpy()
    scored_batches = ensemble.iter_scored_batches(inputs, np.arange(len(documents)))
    for batch, member_logits, mention_pair_outputs in scored_batches:
        pair_documents = np.repeat(batch.document_indices, inputs.pair_counts[batch.document_indices])
        probabilities = blend_logits(saved_model.metadata.calibration.blends, member_logits)
        probabilities["fused"] = np.where(
            is_training_document[pair_documents, None],
            correct_training_scores(probabilities["fused"], *saved_model.quantile_map),
            probabilities["fused"],
        )
        passages = _build_passages(
            batch,
            _collect_mention_spans(batch, document_rows),
            network,
            mention_pair_outputs,
            member_logits["network"][network.views[0]],
            is_explained=probabilities["fused"].max(axis=1) >= MIN_EXPLAINED_PROBABILITY,
        )
        concepts = pl.Series([concept for document in batch.documents for concept in document.concepts])
        head_concepts, tail_concepts = batch.pairs.T
        missing_scores = np.full(probabilities["fused"].shape, np.nan)
        columns: dict[str, Any] = {
            "head": concepts[head_concepts],
            "tail": concepts[tail_concepts],
            **{view: pl.Series(probabilities.get(view, missing_scores)).arr.to_list() for view in VIEWS},
            "has_graph": batch.has_graph,
            "passages": passages,
        }
        yield (
            documents[pair_documents, ["doc", "doc_id"]].with_columns(**columns).cast(pl.Schema(SCORE_SCHEMA))
        )


def _collect_mention_spans(batch: DocumentBatch, document_rows: Sequence[Mapping[str, Any]]) -> _MentionSpans:
    mentions = []
    sentences = []
    for document_index, document in zip(batch.document_indices, batch.documents, strict=True):
        row = document_rows[document_index]
        mentions += [row["mentions"][index] for index in document.mention_rows.tolist()]
        sentences += [row["sentences"][index] for index in document.mentions.sentence_indices.tolist()]
    starts = np.array([mention["start"] for mention in mentions])
    ends = np.array([mention["end"] for mention in mentions])
    return _MentionSpans(
        starts=starts,
        ends=ends,
        sentence_starts=np.minimum([sentence["start"] for sentence in sentences], starts),
        sentence_ends=np.maximum([sentence["end"] for sentence in sentences], ends),
        is_negated=np.array([mention["negated"] for mention in mentions], bool),
    )


def _build_passages(
    batch: DocumentBatch,
    spans: _MentionSpans,
    network: DocumentNetwork,
    mention_pair_outputs: Tensor,
    logits: np.ndarray,
    is_explained: np.ndarray,
) -> pl.Series:
    """Return the list of passages of each pair of `batch`.

    Args:
        is_explained: [pairs], whether to return all passages of the pair and not only its first.
    """
    pair_indices = batch.mention_pairs.pair_indices
    heads = batch.mention_pairs.head_mentions
    tails = batch.mention_pairs.tail_mentions
    starts = np.minimum(spans.sentence_starts[heads], spans.sentence_starts[tails])
    ends = np.maximum(spans.sentence_ends[heads], spans.sentence_ends[tails])
    # A passage is represented by its first mention pair, which has the nearest two mentions.
    _, representatives, passage_indices = np.unique(
        np.stack([pair_indices, starts, ends]), axis=1, return_index=True, return_inverse=True
    )
    is_nearest = batch.mention_pairs.compute_distance_ranks() == 0
    is_reported = is_explained[pair_indices] | is_nearest
    representatives = np.sort(representatives[is_reported[representatives]])

    ablated_logits = _compute_ablated_logits(
        batch, network, mention_pair_outputs, passage_indices, representatives
    )
    passage_pairs = pair_indices[representatives]
    effects = np.nan_to_num(logits[passage_pairs].clip(min=MIN_LOGIT) - ablated_logits.clip(min=MIN_LOGIT))
    passage_heads = heads[representatives]
    passage_tails = tails[representatives]
    passages = pl.DataFrame(
        {
            "pair_index": passage_pairs,
            "start": starts[representatives],
            "end": ends[representatives],
            "head_start": spans.starts[passage_heads],
            "head_end": spans.ends[passage_heads],
            "tail_start": spans.starts[passage_tails],
            "tail_end": spans.ends[passage_tails],
            "negated": spans.is_negated[passage_heads] | spans.is_negated[passage_tails],
            "effects": pl.Series(effects).arr.to_list(),
        }
    )
    passages_by_pair = passages.group_by("pair_index", maintain_order=True)
    return passages_by_pair.agg(passages=pl.struct(pl.exclude("pair_index")))["passages"]


def _compute_ablated_logits(
    batch: DocumentBatch,
    network: DocumentNetwork,
    mention_pair_outputs: Tensor,
    passage_indices: np.ndarray,
    representatives: np.ndarray,
) -> np.ndarray:
    """Return [passages, relations]: the logits of each passage's pair, pooled over its other passages.

    Args:
        passage_indices: [mention pairs], the passage of each mention pair.
        representatives: [passages], one mention pair of each passage to leave out.
    """
    pair_indices = batch.mention_pairs.pair_indices
    passage_pairs = pair_indices[representatives]
    passage_count = len(representatives)
    group_sizes = np.bincount(pair_indices)[passage_pairs]
    mention_pair_indices = concatenate_ranges(np.searchsorted(pair_indices, passage_pairs), group_sizes)
    group_indices = np.repeat(np.arange(passage_count), group_sizes)
    is_other_passage = (
        passage_indices[mention_pair_indices] != passage_indices[representatives][group_indices]
    )
    mention_pair_indices = mention_pair_indices[is_other_passage]
    group_indices = group_indices[is_other_passage]
    logits = network.pool_mention_pairs(
        batch, mention_pair_outputs, mention_pair_indices, group_indices, passage_count
    )
    logits[np.bincount(group_indices, minlength=passage_count) == 0] = MIN_LOGIT
    return logits
