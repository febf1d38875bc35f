"""Loading what was computed from patient records elsewhere: counts for pairs of codes, and code vectors."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from remapcli.core.columns import PAIR
from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.ehr.code_mapping import CodeMapper
from remapcli.ehr.counts import ConceptCounts, build_mapping_matrix
from remapcli.ehr.coverage import count_dropped_rows, report_coverage
from remapcli.ehr.metadata import CooccurrenceMetadata
from remapcli.ehr.string_index import StringIndexer
from remapcli.readers.ehr.codes import Code, normalize_code, parse_code_key
from remapcli.readers.ehr.records import MISSING_COUNT, read_pair_counts
from remapcli.readers.ehr.vectors import read_vectors
from remapcli.readers.tables.reader import Table

_TOTAL_INDEX = -1  # The total number of patients is the cell (_TOTAL_INDEX, _TOTAL_INDEX).


class ConceptVectors(NamedTuple):
    """A vector for each concept, and the codes of the input vectors that have no concept."""

    concept_ids: list[str]
    vectors: np.ndarray  # (concepts, dimensions)
    unmapped_codes: pa.Table


def load_pair_counts(
    paths: list[Path], mapper: CodeMapper, error_policy: ErrorPolicy, counts: Counter[str]
) -> ConceptCounts:
    """Convert patient counts for pairs of codes into counts for pairs of concepts.

    Individual patients are unknown here, so the counts of one concept's codes are added.
    """
    rows, codes = _read_pair_rows(paths, mapper, error_policy)
    [mappings] = mapper.map_codes(codes)
    heads = rows["head"].to_numpy()
    tails = rows["tail"].to_numpy()
    row_counts = np.bincount(np.concatenate([heads, tails[heads != tails]]), minlength=len(codes))
    unmapped_codes = report_coverage(mapper, mappings, row_counts, counts)
    concept_ids, code_concepts = build_mapping_matrix(mappings)
    is_mapped = np.diff(code_concepts.indptr) > 0
    # A dropped row counts once, under its first unmapped code.
    dropped_codes = np.where(is_mapped[heads], tails, heads)[~(is_mapped[heads] & is_mapped[tails])]
    count_dropped_rows(mappings, np.bincount(dropped_codes, minlength=len(codes)), counts)
    counts["rows"] += len(rows)
    counts["concepts whose codes' counts are added"] = int((code_concepts.sum(axis=0) > 1).sum())

    cells = _deduplicate_counts(_list_count_cells(rows), paths, error_policy)
    total_cells = cells.filter(row=_TOTAL_INDEX)
    diagonal_cells = cells.filter(pl.col("row") == pl.col("column"), pl.col("row") != _TOTAL_INDEX)
    pair_cells = cells.filter(pl.col("row") != pl.col("column"))

    diagonal_indices = diagonal_cells["row"].to_numpy()
    code_prevalence = np.zeros(len(codes), np.int64)
    code_prevalence[diagonal_indices] = diagonal_cells["patients"].to_numpy()
    is_prevalence_missing = np.ones(len(codes), bool)
    is_prevalence_missing[diagonal_indices] = False
    prevalence = pa.array(code_concepts.T @ code_prevalence, mask=code_concepts.T @ is_prevalence_missing)

    pair_counts = pair_cells["patients"].to_numpy()
    pair_indices = (pair_cells["row"].to_numpy(), pair_cells["column"].to_numpy())
    upper_triangle = sparse.csr_array((pair_counts, pair_indices), (len(codes), len(codes)))
    diagonal = sparse.diags_array(code_prevalence, dtype=np.int64)
    code_cooccurrence = upper_triangle + upper_triangle.T + diagonal
    cooccurrence = sparse.csr_array(code_concepts.T @ code_cooccurrence @ code_concepts)

    patient_count = 0
    if len(total_cells):
        patient_count = total_cells["patients"].item()
        counts["patients"] = patient_count
    max_unlisted_pair_count = 0
    if len(pair_counts):  # Publishers omit the pairs below some count.
        max_unlisted_pair_count = max(int(pair_counts.min()) - 1, 0)
        counts["patients at most in a pair that is not listed"] = max_unlisted_pair_count
    metadata = CooccurrenceMetadata(patient_count, max_unlisted_pair_count)
    return ConceptCounts(concept_ids, prevalence, cooccurrence, unmapped_codes, metadata)


def _read_pair_rows(
    paths: list[Path], mapper: CodeMapper, error_policy: ErrorPolicy
) -> tuple[pl.DataFrame, list[Code]]:
    """Return the rows of all files, and the distinct codes that their `head` and `tail` index."""
    key_indexer = StringIndexer()
    frames = []
    for file_index, path in enumerate(paths):
        for batch in read_pair_counts(Table(path), mapper.has_omop_table, error_policy):
            # Heads and tails alternate, so that codes are indexed in the order of the file.
            interleaved_order = np.arange(2 * len(batch.line_numbers)).reshape(2, -1).T.ravel()
            keys = pa.concat_arrays([batch.head_keys, batch.tail_keys])
            key_indexer.add_strings(keys.take(interleaved_order))
            frame = pl.DataFrame({"line_number": batch.line_numbers, **batch.patient_counts})
            frames.append(frame.with_columns(file_index=file_index))
    if not frames:
        raise make_input_error(paths[0], None, "there is no row below the header. Specify another file.")
    key_indices = key_indexer.take_indices()
    codes, code_index_by_key = _merge_spellings(key_indexer.dictionary.to_pylist())
    heads, tails = code_index_by_key[key_indices].reshape(-1, 2).T
    return pl.concat(frames).with_columns(head=heads, tail=tails), codes


def _merge_spellings(code_keys: list[str]) -> tuple[list[Code], np.ndarray]:
    """Return the distinct codes, each in its first spelling, and the index of each key's code.

    250.00 and 25000 are one code, whose counts must not be added to themselves.
    """
    codes: list[Code] = []
    index_by_code: dict[Code, int] = {}
    code_indices = []
    for code in map(parse_code_key, code_keys):
        normalized_code = Code(code.system, normalize_code(code.text)) if code.system else code
        if normalized_code not in index_by_code:
            index_by_code[normalized_code] = len(codes)
            codes.append(code)
        code_indices.append(index_by_code[normalized_code])
    return codes, np.array(code_indices, np.int32)


def _list_count_cells(rows: pl.DataFrame) -> pl.DataFrame:
    """List every count in `rows` as a cell of an upper triangular matrix, with prevalence on the diagonal."""
    total_index = pl.lit(_TOTAL_INDEX, pl.Int32)
    coordinates_by_count = {
        "patients": (pl.min_horizontal(PAIR), pl.max_horizontal(PAIR)),
        "head_patients": (pl.col("head"), pl.col("head")),
        "tail_patients": (pl.col("tail"), pl.col("tail")),
        "total_patients": (total_index, total_index),
    }
    return pl.concat(
        rows.filter(pl.col(count_column) != MISSING_COUNT).select(
            "file_index", "line_number", row=row, column=column, patients=count_column
        )
        for count_column, (row, column) in coordinates_by_count.items()
    )


def _deduplicate_counts(cells: pl.DataFrame, paths: list[Path], error_policy: ErrorPolicy) -> pl.DataFrame:
    """Keep the first count of each cell, and report the rows that contradict it.

    A cell repeats if a pair is listed in both directions, or a marginal count on several rows.
    """
    is_repeat = pl.col("row").diff().eq(0) & pl.col("column").diff().eq(0)
    cells = cells.sort("row", "column", "file_index", "line_number")
    cells = cells.with_columns(is_repeat=is_repeat.fill_null(False))
    first_count = pl.when(~pl.col("is_repeat")).then("patients").forward_fill()
    conflicts = cells.filter(pl.col("patients") != first_count).select("file_index", "line_number")
    message = "an earlier row gives another count for this pair, code or total. Give one count for each."
    for file_index, line_number in conflicts.unique().sort(pl.all()).iter_rows():
        error_policy.report_error(paths[file_index], line_number, message)
    return cells.filter(~pl.col("is_repeat"))


def load_vectors(
    paths: list[Path], mapper: CodeMapper, error_policy: ErrorPolicy, counts: Counter[str]
) -> ConceptVectors:
    """Load code vectors, and give each concept the mean vector of its codes."""
    vector_by_code = _read_code_vectors(paths, error_policy)
    [mappings] = mapper.map_codes(list(vector_by_code))
    row_counts = np.ones(len(mappings), int)
    unmapped_codes = report_coverage(mapper, mappings, row_counts, counts)
    count_dropped_rows(mappings, row_counts, counts)
    counts["vectors"] = len(mappings)
    concept_ids, code_concepts = build_mapping_matrix(mappings)
    vectors = code_concepts.T @ np.array(list(vector_by_code.values()))
    vectors /= code_concepts.sum(axis=0)[:, None]
    return ConceptVectors(concept_ids, vectors, unmapped_codes)


def _read_code_vectors(paths: list[Path], error_policy: ErrorPolicy) -> dict[Code, np.ndarray]:
    vector_by_code: dict[Code, np.ndarray] = {}
    dimensions = None
    for path in paths:
        for line_number, code_key, vector in read_vectors(Table(path), error_policy):
            dimensions = dimensions or len(vector)
            if len(vector) != dimensions:
                message = (
                    f"this vector has {len(vector)} values, but those of earlier files have {dimensions}. "
                    "Specify one set of vectors under inputs.ehr."
                )
                raise make_input_error(path, line_number, message)
            code = parse_code_key(code_key)
            if code in vector_by_code:
                message = "this code already has a vector. Delete one of the two."
                error_policy.report_error(path, line_number, message)
            else:
                vector_by_code[code] = vector
    return vector_by_code
