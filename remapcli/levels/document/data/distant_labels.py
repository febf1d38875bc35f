"""Document labels derived from facts about concept pairs: graph edges and curators' reviews.

A label's `value` is 1 for true, 0 for false, and null for unknown.
"""

import polars as pl

from remapcli.core.columns import PAIR, TRIPLET
from remapcli.core.logging import track_progress
from remapcli.corpus.deduplication import group_dropped_by_shard
from remapcli.levels.document.data.document_index import DOCUMENT_TRIPLET, DocumentIndex
from remapcli.levels.document.data.documents import normalize_document_id, read_documents

MAX_DOCUMENTS_PER_REVIEW = 3  # that one review adds to the training set

_SHARES_SENTENCE = pl.col("shares_sentence")


def build_distant_labels(
    document_index: DocumentIndex, graph: pl.DataFrame, held_out_keys: set[str]
) -> pl.DataFrame:
    """Label documents with the edges of `graph` whose two concepts they mention.

    An edge with citations is true in the documents that it cites. An edge without citations is true in the
    documents that have both concepts in one sentence, and unknown in the others.
    """
    citations = (
        graph.select(*TRIPLET, key="documents")
        .explode("key")
        .drop_nulls("key")
        .with_columns(normalize_document_id(pl.col("key")))
    )
    edges = graph.group_by(TRIPLET).agg(is_uncited=(pl.col("documents").list.len() == 0).any())
    co_mentions = _find_co_mentions(document_index, edges, held_out_keys)
    cited_labels = (
        co_mentions.filter(~pl.col("is_uncited"))
        .join(citations, on=DOCUMENT_TRIPLET, how="semi")
        .select(*DOCUMENT_TRIPLET, value=1.0)
    )
    uncited_labels = co_mentions.filter("is_uncited").select(
        *DOCUMENT_TRIPLET, value=pl.when(_SHARES_SENTENCE).then(1.0)
    )
    return pl.concat([cited_labels, uncited_labels], how="vertical_relaxed").cast({"value": pl.Float64})


def add_review_labels(
    document_index: DocumentIndex,
    labels: pl.DataFrame,
    reviews: pl.DataFrame,
    training_keys: set[str],
    held_out_keys: set[str],
) -> tuple[pl.DataFrame, set[str]]:
    """Extend and override the training `labels` with the decisions in `reviews`.

    Returns:
        The labels, and the keys of the documents that join the training set because a review labels them.
    """
    if reviews.is_empty():
        return labels, set()
    co_mentions = _find_co_mentions(document_index, reviews, held_out_keys)
    co_mentions = co_mentions.sort(~_SHARES_SENTENCE, *DOCUMENT_TRIPLET)
    is_top_ranked = pl.int_range(pl.len()).over(TRIPLET) < MAX_DOCUMENTS_PER_REVIEW
    # If no document has both concepts in one sentence, the curator's evidence was one of the others.
    is_evidence = _SHARES_SENTENCE | ~_SHARES_SENTENCE.any().over(TRIPLET)
    review_labels = co_mentions.filter(pl.col("key").is_in(list(training_keys)) | is_top_ranked).select(
        *DOCUMENT_TRIPLET, value=pl.when(~pl.col("accepted")).then(0.0).when(is_evidence).then(1.0)
    )
    # In order of precedence: a review's true or false, an existing label, a review's unknown.
    merged_labels = pl.concat(
        [review_labels.drop_nulls("value"), labels, review_labels], how="vertical_relaxed"
    ).unique(DOCUMENT_TRIPLET, keep="first")
    return merged_labels, set(merged_labels.drop_nulls("value")["key"]) - training_keys - held_out_keys


def _find_co_mentions(
    document_index: DocumentIndex, triplets: pl.DataFrame, excluded_keys: set[str]
) -> pl.DataFrame:
    """Join each triplet with each document that mentions both its concepts, and add `shares_sentence`."""
    dropped_by_shard = group_dropped_by_shard(document_index.artifacts["corpus"].read("dropped"))
    shares_sentence = pl.col("head_sentences").list.set_intersection("tail_sentences").list.len() > 0
    tables = []
    for shard_directory, entities_directory in track_progress(
        document_index.shards, "labelling", unit=" shards"
    ):
        documents = read_documents(shard_directory, entities_directory).filter(
            ~pl.col("doc").is_in(dropped_by_shard[shard_directory.name]),
            ~pl.col("key").is_in(list(excluded_keys)),
        )
        tables.append(
            _list_concept_pairs(documents)
            .join(triplets, on=PAIR)
            .with_columns(shares_sentence=shares_sentence)
            .drop("head_sentences", "tail_sentences")
        )
    return pl.concat(tables)


def _list_concept_pairs(documents: pl.DataFrame) -> pl.DataFrame:
    """Return each ordered pair of concepts in each document, with the sentences that mention each concept."""
    sentences = _explode_spans(documents, "sentences").select("document", "start", sentence="start")
    mentions = _explode_spans(documents, "mentions").join_asof(
        sentences, on="start", by="document", check_sortedness=False
    )
    concepts = mentions.group_by("document", "key").agg(pl.col("sentence").unique()).drop_nulls("key")
    return concepts.join(concepts, on="document").select(
        key="document",
        head="key",
        tail="key_right",
        head_sentences="sentence",
        tail_sentences="sentence_right",
    )


def _explode_spans(documents: pl.DataFrame, column: str) -> pl.DataFrame:
    spans = documents.select(column, document="key").explode(column).unnest(column)
    return spans.drop_nulls("start").sort("start")
