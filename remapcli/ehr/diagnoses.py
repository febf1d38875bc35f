"""Aggregating diagnoses into counts of distinct patients. No patient id leaves this module."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.core.logging import logger, track_progress
from remapcli.ehr.code_mapping import POSSIBLE_PATIENT_ID, CodeMapper, CodeMapping
from remapcli.ehr.counts import MIN_CELL_COUNT, ConceptCounts, build_mapping_matrix
from remapcli.ehr.coverage import count_dropped_rows, report_coverage
from remapcli.ehr.metadata import CooccurrenceMetadata
from remapcli.ehr.string_index import StringIndexer
from remapcli.readers.ehr.codes import Code, parse_code, parse_code_key
from remapcli.readers.ehr.records import read_diagnoses
from remapcli.readers.tables.reader import Table

SWAP_CHECK_SAMPLE_SIZE = 1000  # rows of each file


class _DiagnosisRows(NamedTuple):
    """The dictionary-encoded rows of all diagnoses files."""

    patient_ids: pa.Array  # distinct
    codes: list[Code]  # distinct
    patient_indices: np.ndarray  # (rows,)
    code_indices: np.ndarray  # (rows,)
    file_slices: dict[Path, slice]  # the rows of each file that has any


def count_diagnoses(
    paths: list[Path], mapper: CodeMapper, error_policy: ErrorPolicy, counts: Counter[str]
) -> ConceptCounts:
    """Count the distinct patients who have each concept and each pair of concepts."""
    rows = _read_rows(paths, mapper, error_policy)
    counts["rows"] += len(rows.code_indices)
    mappings, is_in_trusted_file = _map_and_check_files(rows, mapper)
    row_counts = np.zeros(len(rows.codes), np.int64)
    np.add.at(row_counts, rows.code_indices, 1)  # bincount would first copy the indices to 64 bits.
    patient_ids = rows.patient_ids
    codes = rows.codes
    patient_codes = sparse.csr_array(
        (np.ones(len(rows.code_indices), bool), (rows.patient_indices, rows.code_indices)),
        (len(patient_ids), len(codes)),
    )
    del rows  # Each `del` lowers the peak memory.

    is_known_code = np.array([mapping.is_known_code for mapping in mappings], bool)
    is_genuine = _find_genuine_codes(patient_codes, patient_ids, codes, is_known_code)
    is_publishable = is_known_code | (is_in_trusted_file & is_genuine)
    for index in np.flatnonzero(~is_publishable):
        if mappings[index].concept_ids:
            mappings[index] = CodeMapping(mappings[index].code, unmapped_reason=POSSIBLE_PATIENT_ID)
    unmapped_codes = report_coverage(mapper, mappings, row_counts, counts, is_publishable)
    count_dropped_rows(mappings, row_counts, counts)

    concept_ids, code_concepts = build_mapping_matrix(mappings)
    patient_concepts = sparse.csr_array(patient_codes @ code_concepts).astype(np.int32)
    del patient_codes
    patient_count = int(np.count_nonzero(np.diff(patient_concepts.indptr)))
    counts["patients in the records"] = len(patient_ids)
    counts["patients"] = patient_count
    cooccurrence = sparse.csr_array(patient_concepts.T @ patient_concepts)
    prevalence = pa.array(cooccurrence.diagonal())
    metadata = CooccurrenceMetadata(patient_count=patient_count, max_unlisted_pair_count=0)
    return ConceptCounts(concept_ids, prevalence, cooccurrence, unmapped_codes, metadata)


def _read_rows(paths: list[Path], mapper: CodeMapper, error_policy: ErrorPolicy) -> _DiagnosisRows:
    patient_indexer = StringIndexer()
    code_indexer = StringIndexer()
    file_slices = {}
    row_count = 0
    for path in paths:
        start = row_count
        with track_progress(None, path.name, unit=" rows", unit_scale=True) as progress_bar:
            for batch in read_diagnoses(Table(path), mapper.has_omop_table, error_policy):
                patient_indexer.add_strings(batch.patient_ids)
                code_indexer.add_strings(batch.code_keys)
                row_count += len(batch.code_keys)
                progress_bar.update(len(batch.code_keys))
        if row_count > start:
            file_slices[path] = slice(start, row_count)
    patient_indices = patient_indexer.take_indices()
    code_indices = code_indexer.take_indices()
    codes = [parse_code_key(key) for key in code_indexer.dictionary.to_pylist()]
    return _DiagnosisRows(patient_indexer.dictionary, codes, patient_indices, code_indices, file_slices)


def _map_and_check_files(rows: _DiagnosisRows, mapper: CodeMapper) -> tuple[list[CodeMapping], np.ndarray]:
    """Map the codes, and reject any file whose patient and code columns are swapped.

    Returns:
        The mapping of each code, and whether the code occurs in a trusted file. A file is trusted if it
        has a known code, or if no file has one.
    """
    samples = [
        np.linspace(file_slice.start, file_slice.stop - 1, SWAP_CHECK_SAMPLE_SIZE, dtype=int)
        for file_slice in rows.file_slices.values()
    ]
    # Sampled patient ids are looked up as if they were codes, to detect swapped columns.
    patient_groups = [_parse_patient_ids_as_codes(rows, sample) for sample in samples]
    mappings, *patient_mapping_groups = mapper.map_codes(rows.codes, *patient_groups)
    is_known_code = np.array([mapping.is_known_code for mapping in mappings], bool)
    is_in_trusted_file = np.zeros(len(mappings), bool)
    for (path, file_slice), sample, patient_mappings in zip(
        rows.file_slices.items(), samples, patient_mapping_groups, strict=True
    ):
        _check_column_order(path, patient_mappings, [mappings[index] for index in rows.code_indices[sample]])
        code_indices = rows.code_indices[file_slice]
        if is_known_code[code_indices].any() or not is_known_code.any():
            is_in_trusted_file[code_indices] = True
        else:
            logger.warning("%s: none of its codes is known. Check its columns and its coding system.", path)
    return mappings, is_in_trusted_file


def _parse_patient_ids_as_codes(rows: _DiagnosisRows, row_indices: np.ndarray) -> list[Code]:
    """Parse the patient id of each row as a code in that row's system."""
    patient_ids = rows.patient_ids.take(rows.patient_indices[row_indices]).to_pylist()
    return [
        parse_code(rows.codes[code_index].system, patient_id)
        for code_index, patient_id in zip(rows.code_indices[row_indices], patient_ids, strict=True)
    ]


