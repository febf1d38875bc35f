"""Negation detection by cue phrases and their scope, in the manner of NegEx."""

import numpy as np

from remapcli.core.resources import read_resource_rows
from remapcli.linking.matching.spans import TokenSpans
from remapcli.linking.tokenization import normalize_texts

# Cue types: it precedes the negated mention, follows it, or terminates another cue's scope.
PRE_NEGATION, POST_NEGATION, TERMINATOR = range(3)
_CUE_TYPES = {"before": PRE_NEGATION, "after": POST_NEGATION, "stop": TERMINATOR}
# Scopes are in tokens. Tokens inside mentions are not counted, so that a cue covers a whole list.
PRE_NEGATION_SCOPE = 8
POST_NEGATION_SCOPE = 2


def load_cues() -> dict[str, int]:
    """Return the type of each cue in resources/negation.tsv, by the cue's normalized key."""
    phrases, type_names = zip(*read_resource_rows("negation.tsv"), strict=True)
    return {key: _CUE_TYPES[name] for key, name in zip(normalize_texts(phrases), type_names, strict=True)}


def compute_negation_mask(mentions: TokenSpans, cues: TokenSpans, text_indices: np.ndarray) -> np.ndarray:
    """Return whether the nearest cue on either side negates each mention.

    Args:
        cues: Sorted spans, whose values are cue types.
        text_indices: The text of each token. A scope ends with its text.
    """
    is_outside = mentions.compute_outside_mask(len(text_indices))
    cues = cues[is_outside[cues.first] & is_outside[cues.last]]  # "Migraine without aura" has no cue.
    is_negated = np.zeros(len(mentions), bool)
    if not len(cues):
        return is_negated
    positions = np.cumsum(is_outside, dtype=np.int32)
    next_cues = np.searchsorted(cues.first, mentions.first)
    for cue_indices, cue_edges, cue_type, scope in (
        (next_cues - 1, cues.last, PRE_NEGATION, PRE_NEGATION_SCOPE),
        (next_cues, cues.first, POST_NEGATION, POST_NEGATION_SCOPE),
    ):
        has_cue = (cue_indices >= 0) & (cue_indices < len(cues))
        cue_tokens = cue_edges.take(cue_indices, mode="clip")
        has_type = cues.value.take(cue_indices, mode="clip") == cue_type
        is_same_text = text_indices[cue_tokens] == text_indices[mentions.first]
        is_in_scope = abs(positions[cue_tokens] - positions[mentions.first]) <= scope
        is_negated |= has_cue & has_type & is_same_text & is_in_scope
    return is_negated
