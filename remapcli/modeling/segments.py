"""Reductions over segments of rows: a bag's sentences, a node's neighbours, an entity's mentions.

`scores` is [rows, columns], and `segment_ids` [rows] assigns each row to one of `segment_count` segments.
"""

from torch import Tensor


def compute_segment_max(scores: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    """Return each segment's maximum, [segments, columns]. An empty segment gives 0."""
    index = segment_ids[:, None].expand_as(scores)
    maxima = scores.new_zeros(segment_count, scores.shape[1])
    return maxima.scatter_reduce(0, index, scores, "amax", include_self=False)


def compute_segment_softmax(scores: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    """Return the softmax within each segment, [rows, columns]."""
    _, exponentials, sums = _compute_exponentials(scores, segment_ids, segment_count)
    return exponentials / sums.gather(0, segment_ids[:, None].expand_as(scores))


def compute_segment_logsumexp(scores: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    """Return each segment's log-sum-exp, [segments, columns]."""
    maxima, _, sums = _compute_exponentials(scores, segment_ids, segment_count)
    return maxima + sums.log()


def _compute_exponentials(
    scores: Tensor, segment_ids: Tensor, segment_count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each segment's maximum, each row's exp(score - maximum), and each segment's sum of those."""
    index = segment_ids[:, None].expand_as(scores)
    maxima = compute_segment_max(scores.detach(), segment_ids, segment_count)
    exponentials = (scores - maxima.gather(0, index)).exp()
    sums = exponentials.new_zeros(maxima.shape).scatter_add(0, index, exponentials)
    return maxima, exponentials, sums
