"""Nested forward maximum matching: at each token, the longest term that starts there."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.core.arrays import concatenate_ranges
from remapcli.linking.matching.abbreviations import Abbreviations, find_abbreviations
from remapcli.linking.matching.automaton import PhraseAutomaton
from remapcli.linking.matching.compiled import CompiledTerms
from remapcli.linking.matching.coordination import WORD, find_conjuncts
from remapcli.linking.matching.negation import compute_negation_mask
from remapcli.linking.matching.spans import NO_VALUE, TokenSpans
from remapcli.linking.matching.vocabulary import EncodedTokens, TokenEncoder
from remapcli.linking.tokenization import Tokens, tokenize_texts

TEXT_BATCH_SIZE = 8_000  # approximate, because a batch never splits a document


class Matcher:
    """Finds the mentions of a lexicon's concepts in text."""

    def __init__(self, compiled: CompiledTerms) -> None:
        vocabulary_size = len(compiled.vocabulary)
        self._token_encoder = TokenEncoder(compiled.vocabulary)
        self._key_automaton = PhraseAutomaton(
            compiled.key_word_ids.to_numpy(), compiled.key_lengths.to_numpy(), vocabulary_size
        )
        self._cue_automaton = PhraseAutomaton(
            compiled.cue_word_ids.to_numpy(), compiled.cue_lengths.to_numpy(), vocabulary_size
        )
        self._cue_types = compiled.cue_types.to_numpy()
        self._concept_ids = compiled.concept_ids
        self._first_senses = compiled.key_first_senses.to_numpy()
        self._sense_counts = compiled.key_sense_counts.to_numpy()
        self._sense_concepts = compiled.sense_concepts.to_numpy()
        self._sense_terms = compiled.sense_terms
        self._needs_support = compiled.sense_needs_support.to_numpy().view(bool)
        self._needs_boundary = compiled.sense_needs_boundary.to_numpy().view(bool)

    def find_mentions(self, texts: Sequence[str], document_indices: np.ndarray | None = None) -> pa.Table:
        """Return the mentions in `texts`, in order.

        Args:
            document_indices: The document of each text, in ascending order. By default each text is a
                separate document.

        Returns:
            A table of `sentence` (the text's index), `start` and `end` (character offsets in that text),
            `text`, `concept_id`, `nested` and `negated`.
        """
        if not len(texts):  # An empty text gives an empty table with the right schema.
            return self._match_batch([""], np.zeros(1, int), 0)
        if document_indices is None:
            document_indices = np.arange(len(texts))
        batch_starts = np.unique(np.searchsorted(document_indices, document_indices[::TEXT_BATCH_SIZE]))
        return pa.concat_tables(
            self._match_batch(texts[start:end], document_indices[start:end], start)
            for start, end in pairwise([*batch_starts.tolist(), len(texts)])
        )

    def detect_negation(
        self, texts: Sequence[str], text_indices: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        """Return whether each mention that an annotated corpus supplies is negated.

        Args:
            text_indices: The index in `texts` of each mention's text.
            starts, ends: The character offsets of each mention in its text.
        """
        tokens = tokenize_texts(texts)
        text_offsets = tokens.text_offsets[text_indices]
        first = np.searchsorted(tokens.ends, text_offsets + starts, "right").clip(max=len(tokens) - 1)
        last = np.maximum(first, np.searchsorted(tokens.starts, text_offsets + ends) - 1)
        mentions = TokenSpans(first, last, np.full(len(first), NO_VALUE))
        cues = self._find_cues(self._token_encoder.encode_tokens(tokens))
        return compute_negation_mask(mentions, cues, tokens.text_indices)

    def _match_batch(self, texts: Sequence[str], document_indices: np.ndarray, batch_start: int) -> pa.Table:
        tokens = tokenize_texts(texts)
        encoded = self._token_encoder.encode_tokens(tokens)
        abbreviations = find_abbreviations(tokens, document_indices)
        matches = _drop_defined_short_forms(self._find_keys(encoded), abbreviations, len(tokens))
        mentions = self._disambiguate_matches(matches, tokens, document_indices)
        mentions = _add_short_form_mentions(mentions, abbreviations, len(tokens))
        text_indices = tokens.text_indices[mentions.first]
        text_offsets = tokens.text_offsets[text_indices]
        return pa.table(
            {
                "sentence": text_indices + batch_start,
                "start": (tokens.starts[mentions.first] - text_offsets).astype(np.int32),
                "end": (tokens.ends[mentions.last] - text_offsets).astype(np.int32),
                "text": pa.array(tokens.get_surface_forms(mentions.first, mentions.last), pa.string()),
                "concept_id": self._concept_ids.take(mentions.value),
                "nested": mentions.compute_nested_mask(),
                "negated": compute_negation_mask(mentions, self._find_cues(encoded), tokens.text_indices),
            }
        )

    def _find_keys(self, encoded: EncodedTokens) -> TokenSpans:
        """Return the longest key at each token. A case-sensitive key wins over an equally long one."""
        matches = TokenSpans.concatenate(
            self._key_automaton.find_matches(encoded.exact_word_ids),
            self._key_automaton.find_matches(encoded.word_ids),
        )
        # "Fever, pain, abdominal swelling" does not mention "Pain, Abdominal".
        needs_boundary = self._needs_boundary[self._first_senses[matches.value]]
        precedes_word = encoded.classes[matches.last + 1] == WORD
        matches = matches[~(needs_boundary & precedes_word)].select_longest()
        outermost = matches[~matches.compute_nested_mask()]
        conjuncts = find_conjuncts(outermost, encoded.word_ids, encoded.classes, self._key_automaton)
        return TokenSpans.concatenate(matches, conjuncts).select_longest()

    def _find_cues(self, encoded: EncodedTokens) -> TokenSpans:
        """Return the outermost negation cues, with their types as values."""
        cues = self._cue_automaton.find_matches(encoded.word_ids).select_longest()
        return cues.with_values(self._cue_types[cues.value])[~cues.compute_nested_mask()]

    def _disambiguate_matches(
        self, matches: TokenSpans, tokens: Tokens, document_indices: np.ndarray
    ) -> TokenSpans:
        """Replace each match's key with a concept index, and drop the matches that lack required support.

        The preferred sense is spelled as the text is, then is supported by an unambiguous mention in the same
        document, then is first in the lexicon.
        """
        first_senses = self._first_senses[matches.value]
        sense_counts = self._sense_counts[matches.value]
        concepts = self._sense_concepts[first_senses]
        is_ambiguous = (sense_counts > 1) | self._needs_support[first_senses]
        # Adding a concept index to one of these gives a unique integer for the document and the concept.
        documents = document_indices[tokens.text_indices[matches.first]].astype(np.int64)
        document_offsets = documents * len(self._concept_ids)
        supported_concepts = (document_offsets + concepts)[~is_ambiguous]

        # There is one candidate for each sense of each ambiguous match.
        candidate_counts = sense_counts[is_ambiguous]
        senses = concatenate_ranges(first_senses[is_ambiguous], candidate_counts)
        match_indices = np.repeat(np.flatnonzero(is_ambiguous), candidate_counts)
        surface_forms = tokens.get_surface_forms(matches.first[match_indices], matches.last[match_indices])
        has_same_spelling = pc.equal(
            pc.utf8_lower(pa.array(surface_forms, pa.string())), pc.utf8_lower(self._sense_terms.take(senses))
        ).to_numpy(zero_copy_only=False)
        candidate_concepts = self._sense_concepts[senses]
        is_supported = np.isin(document_offsets[match_indices] + candidate_concepts, supported_concepts)

        ranking = np.lexsort((~is_supported, ~has_same_spelling, match_indices))
        best = ranking[np.cumsum(candidate_counts) - candidate_counts]
        is_linkable = is_supported[best] | ~self._needs_support[senses[best]]
        concepts[is_ambiguous] = np.where(is_linkable, candidate_concepts[best], NO_VALUE)
        return matches.with_values(concepts)[concepts != NO_VALUE]


def _drop_defined_short_forms(
    matches: TokenSpans, abbreviations: Abbreviations, token_count: int
) -> TokenSpans:
    """Drop the matches that are short forms, because a document's definition overrides the lexicon."""
    occurrences = abbreviations.occurrences
    is_short_form = np.isin(
        matches.first * token_count + matches.last, occurrences.first * token_count + occurrences.last
    )
    return matches[~is_short_form]


def _add_short_form_mentions(
    mentions: TokenSpans, abbreviations: Abbreviations, token_count: int
) -> TokenSpans:
    """Link each short form to the concept of the longest mention that ends where its long form ends."""
    concept_by_last_token = np.full(token_count, NO_VALUE)
    # In reverse order, the longest mention is assigned last.
    concept_by_last_token[mentions.last[::-1]] = mentions.value[::-1]
    definition_concepts = concept_by_last_token[abbreviations.long_form_ends]
    short_forms = abbreviations.occurrences.with_values(definition_concepts[abbreviations.occurrences.value])
    return TokenSpans.concatenate(mentions, short_forms[short_forms.value != NO_VALUE]).select_longest()
