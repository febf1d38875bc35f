"""The cooccurrence stage: patient counts and concept embeddings from patient records."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.core.logging import logger
from remapcli.ehr.code_mapping import CodeMapper
from remapcli.ehr.counts import MIN_CELL_COUNT, ConceptCounts
from remapcli.ehr.coverage import UNMAPPED_SCHEMA
from remapcli.ehr.diagnoses import count_diagnoses
from remapcli.ehr.metadata import CooccurrenceMetadata
from remapcli.ehr.precomputed import ConceptVectors, load_pair_counts, load_vectors
from remapcli.graph.embedding import factorize_pmi
from remapcli.readers.ehr.records import RecordFormat, detect_record_format
from remapcli.readers.tables.reader import Table
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part

SVD_OVERSAMPLES = 40


def build_cooccurrence(context: StageContext) -> list[Part]:
    """Build the tables `prevalence`, `cooccurrence`, `embeddings` and `unmapped` from `inputs.ehr`."""
    counts: Counter[str] = Counter()
    paths_by_format = _group_paths_by_format(context.get_input_paths("ehr"))
    mapper = CodeMapper(context)
    concept_counts = _count_patients(paths_by_format, mapper, context.error_policy, counts)
    if paths_by_format["vectors"]:
        embeddings = load_vectors(paths_by_format["vectors"], mapper, context.error_policy, counts)
    else:
        indices, vectors = embed_concepts(concept_counts.cooccurrence, context.settings.records.dimensions)
        embedded_ids = [concept_counts.concept_ids[index] for index in indices]
        embeddings = ConceptVectors(embedded_ids, vectors, UNMAPPED_SCHEMA.empty_table())
    tables = _build_tables(concept_counts, embeddings)

    concept_ids = {*concept_counts.concept_ids, *embeddings.concept_ids}
    counts["concepts"] = len(concept_ids)
    counts["pairs"] = len(tables["cooccurrence"])
    counts["concepts with an embedding"] = len(embeddings.concept_ids)
    if lexicon_ids := mapper.lexicon_ids:
        covered_count = len(lexicon_ids & concept_ids)
        counts["concepts in the lexicon"] = len(lexicon_ids)
        counts["concepts in the lexicon and the records"] = covered_count
        logger.info(
            "The records cover %s of the lexicon's concepts.", f"{covered_count / len(lexicon_ids):.1%}"
        )
    if len(tables["unmapped"]):
        logger.info("`remap show unmapped` lists the codes that have no concept.")
    return [context.write_part(tables, counts, concept_counts.metadata)]


def compute_positive_pmi(cooccurrence: sparse.csr_array) -> sparse.csr_array:
    """Compute the positive PMI of the off-diagonal cells that count at least `MIN_CELL_COUNT` patients.

    The marginals are sums of those cells only, so smaller cells have no effect on the result.
    """
    cells = cooccurrence.tocoo()
    is_publishable = (cells.row != cells.col) & (cells.data >= MIN_CELL_COUNT)
    rows = cells.row[is_publishable]
    columns = cells.col[is_publishable]
    pair_counts = cells.data[is_publishable].astype(float)
    marginals = np.bincount(rows, pair_counts, cooccurrence.shape[0])
    pmi = np.log(pair_counts * pair_counts.sum() / (marginals[rows] * marginals[columns]))
    is_positive = pmi > 0
    return sparse.csr_array((pmi[is_positive], (rows[is_positive], columns[is_positive])), cooccurrence.shape)


def embed_concepts(cooccurrence: sparse.csr_array, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the concepts that have any positive PMI, and their vectors U·√S."""
    pmi = compute_positive_pmi(cooccurrence)
    indices = np.flatnonzero(np.diff(pmi.indptr))
    if not len(indices):
        return indices, np.zeros((0, 0), np.float32)
    vectors = factorize_pmi(pmi[indices][:, indices], dimensions, SVD_OVERSAMPLES)
    return indices, vectors.astype(np.float32)


def _group_paths_by_format(paths: list[Path]) -> dict[RecordFormat, list[Path]]:
    paths_by_format: dict[RecordFormat, list[Path]] = defaultdict(list)
    for path in paths:
        paths_by_format[detect_record_format(Table(path))].append(path)
    if paths_by_format["diagnoses"] and paths_by_format["pair counts"]:
        raise make_input_error(
            paths_by_format["pair counts"][0],
            None,
            "pair counts cannot be combined with diagnoses, which may cover the same patients. "
            "Specify one or the other under inputs.ehr.",
        )
    return paths_by_format


def _count_patients(
    paths_by_format: dict[RecordFormat, list[Path]],
    mapper: CodeMapper,
    error_policy: ErrorPolicy,
    counts: Counter[str],
) -> ConceptCounts:
    """Return the counts from diagnoses or pair counts, or empty counts if the inputs are only vectors."""
    if paths_by_format["diagnoses"]:
        return count_diagnoses(paths_by_format["diagnoses"], mapper, error_policy, counts)
    if paths_by_format["pair counts"]:
        return load_pair_counts(paths_by_format["pair counts"], mapper, error_policy, counts)
    return ConceptCounts(
        concept_ids=[],
        prevalence=pa.array([], pa.int64()),
        cooccurrence=sparse.csr_array((0, 0), dtype=int),
        unmapped_codes=UNMAPPED_SCHEMA.empty_table(),
        metadata=CooccurrenceMetadata(patient_count=0, max_unlisted_pair_count=0),
    )


def _build_tables(concept_counts: ConceptCounts, embeddings: ConceptVectors) -> dict[str, pa.Table]:
    concept_ids = pa.array(concept_counts.concept_ids, pa.string())
    pairs = sparse.triu(concept_counts.cooccurrence, k=1, format="csr").sorted_indices().tocoo()
    vector_offsets = np.arange(len(embeddings.concept_ids) + 1) * embeddings.vectors.shape[1]
    unmapped_codes = pa.concat_tables([concept_counts.unmapped_codes, embeddings.unmapped_codes])
    return {
        "prevalence": pa.table({"concept_id": concept_ids, "patients": concept_counts.prevalence}),
        "cooccurrence": pa.table(
            {"head": concept_ids.take(pairs.row), "tail": concept_ids.take(pairs.col), "patients": pairs.data}
        ),
        "embeddings": pa.table(
            {
                "concept_id": pa.array(embeddings.concept_ids, pa.string()),
                "vector": pa.ListArray.from_arrays(vector_offsets, embeddings.vectors.ravel()),
            }
        ),
        "unmapped": unmapped_codes.sort_by(
            [("rows", "descending"), ("system", "ascending"), ("code", "ascending")]
        ),
    }