def _check_column_order(
    path: Path, patient_mappings: list[CodeMapping], code_mappings: list[CodeMapping]
) -> None:
    """Raise an input error if the sampled patient ids match known codes far more often than the codes do.

    Numeric patient ids match some codes by chance, so a few matches prove nothing.
    """
    patient_matches = [mapping.code for mapping in patient_mappings if mapping.is_known_code]
    code_matches = [mapping.code for mapping in code_mappings if mapping.is_known_code]
    matches_more_rows = len(patient_matches) > max(2 * len(code_matches), len(code_mappings) / 5)
    if matches_more_rows and len(set(patient_matches)) > len(set(code_matches)):
        raise make_input_error(
            path, None, "the patient column contains codes, so two columns seem swapped. Correct the header."
        )


def _find_genuine_codes(
    patient_codes: sparse.csr_array, patient_ids: pa.Array, codes: list[Code], is_known_code: np.ndarray
) -> np.ndarray:
    """Return a mask of `codes` that excludes the patient ids that malformed rows put in the code column.

    In a swapped row the patient id is a code, or at least has no known diagnosis. A code that is also
    a patient id is accepted only if at least `MIN_CELL_COUNT` patients have it.
    """
    code_texts = pa.array([code.text for code in codes], patient_ids.type)
    is_real_patient = ~np.asarray(pc.is_in(patient_ids, code_texts))
    is_credible_patient = is_real_patient
    if is_known_code.any():
        is_credible_patient = is_real_patient & (patient_codes @ is_known_code)
    is_patient_id = np.asarray(pc.is_in(code_texts, patient_ids.filter(~is_real_patient)))
    is_common = patient_codes.T @ is_real_patient.astype(np.int32) >= MIN_CELL_COUNT
    has_credible_patient = patient_codes.T @ is_credible_patient
    return is_common | (has_credible_patient & ~is_patient_id)
