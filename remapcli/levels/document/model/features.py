"""Positional and salience features of mention pairs, which a small encoder is slow to learn from the text."""

from collections.abc import Sequence

import numpy as np

from remapcli.levels.document.model.mentions import MentionPairs, Mentions

BUCKET_BOUNDARIES = np.array([1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50, 100, 200])
ZERO_BUCKET = len(BUCKET_BOUNDARIES)
BUCKET_COUNT = 2 * len(BUCKET_BOUNDARIES) + 1
FEATURE_COUNT = 21  # 7 for the head mention, 7 for the tail mention and 7 for the two together


def bucketize_values(values: np.ndarray) -> np.ndarray:
    """Map signed `values` to buckets of roughly logarithmic width, in `range(BUCKET_COUNT)`."""
    return np.sign(values) * np.searchsorted(BUCKET_BOUNDARIES, abs(values), "right") + ZERO_BUCKET


def compute_mention_pair_features(
    mentions: Mentions,
    mention_pairs: MentionPairs,
    mention_types: np.ndarray,
    mention_texts: Sequence[str],
    sentence_count: int,
) -> np.ndarray:
    """Return the buckets [mention pairs, FEATURE_COUNT] of one document's features."""
    pair_indices = mention_pairs.pair_indices
    heads = mention_pairs.head_mentions
    tails = mention_pairs.tail_mentions
    has_same_type = mention_types[:, None] == mention_types
    mention_features = _compute_mention_features(mentions, has_same_type, mention_texts, sentence_count)
    type_ranks = np.cumsum(has_same_type, axis=1)  # [i, j]: the mentions of i's type, up to mention j
    sentence_distances = abs(mentions.sentence_indices[heads] - mentions.sentence_indices[tails])
    joint_features = [
        mentions.first_tokens[tails] - mentions.first_tokens[heads],
        sentence_distances,
        # The mentions of the head's type, and of the tail's type, between the two.
        abs(type_ranks[heads, tails] - type_ranks[heads, heads]),
        abs(type_ranks[tails, heads] - type_ranks[tails, tails]),
        # The candidate's mention pairs within one sentence, and within two adjacent sentences.
        np.bincount(pair_indices, sentence_distances == 0)[pair_indices],
        np.bincount(pair_indices, sentence_distances <= 1)[pair_indices],
        mention_pairs.compute_distance_ranks(),
    ]
    features = np.column_stack([mention_features[heads], mention_features[tails], *joint_features])
    return bucketize_values(features).astype(np.int8)


def _compute_mention_features(
    mentions: Mentions, has_same_type: np.ndarray, mention_texts: Sequence[str], sentence_count: int
) -> np.ndarray:
    """Return the features [mentions, 7] of each mention and its concept."""
    concepts = mentions.concept_indices
    sentences = mentions.sentence_indices
    frequencies = np.bincount(concepts)[concepts]
    _, first_mentions = np.unique(concepts, return_index=True)
    is_first_mention = np.zeros(len(mentions), bool)
    is_first_mention[first_mentions] = True
    # [i, j]: whether j is the first mention of another concept of i's type
    is_competitor = has_same_type & is_first_mention & (concepts[:, None] != concepts)
    frequency_ranks = (is_competitor & (frequencies > frequencies[:, None])).sum(axis=1)
    # 0 for the first sentence, and otherwise 1 to 5 by relative position
    relative_positions = np.where(sentences == 0, 0, 1 + 4 * sentences // max(1, sentence_count - 1))
    is_in_first_sentence = np.bincount(concepts, sentences == 0)[concepts] > 0
    is_in_last_sentences = np.bincount(concepts, sentences >= sentence_count - 2)[concepts] > 0
    same_type_counts_in_sentence = (has_same_type & (sentences[:, None] == sentences)).sum(axis=1)
    return np.stack(
        [
            frequencies,
            frequency_ranks,
            is_competitor.sum(axis=1),
            relative_positions,
            is_in_first_sentence + 2 * is_in_last_sentences,
            _flag_substring_mentions(mention_texts, concepts),
            same_type_counts_in_sentence,
        ],
        axis=1,
    )


def _flag_substring_mentions(mention_texts: Sequence[str], concept_indices: np.ndarray) -> list[bool]:
    """Return whether each mention's text is a substring of a mention of another concept.

    A paper that mentions "acute renal failure" is seldom labelled with "renal failure" too.
    """
    concept_by_text = dict(zip(mention_texts, concept_indices, strict=True))
    is_substring = {
        text: any(
            text in other_text and concept_by_text[other_text] != concept for other_text in concept_by_text
        )
        for text, concept in concept_by_text.items()
    }
    return [is_substring[text] for text in mention_texts]
