"""Synthetic inputs with the skew of real ones: hub concepts, huge bags, and a few very long documents."""

import re

import numpy as np
import polars as pl
import pyarrow as pa

from remapcli.core.arrays import concatenate_ranges
from remapcli.core.resources import get_resource

SEMANTIC_TYPES = ["Disease", "Chemical", "Gene"]
RELATION_PHRASES = {"may_cause": "may cause", "ddx": "is often mistaken for"}
HEAD_NOUNS = ["disease", "syndrome", "disorder", "deficiency", "injury", "tumor", "infection", "failure"]
STEM_SUFFIXES = ["itis", "osis", "emia", "oma", "algia", "ism"]
SYLLABLES_PER_WORD = 3
CHILDREN_PER_CONCEPT = 6
EDGE_ZIPF_OFFSET = 30
LONG_DOCUMENT_INTERVAL = 2000  # documents
MENTION_PROBABILITY = 0.05  # for each word
STATEMENT_PROBABILITY = 0.08  # for each sentence
NO_CONCEPT = -1


def sample_zipf(rng, rank_count, shape, offset=3):
    """Sample ranks below `rank_count`, with probability roughly proportional to 1 / (rank + offset)."""
    return (offset * (1 + rank_count / offset) ** rng.random(shape) - offset).astype(np.int64)


