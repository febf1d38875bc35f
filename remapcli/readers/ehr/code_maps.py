"""Readers of `inputs.code_map`: tables of codes, OMOP's CONCEPT.csv and UMLS's MRCONSO.RRF."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.ehr.codes import ICD9, ICD10, SNOMED, Code, infer_systems, normalize_code, parse_code
from remapcli.readers.ehr.records import SYSTEM_BY_CODE_COLUMN, SYSTEM_COLUMNS
from remapcli.readers.io.rrf import get_rrf_table_name, read_rrf
from remapcli.readers.tables.batches import read_batches
from remapcli.readers.tables.reader import ColumnReader, Table, has_columns

OMOP_CONCEPT_COLUMNS = {"concept_id": (), "vocabulary_id": (), "concept_code": ()}
CODE_TABLE_COLUMNS = {"code": ("icd_code", "icd9_code"), "concept_id": ("cui",)}
PREFERRED_TERM_TYPES = ("PT", "HT", "MH")


class CodeMapEntry(NamedTuple):
    """A code and a concept that it maps to."""

    code: Code
    inferred_system: str  # from the code's format, if the map specifies no system
    concept_id: str

    @property
    def system(self) -> str:
        """The code's specified system, or else its inferred one."""
        return self.code.system or self.inferred_system


class CodeMaps:
    """The files of `inputs.code_map`, grouped by format."""

    def __init__(self, paths: list[Path], error_policy: ErrorPolicy) -> None:
        self.error_policy = error_policy
        self.mrconso_paths = [path for path in paths if get_rrf_table_name(path) == "MRCONSO"]
        other_paths = [path for path in paths if path not in self.mrconso_paths]
        self.omop_paths = [path for path in other_paths if has_columns(path, OMOP_CONCEPT_COLUMNS)]
        self.table_paths = [path for path in other_paths if path not in self.omop_paths]

    def read_omop_codes(self, omop_ids: Collection[str]) -> dict[str, Code]:
        """Return the source code of each of `omop_ids` that CONCEPT.csv lists."""
        if not omop_ids:
            return {}
        requested_ids = pa.array(omop_ids, pa.string())
        codes = {}
        for path in self.omop_paths:
            reader = ColumnReader(
                Table(path),
                OMOP_CONCEPT_COLUMNS,
                may_be_blank=["concept_code"],
                error_policy=self.error_policy,
            )
            for batch in read_batches(reader):
                matches = batch.filter_rows(pc.is_in(batch.columns["concept_id"], requested_ids))
                columns = (matches.columns[name].to_pylist() for name in OMOP_CONCEPT_COLUMNS)
                for omop_id, system, text in zip(*columns, strict=True):
                    codes[omop_id] = parse_code(system, text)
        return codes

    def read_entries(self, codes: Collection[Code]) -> dict[str, list[CodeMapEntry]]:
        """Return the entries, in any system, that are spelled like one of `codes`, by normalized code."""
        normalized_codes = {normalize_code(code.text) for code in codes}
        systems = {ICD9, ICD10, SNOMED} | {code.system for code in codes}
        sources = [
            *(self._read_table(path) for path in self.table_paths),
            *(self._read_mrconso(path, systems, normalized_codes) for path in self.mrconso_paths),
        ]
        entries_by_code = defaultdict(list)
        for entry in chain.from_iterable(sources):
            entries_by_code[normalize_code(entry.code.text)].append(entry)
        return entries_by_code

    def _read_table(self, path: Path) -> Iterator[CodeMapEntry]:
        reader = ColumnReader(
            Table(path),
            CODE_TABLE_COLUMNS,
            SYSTEM_COLUMNS,
            may_be_blank=["concept_id"],
            code_columns=["code"],
            error_policy=self.error_policy,
        )
        implied_system = SYSTEM_BY_CODE_COLUMN[reader.get_header_name("code")]
        rows = [
            (parse_code(implied_system or system, text), concept_id)
            for _, (text, concept_id, system) in reader.read_rows()
        ]
        inferred_systems = infer_systems(code.text for code, _ in rows if not code.system)
        return (
            CodeMapEntry(code, inferred_systems.get(code.text, ""), concept_id)
            for code, concept_id in rows
            if concept_id
        )

    def _read_mrconso(
        self, path: Path, systems: set[str], normalized_codes: set[str]
    ) -> Iterator[CodeMapEntry]:
        """Map each code to the concept of its title. Its inclusion terms belong to narrower concepts."""
        atoms_by_code = defaultdict(set)
        for rows in read_rrf(path, ["CUI", "SAB", "TTY", "CODE"], self.error_policy):
            for cui, system, term_type, text in rows.filter(pl.col("SAB").is_in(systems)).iter_rows():
                if normalize_code(text) in normalized_codes:
                    atoms_by_code[Code(system, text)].add((term_type in PREFERRED_TERM_TYPES, cui))
        for code, atoms in atoms_by_code.items():
            preferred_cuis = [cui for is_preferred, cui in atoms if is_preferred]
            for cui in preferred_cuis or [cui for _, cui in atoms]:
                yield CodeMapEntry(code, "", cui)
