"""Mapping the codes in patient records to concepts."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from remapcli.core.errors import make_input_error
from remapcli.linking.identifiers import resolve_concept_ids
from remapcli.readers.ehr.code_maps import CodeMapEntry, CodeMaps
from remapcli.readers.ehr.codes import (
    AMBIGUOUS_ICD,
    CODE_FORMAT_BY_SYSTEM,
    CUI_PATTERN,
    OMOP,
    SYSTEM_BY_NAME,
    Code,
    infer_systems,
    list_prefixed_ids,
    normalize_code,
)
from remapcli.readers.io.rrf import get_rrf_table_name
from remapcli.storage.context import StageContext

# The reasons why a code has no concept, as the counters and the table `unmapped` show them.
NO_CONCEPT = "code with no concept"
AMBIGUOUS_SYSTEM = "code that several systems have (add a column `system`)"
BLANK_CODE = "no code"
OMOP_ZERO = "OMOP concept 0"
UNKNOWN_OMOP_ID = "OMOP id that CONCEPT.csv lacks"
POSSIBLE_PATIENT_ID = "rare code that may be a patient id"

_OMOP_NO_MATCH_ID = "0"


class CodeMapping(NamedTuple):
    """The concepts of a code, or the reason why it has none."""

    code: Code
    concept_ids: tuple[str, ...] = ()
    is_known_code: bool = False  # A code map or the lexicon has it, so it is not a misplaced patient id.
    unmapped_reason: str = NO_CONCEPT  # applies only if `concept_ids` is empty


class CodeMapper:
    """Maps codes to concepts through `inputs.code_map` and then through the lexicon."""

    def __init__(self, context: StageContext) -> None:
        self.context = context
        self.lexicon = context.dependencies.get("lexicon")
        self.code_maps = CodeMaps(context.get_input_paths("code_map"), context.error_policy)
        self.has_code_map = bool(self.code_maps.table_paths or self.code_maps.mrconso_paths)
        self.has_omop_table = bool(self.code_maps.omop_paths)
        # Only these are safe to show: in a malformed row, the system's cell may contain a patient id.
        self.known_systems = set(SYSTEM_BY_NAME.values())

    @cached_property
    def lexicon_ids(self) -> set[str]:
        """The lexicon's concept ids, or an empty set if the project has no lexicon."""
        if not self.lexicon:
            return set()
        return set(self.lexicon.read("concepts", ["concept_id"])["concept_id"].to_pylist())

    def map_codes(self, *groups: Sequence[Code]) -> list[list[CodeMapping]]:
        """Map each group of codes. The maps are read once, and systems are inferred within each group."""
        translated_groups = self._translate_omop_ids(groups)
        entries_by_code = self.code_maps.read_entries([code for group in translated_groups for code in group])
        for entries in entries_by_code.values():
            self.known_systems.update(entry.code.system for entry in entries)
        results = []
        for group in translated_groups:
            inferred_systems = infer_systems(code.text for code in group if not code.system)
            mappings = [
                _match_entries(
                    code,
                    inferred_systems.get(code.text, ""),
                    entries_by_code.get(normalize_code(code.text), []),
                )
                for code in group
            ]
            results.append(self._resolve_in_lexicon(mappings))
        return results

    def check_coverage(self, mappings: list[CodeMapping], row_counts: Sequence[int]) -> None:
        """Raise an input error that names the missing code map if too few rows have a concept."""
        unmapped_row_count = sum(
            row_count
            for mapping, row_count in zip(mappings, row_counts, strict=True)
            if not mapping.concept_ids
        )
        is_mostly_unmapped = 2 * unmapped_row_count > sum(row_counts)
        has_unknown_omop_ids = any(mapping.unmapped_reason == UNKNOWN_OMOP_ID for mapping in mappings)
        if is_mostly_unmapped and has_unknown_omop_ids and not self.has_omop_table:
            message = "inputs.ehr contains OMOP ids. Add OMOP's CONCEPT.csv to inputs.code_map."
        elif is_mostly_unmapped and self._needs_mrconso:
            message = (
                "the lexicon's ids are CUIs, but inputs.ehr contains codes. "
                "Add the lexicon's META directory to `code_map` under [inputs]."
            )
        elif any(mapping.concept_ids for mapping in mappings):
            return
        elif self.has_code_map:
            message = (
                "no code in inputs.ehr maps to a concept. Check that inputs.code_map uses the same "
                "coding system, and specify the system in a column `system`."
            )
        else:
            message = (
                "no code in inputs.ehr maps to a concept. "
                "Set `code_map` under [inputs] to a table of codes and concepts, or to MRCONSO.RRF."
            )
        raise make_input_error(self.context.config_path, None, message)

    @cached_property
    def _needs_mrconso(self) -> bool:
        """Whether the lexicon is UMLS and no code map leads from codes to its CUIs."""
        lexicon_paths = self.context.get_input_paths("lexicon") if self.lexicon else []
        return not self.has_code_map and any(get_rrf_table_name(path) == "MRCONSO" for path in lexicon_paths)

    def _translate_omop_ids(self, groups: Sequence[Sequence[Code]]) -> list[list[Code]]:
        """Replace each OMOP id that CONCEPT.csv lists with its source code."""
        omop_ids = {code.text for group in groups for code in group if code.system == OMOP}
        source_codes = self.code_maps.read_omop_codes(omop_ids)
        source_codes.pop(_OMOP_NO_MATCH_ID, None)
        self.known_systems.update(code.system for code in source_codes.values())
        return [
            [source_codes.get(code.text, code) if code.system == OMOP else code for code in group]
            for group in groups
        ]

    def _resolve_in_lexicon(self, mappings: list[CodeMapping]) -> list[CodeMapping]:
        """Replace mapped ids with the lexicon's ids, and try each unmapped code as an id itself."""
        id_lists = [mapping.concept_ids or self._list_candidate_ids(mapping.code) for mapping in mappings]
        resolved_ids = {}
        if self.lexicon:
            resolved_ids = resolve_concept_ids(
                self.lexicon, {identifier for identifiers in id_lists for identifier in identifiers}
            )
        return [
            self._resolve_mapping(mapping, identifiers, resolved_ids)
            for mapping, identifiers in zip(mappings, id_lists, strict=True)
        ]

    def _resolve_mapping(
        self, mapping: CodeMapping, identifiers: Sequence[str], resolved_ids: dict[str, str]
    ) -> CodeMapping:
        if mapping.concept_ids:
            concept_ids = {resolved_ids.get(identifier, identifier) for identifier in identifiers}
            return mapping._replace(concept_ids=tuple(sorted(concept_ids)))
        for identifier in identifiers:
            if identifier in resolved_ids:
                return CodeMapping(mapping.code, (resolved_ids[identifier],), is_known_code=True)
        if identifiers and self._can_be_concept_id(mapping.code):
            concept_id = identifiers[0]
            is_known_code = not self.lexicon and bool(CUI_PATTERN.fullmatch(concept_id))
            return CodeMapping(mapping.code, (concept_id,), is_known_code)
        return mapping

    def _list_candidate_ids(self, code: Code) -> list[str]:
        """List the concept ids that an unmapped code may be a spelling of."""
        if not code.text or code.system == OMOP:
            return []
        if code.system:
            return list_prefixed_ids(code)
        return [code.text] if not self.has_code_map or _has_id_format(code.text) else []

    def _can_be_concept_id(self, code: Code) -> bool:
        """Return whether a code that neither the maps nor the lexicon have may become a concept itself."""
        if code.system:
            return not (self.has_code_map or self.lexicon) and code.system in self.known_systems
        return _has_id_format(code.text) or not self._needs_mrconso


