"""The associations stage: co-occurrence statistics and context embeddings of the concepts in the corpus."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from remapcli.core.errors import RemapError
from remapcli.graph.embedding import factorize_pmi
from remapcli.levels.bag.data.aggregation import SparseAccumulator, sum_by_keys
from remapcli.levels.bag.data.pairs import scan_pairs
from remapcli.levels.bag.data.pmi import compute_ppmi_matrix
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part

MAX_HEADINGS = 16  # Only the most frequent headings have their own topic weights.
MAX_SURFACE_FORMS = 2  # per concept
EMBEDDING_DIMENSIONS = 64  # for each half of a vector: sentence co-occurrence, and topics
SVD_OVERSAMPLES = 10
_ANY_HEADING = 0  # the heading index of the weights for whole documents; the headings start at 1


def build_associations(context: StageContext) -> list[Part]:
    """Build the tables `associations`, `topics` and `contexts` from the shards of the pairs stage."""
    concept_ids = pl.Series(context.dependencies["lexicon"].read("concepts", ["concept_id"])["concept_id"])
    concept_ids = concept_ids.sort()
    concept_enum = pl.Enum(concept_ids)
    document_counts = _count_pair_documents(_scan_shards(context, "pairs"), concept_enum)
    if not document_counts.nnz:
        raise RemapError(
            "no candidate pairs: no sentence with at least "
            f"pairs.min_words={context.settings.pairs.min_words} words contains two linked concepts. "
            "Run `remap show mentions` to check that the lexicon matches the corpus."
        )
    headings = _find_frequent_headings(_scan_shards(context, "topics"))
    topic_weights, heading_weights = _sum_topic_weights(
        _scan_shards(context, "topics"), concept_enum, headings, document_counts
    )

    paired_indices = np.flatnonzero(document_counts.sum(axis=0) + document_counts.sum(axis=1))
    vectors = _embed_contexts(
        matrix[paired_indices][:, paired_indices] for matrix in (document_counts, topic_weights)
    )
    surface_forms = _find_frequent_surface_forms(_scan_shards(context, "wordings"))
    contexts = pl.DataFrame(
        {"concept_id": concept_ids[paired_indices], "vector": pl.Series(vectors).arr.to_list()}
    ).join(surface_forms, on="concept_id", how="left", maintain_order="left")

    concept_dictionary = concept_ids.to_arrow()
    tables = {
        "associations": _build_association_table(document_counts, concept_dictionary),
        "topics": _build_topic_table(heading_weights, concept_dictionary, headings),
        "contexts": contexts.to_arrow(),
    }
    counts = {"pairs that share a sentence": document_counts.nnz, "concepts": len(contexts)}
    return [context.write_part(tables, counts)]


def _scan_shards(context: StageContext, table: str) -> Iterator[pl.LazyFrame]:
    for _, rows in scan_pairs(context.dependencies["pairs"], context.dependencies["corpus"], table):
        yield rows


def _count_pair_documents(shards: Iterable[pl.LazyFrame], concept_enum: pl.Enum) -> sparse.csr_array:
    """Count the documents in which each pair shares a sentence, as an upper triangular matrix."""
    concept_count = len(concept_enum.categories)
    accumulator = SparseAccumulator(concept_count, concept_count)
    for rows in shards:
        pairs = rows.group_by(row=pl.col("head").cast(concept_enum), column=pl.col("tail").cast(concept_enum))
        accumulator.add_cells(pairs.agg(value=pl.col("doc").n_unique()).collect())
    return accumulator.compute_sums()


def _find_frequent_headings(shards: Iterable[pl.LazyFrame]) -> pl.Series:
    """Return the `MAX_HEADINGS` headings with the largest total weight, in alphabetical order."""
    totals = sum_by_keys((rows.select("heading", "weight").drop_nulls() for rows in shards), "heading")
    return totals.sort("weight", descending=True, maintain_order=True)["heading"].head(MAX_HEADINGS).sort()


def _find_frequent_surface_forms(shards: Iterable[pl.LazyFrame]) -> pl.DataFrame:
    """Return the `MAX_SURFACE_FORMS` most frequent surface forms of each concept."""
    totals = sum_by_keys(shards, "concept_id", "text").sort("mentions", descending=True, maintain_order=True)
    return totals.group_by("concept_id").agg(wordings=pl.col("text").head(MAX_SURFACE_FORMS))


def _sum_topic_weights(
    shards: Iterable[pl.LazyFrame],
    concept_enum: pl.Enum,
    headings: pl.Series,
    document_counts: sparse.csr_array,
) -> tuple[sparse.csr_array, sparse.coo_array]:
    """Sum the weights with which the documents about each topic mention each concept.

    Returns:
        The weights of whole documents, of shape (topics, concepts); and the weights by heading, of shape
        (topics, concepts * (len(headings) + 1)), only for the pairs that share a sentence.
    """
    concept_count = len(concept_enum.categories)
    heading_count = len(headings) + 1
    topic_weights = SparseAccumulator(concept_count, concept_count)
    heading_weights = SparseAccumulator(concept_count, concept_count * heading_count)
    pair_keys = np.ravel_multi_index(document_counts.nonzero(), document_counts.shape)  # sorted

    concept_columns = ["topic", "concept_id"]
    low_index = pl.min_horizontal(concept_columns).cast(pl.Int64)
    pair_key = low_index * concept_count + pl.max_horizontal(concept_columns)
    # The index is null for an infrequent heading, whose rows are dropped.
    enum_index = pl.col("heading").cast(pl.Enum(headings), strict=False).to_physical().cast(pl.Int32)
    heading_index = pl.when(pl.col("heading").is_null()).then(_ANY_HEADING).otherwise(enum_index + 1)
    heading_column = pl.col("concept_id") * heading_count + pl.col("heading_index")
    for shard in shards:
        concept_indices = pl.col(concept_columns).cast(concept_enum).to_physical().cast(pl.Int32)
        rows = shard.select(concept_indices, "weight", heading_index=heading_index).drop_nulls().collect()
        if rows.is_empty():
            continue
        document_rows = rows.filter(heading_index=_ANY_HEADING)
        topic_weights.add_cells(document_rows.select(row="topic", column="concept_id", value="weight"))
        row_keys = rows.select(pair_key).to_series().to_numpy()
        shares_sentence = pair_keys.take(pair_keys.searchsorted(row_keys), mode="clip") == row_keys
        paired_rows = rows.filter(shares_sentence)
        heading_weights.add_cells(paired_rows.select(row="topic", column=heading_column, value="weight"))
    return topic_weights.compute_sums(), heading_weights.compute_sums().tocoo()


def _embed_contexts(count_matrices: Iterable[sparse.csr_array]) -> np.ndarray:
    """Embed each matrix's PPMI, and concatenate the embeddings into one unit vector per concept.

    Concepts that co-occur with the same concepts get a high cosine similarity.
    """
    from sklearn.preprocessing import normalize

    embeddings = []
    for matrix in count_matrices:
        matrix = matrix.astype(np.float32)
        matrix = compute_ppmi_matrix(matrix + matrix.T)  # Rebinding frees the counts before the SVD.
        embeddings.append(normalize(factorize_pmi(matrix, EMBEDDING_DIMENSIONS, SVD_OVERSAMPLES)))
    return normalize(np.hstack(embeddings)).astype(np.float32)


def _build_association_table(document_counts: sparse.csr_array, concept_ids: pa.Array) -> pa.Table:
    cells = document_counts.tocoo()
    return pa.table(
        {
            "head": pa.DictionaryArray.from_arrays(cells.row, concept_ids),
            "tail": pa.DictionaryArray.from_arrays(cells.col, concept_ids),
            "documents": cells.data,
        }
    )


def _build_topic_table(
    heading_weights: sparse.coo_array, concept_ids: pa.Array, headings: pl.Series
) -> pa.Table:
    concept_indices, heading_indices = np.divmod(heading_weights.col, len(headings) + 1)
    return pa.table(
        {
            "topic": pa.DictionaryArray.from_arrays(heading_weights.row, concept_ids),
            "concept_id": pa.DictionaryArray.from_arrays(concept_indices, concept_ids),
            "heading": pa.DictionaryArray.from_arrays(
                heading_indices - 1, headings.to_arrow(), mask=heading_indices == _ANY_HEADING
            ),
            "weight": heading_weights.data,
        }
    )
