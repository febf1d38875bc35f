"""Format detection for `inputs.ehr`, and the readers of diagnoses and of pair counts."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.readers.ehr.codes import ICD9, OMOP, build_code_keys
from remapcli.readers.ehr.vectors import VECTOR_COLUMNS, detect_word2vec_header
from remapcli.readers.tables.batches import Batch, drop_invalid_rows, read_batches
from remapcli.readers.tables.reader import ColumnReader, Columns, Table

type RecordFormat = Literal["diagnoses", "pair counts", "vectors"]

MISSING_COUNT = -1
# The names of a code column in order of preference, each with the system that it implies.
SYSTEM_BY_CODE_COLUMN = {
    "code": "",
    "condition_concept_id": OMOP,
    "icd9_code": ICD9,
    "icd_code": "",
    "concept_id": "",
    "cui": "",
}
SYSTEM_COLUMNS = {"system": ("code_system", "vocabulary", "vocabulary_id", "sab", "icd_version")}
DIAGNOSIS_COLUMNS = {
    "patient_id": ("patient", "person_id", "subject_id"),
    "code": tuple(SYSTEM_BY_CODE_COLUMN),
}
_PAIR_PREFIXES = ("concept_id_", "concept_id", "concept_", "concept", "code_", "code", "cui_", "cui")
PAIR_COUNT_COLUMNS = {
    "head": tuple(f"{prefix}1" for prefix in _PAIR_PREFIXES),
    "tail": tuple(f"{prefix}2" for prefix in _PAIR_PREFIXES),
    "patients": ("count", "concept_count", "patient_count", "n_patients", "n"),
}
MARGINAL_COUNT_COLUMNS = {
    "head_patients": ("head_count", "count_1", "count1"),
    "tail_patients": ("tail_count", "count_2", "count2"),
    "total_patients": ("total",),
}
_COLUMNS_BY_FORMAT: dict[RecordFormat, Columns] = {
    "diagnoses": DIAGNOSIS_COLUMNS,
    "pair counts": PAIR_COUNT_COLUMNS,
    "vectors": VECTOR_COLUMNS,
}
_OPTIONAL_COUNT_PATTERN = r"^(\d{1,12}(\.0)?)?$"


class DiagnosisBatch(NamedTuple):
    """Rows of a diagnoses file."""

    patient_ids: pa.Array
    code_keys: pa.Array


class PairCountBatch(NamedTuple):
    """Rows of a pair counts file."""

    line_numbers: np.ndarray
    head_keys: pa.Array
    tail_keys: pa.Array
    patient_counts: dict[str, np.ndarray]  # by column; MISSING_COUNT where the file has no value


def detect_record_format(table: Table) -> RecordFormat:
    """Detect what a file of `inputs.ehr` contains from its header."""
    if detect_word2vec_header(table):
        return "vectors"
    for record_format, columns in _COLUMNS_BY_FORMAT.items():
        if table.find_header(columns):
            return record_format
    raise make_input_error(
        table.path,
        1,
        "no header names the columns of diagnoses (patient_id and code, or those of OMOP's "
        "condition_occurrence or MIMIC's diagnoses_icd), of pair counts (head, tail, patients) "
        "or of vectors (concept_id, V1, V2 and so on). Add a header, or specify another file.",
    )


def read_diagnoses(table: Table, has_omop_table: bool, error_policy: ErrorPolicy) -> Iterator[DiagnosisBatch]:
    """Yield batches of diagnoses. A code may be blank."""
    reader = ColumnReader(
        table,
        DIAGNOSIS_COLUMNS,
        SYSTEM_COLUMNS,
        may_be_blank=["code"],
        code_columns=["code"],
        error_policy=error_policy,
    )
    implied_system = _configure_code_column(reader, "code", has_omop_table)
    for batch in read_batches(reader):
        batch, systems = _read_systems(reader, batch, implied_system)
        yield DiagnosisBatch(batch.columns["patient_id"], build_code_keys(systems, batch.columns["code"]))


def read_pair_counts(
    table: Table, has_omop_table: bool, error_policy: ErrorPolicy
) -> Iterator[PairCountBatch]:
    """Yield batches of patient counts for pairs of codes."""
    optional_columns = {**MARGINAL_COUNT_COLUMNS, **SYSTEM_COLUMNS}
    reader = ColumnReader(
        table, PAIR_COUNT_COLUMNS, optional_columns, code_columns=["head", "tail"], error_policy=error_policy
    )
    implied_system = _configure_code_column(reader, "head", has_omop_table)
    count_columns = ["patients", *MARGINAL_COUNT_COLUMNS]
    for batch in read_batches(reader):
        batch = _validate_counts(reader, batch, count_columns)
        batch, systems = _read_systems(reader, batch, implied_system)
        yield PairCountBatch(
            batch.line_numbers,
            build_code_keys(systems, batch.columns["head"]),
            build_code_keys(systems, batch.columns["tail"]),
            {column: _parse_counts(batch.columns[column]) for column in count_columns},
        )


def _configure_code_column(reader: ColumnReader, column: str, has_omop_table: bool) -> str:
    """Return the system that the header of `column` implies, and let `reader` accept numeric OMOP ids.

    If the code maps include CONCEPT.csv (`has_omop_table`), a column named concept_id contains OMOP ids.
    """
    header_name = reader.get_header_name(column)
    if has_omop_table and header_name.startswith("concept_id"):
        system = OMOP
    else:
        system = SYSTEM_BY_CODE_COLUMN.get(header_name, "")
    if system == OMOP:
        reader.code_columns = ()  # OMOP ids have no leading zeros to lose.
    return system


def _read_systems(reader: ColumnReader, batch: Batch, implied_system: str) -> tuple[Batch, pa.Array | str]:
    """Return the rows whose system is valid, and their systems: one for each row, or one for all."""
    header_name = reader.get_header_name("system")
    if implied_system or not header_name:
        return batch, implied_system
    if header_name == "icd_version":
        is_valid = pc.is_in(batch.columns["system"], pa.array(["9", "10", "9.0", "10.0"]))
        message = "icd_version is neither 9 nor 10. Correct it, or delete the row."
        batch = drop_invalid_rows(reader, batch, is_valid, message)
    return batch, batch.columns["system"]


def _validate_counts(reader: ColumnReader, batch: Batch, columns: Sequence[str]) -> Batch:
    """Report the rows in which one of `columns` is neither blank nor an integer, and return the others."""
    for column in columns:
        is_valid = pc.match_substring_regex(batch.columns[column], _OPTIONAL_COUNT_PATTERN)
        message = f"{column} is not a whole number. Write it in digits only, or delete the row."
        batch = drop_invalid_rows(reader, batch, is_valid, message)
    return batch


def _parse_counts(cells: pa.Array) -> np.ndarray:
    cells = pc.if_else(pc.equal(cells, ""), str(MISSING_COUNT), cells)
    return cells.cast(pa.float64()).to_numpy().astype(np.int64)  # Arrow cannot cast "5.0" to an integer.