def generate_pseudowords(rng, word_count, suffixes):
    """Return distinct words, each of random syllables and one of `suffixes`."""
    syllables = pl.Series([consonant + vowel for consonant in "bcdfghlmnprstvz" for vowel in "aeiou"])
    base = len(syllables)
    stem_count = base**SYLLABLES_PER_WORD
    codes = rng.choice(stem_count * len(suffixes), word_count, replace=False)
    first, second, third = (syllables[codes // base**digit % base] for digit in range(SYLLABLES_PER_WORD))
    return first + second + third + pl.Series(suffixes)[codes // stem_count]


def join_groups(strings, group_sizes):
    """Join each consecutive group of `strings` with spaces."""
    offsets = np.append(0, np.cumsum(group_sizes))
    groups = pa.LargeListArray.from_arrays(offsets, strings.rechunk().to_arrow())
    return pl.Series(groups).list.join(" ")


class SyntheticWorld:
    """Concepts and edges, and a generator of documents and diagnoses. A lower index is more frequent.

    Attributes:
        words: The vocabulary of the documents, most frequent first.
        concepts: `id`, `name`, `semantic_type` and `parent`.
        terms: `id`, `preferred` and `term`.
        edges: `head`, `relation` and `tail`.
        edge_endpoints: [2, edges], the concept indices of the heads and of the tails.
    """

    def __init__(self, concept_count, edge_count, terms_per_concept=5, seed=7):
        self.rng = np.random.default_rng(seed)
        pseudowords = generate_pseudowords(self.rng, 100_000, ["ed", "ing", "al"])
        self.words = pl.concat([_read_english_words(), pseudowords.alias("word")])
        stems = generate_pseudowords(self.rng, concept_count, STEM_SUFFIXES)
        self.concepts = self._generate_concepts(stems)
        self.terms = self._generate_terms(stems, terms_per_concept)
        self.edge_endpoints = self._sample_edge_endpoints(edge_count)
        heads, tails = self.edge_endpoints
        self.edges = pl.DataFrame(
            {
                "head": self.concepts["id"][heads],
                "relation": pl.Series(list(RELATION_PHRASES))[(heads % 4 == 0).astype(int)],
                "tail": self.concepts["id"][tails],
            }
        )

    def generate_documents(self, document_count, first_id=1, max_sentences=3000):
        """Return `id`, `title`, `text`, `mentions`, and the `edges` that each document states.

        A mention's offsets are into the title and the text, joined by a space.
        """
        rng = self.rng
        # A document's first sentence is its title.
        sentence_counts = rng.lognormal(2.1, 0.5, document_count).astype(int) + 2
        sentence_counts[LONG_DOCUMENT_INTERVAL // 2 :: LONG_DOCUMENT_INTERVAL] = max_sentences
        title_indices = _compute_starts(sentence_counts)
        sentence_documents = np.repeat(np.arange(document_count), sentence_counts)
        word_counts = rng.lognormal(2.6, 0.45, len(sentence_documents)).astype(int) + 7
        first_words = _compute_starts(word_counts)
        word_documents = np.repeat(sentence_documents, word_counts)
        words = self.words[sample_zipf(rng, len(self.words), word_counts.sum(), 0.3)]

        mention_words = np.flatnonzero(rng.random(len(words)) < MENTION_PROBABILITY)
        mention_words = np.setdiff1d(mention_words, first_words)
        word_concepts = np.full(len(words), NO_CONCEPT)
        word_concepts[mention_words] = self._sample_from_pools(
            word_documents[mention_words], 3 * np.sqrt(sentence_counts), len(self.concepts), 10, 1
        )

        # In a sentence that states an edge, words 1 to 3 are the head, the relation's phrase and the tail.
        statement_sentences = np.flatnonzero(rng.random(len(sentence_documents)) < STATEMENT_PROBABILITY)
        statement_documents = sentence_documents[statement_sentences]
        edge_indices = self._sample_from_pools(
            statement_documents, 0.8 * np.sqrt(sentence_counts), len(self.edges), 10, 1
        )
        heads, tails = self.edge_endpoints[:, edge_indices]
        phrase_words = first_words[statement_sentences] + 2
        word_concepts[phrase_words - 1] = heads
        word_concepts[phrase_words] = NO_CONCEPT
        word_concepts[phrase_words + 1] = tails
        mention_words = np.flatnonzero(word_concepts != NO_CONCEPT)
        mentioned_concepts = self.concepts[word_concepts[mention_words]]
        words = words.scatter(mention_words, mentioned_concepts["name"])
        words = words.scatter(phrase_words, self.edges["relation"][edge_indices].replace(RELATION_PHRASES))

        words = words.scatter(first_words, words[first_words].str.to_titlecase())
        word_lengths = _count_characters(words)  # without the full stops
        last_words = first_words + word_counts - 1
        words = words.scatter(last_words, words[last_words] + ".")
        word_starts = _compute_starts(_count_characters(words) + 1)
        word_starts -= word_starts[first_words[title_indices]][word_documents]
        mentions = mentioned_concepts.select(
            "id",
            "name",
            "semantic_type",
            document_index=word_documents[mention_words],
            start=word_starts[mention_words],
            end=(word_starts + word_lengths)[mention_words],
        )
        edges = self.edges[edge_indices].with_columns(document_index=statement_documents)

        sentences = join_groups(words, word_counts)
        body_sentences = sentences[concatenate_ranges(title_indices + 1, sentence_counts - 1)]
        documents = pl.DataFrame(
            {
                "document_index": np.arange(document_count),
                "id": pl.Series(np.arange(document_count) + first_id).cast(pl.String),
                "title": sentences[title_indices],
                "text": join_groups(body_sentences, sentence_counts - 1),
            }
        )
        documents = _nest_rows(documents, "mentions", mentions)
        documents = _nest_rows(documents, "edges", edges.unique(maintain_order=True))
        return documents.drop("document_index")

    def generate_diagnoses(self, row_count, code_count, patient_offset=0):
        """Return the integer columns `patient` and `code`. Most patients have a few rows, some thousands."""
        visit_counts = self.rng.lognormal(2.2, 1.2, row_count // 10).astype(int) + 1
        patients = np.repeat(np.arange(len(visit_counts)), visit_counts)[:row_count]
        # A patient's chronic conditions are coded again at each visit.
        codes = self._sample_from_pools(patients, np.sqrt(4 * visit_counts), code_count, 3, 3)
        return pl.DataFrame({"patient": patients + patient_offset + 10**7, "code": codes})

    def _sample_from_pools(self, group_indices, pool_sizes, item_count, pool_offset, sample_offset):
        """Sample a pool of items for each group, and then one pool item for each of `group_indices`.

        A document or a patient therefore repeats a few items. The two offsets are those of `sample_zipf`.
        """
        pool_sizes = pool_sizes.astype(int)
        pools = sample_zipf(self.rng, item_count, pool_sizes.sum(), pool_offset)
        ranks = sample_zipf(self.rng, pool_sizes[group_indices], len(group_indices), sample_offset)
        return pools[_compute_starts(pool_sizes)[group_indices] + ranks]

    def _generate_concepts(self, stems):
        indices = np.arange(len(stems))
        return pl.DataFrame(
            {
                "id": "C" + pl.Series(indices + 1_000_000).cast(pl.String),
                "name": self._generate_names(stems, stems),
                "semantic_type": pl.Series(SEMANTIC_TYPES)[indices % len(SEMANTIC_TYPES)],
            }
        ).with_columns(parent=pl.col("id").gather(indices // CHILDREN_PER_CONCEPT))

    def _generate_terms(self, stems, terms_per_concept):
        concept_count = len(stems)
        synonym_count = concept_count * (terms_per_concept - 1)
        synonym_concepts = sample_zipf(self.rng, concept_count, synonym_count, concept_count / 50)
        term_concepts = np.sort(np.append(np.arange(concept_count), synonym_concepts))
        is_preferred = pl.col("id").is_first_distinct()
        synonyms = self._generate_names(stems[term_concepts], stems)
        return self.concepts[term_concepts].select(
            "id", preferred=is_preferred, term=pl.when(is_preferred).then("name").otherwise(synonyms)
        )

    def _sample_edge_endpoints(self, edge_count):
        """Return at most `edge_count` distinct edges without self-loops, those between hubs first."""
        heads, tails = sample_zipf(self.rng, len(self.concepts), (2, edge_count), EDGE_ZIPF_OFFSET)
        endpoints = np.unique(np.sort([heads, tails], axis=0)[:, heads != tails], axis=1)
        return endpoints[:, np.argsort((endpoints + EDGE_ZIPF_OFFSET).prod(axis=0), kind="stable")]

    def _generate_names(self, name_stems, all_stems):
        """Return a name of one to six words around each of `name_stems`."""
        name_count = len(name_stems)

        def sample_optional_words(choices, probability):
            words = choices[sample_zipf(self.rng, len(choices), name_count)]
            return words.scatter(np.flatnonzero(self.rng.random(name_count) > probability), None)

        modifiers = all_stems.str.head(6) + "ic"
        subtypes = pl.Series([f"type {subtype}" for subtype in range(1, 9)])
        parts = pl.DataFrame(
            {
                "first_modifier": sample_optional_words(modifiers, 0.4),
                "second_modifier": sample_optional_words(modifiers, 0.8),
                "stem": name_stems,
                "head_noun": sample_optional_words(pl.Series(HEAD_NOUNS), 0.6),
                "subtype": sample_optional_words(subtypes, 0.1),
            }
        )
        return parts.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_series()


def _read_english_words():
    """Return the distinct words of the example corpus, most frequent first."""
    json_lines = get_resource("example/corpus/pages.jsonl").read_text("utf-8").lower()
    words = re.findall("[a-z]+", re.sub(r'"\w+":', "", json_lines))
    return pl.Series("word", words).value_counts().sort("count", "word", descending=True)["word"]


def _compute_starts(sizes):
    return np.cumsum(sizes) - sizes


def _count_characters(strings):
    return strings.str.len_chars().to_numpy().astype(int)


def _nest_rows(documents, column, rows):
    """Add `column` to `documents`: a list of the `rows` that have each document's `document_index`."""
    groups = rows.group_by("document_index").agg(pl.struct(pl.exclude("document_index")).alias(column))
    documents = documents.join(groups, on="document_index", how="left", maintain_order="left")
    return documents.with_columns(pl.col(column).fill_null([]))