def _has_id_format(text: str) -> bool:
    return ":" in text or bool(CUI_PATTERN.fullmatch(text))


def _match_entries(code: Code, inferred_system: str, entries: list[CodeMapEntry]) -> CodeMapping:
    """Map `code` through those of `entries`, which share its spelling, that have a compatible system."""
    if not code.text:
        return CodeMapping(code, unmapped_reason=BLANK_CODE)
    if code == Code(OMOP, _OMOP_NO_MATCH_ID):
        return CodeMapping(code, unmapped_reason=OMOP_ZERO)
    system = code.system or inferred_system
    matches = [entry for entry in entries if _is_compatible(code, system, entry)]
    if len({entry.code.system for entry in matches} - {""}) > 1:
        return CodeMapping(code, unmapped_reason=AMBIGUOUS_SYSTEM)
    if matches:
        return CodeMapping(code, tuple(entry.concept_id for entry in matches), is_known_code=True)
    if code.system == OMOP:
        return CodeMapping(code, unmapped_reason=UNKNOWN_OMOP_ID)
    if any(AMBIGUOUS_ICD in (system, entry.system) for entry in entries):
        return CodeMapping(code, unmapped_reason=AMBIGUOUS_SYSTEM)
    return CodeMapping(code)


def _is_compatible(code: Code, system: str, entry: CodeMapEntry) -> bool:
    """Return whether `code`, whose specified or inferred system is `system`, may be the code of `entry`.

    Two specified systems must be equal. If either is inferred, the code formats must not differ.
    """
    if (code.system and entry.code.system) or OMOP in (system, entry.system):
        return system == entry.system
    if system == AMBIGUOUS_ICD and entry.code.system:
        return True  # The code maps if only one system has it.
    if system not in CODE_FORMAT_BY_SYSTEM or entry.system not in CODE_FORMAT_BY_SYSTEM:
        return True
    return CODE_FORMAT_BY_SYSTEM[system] == CODE_FORMAT_BY_SYSTEM[entry.system]
