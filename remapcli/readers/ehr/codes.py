"""Diagnosis codes, and the coding systems that they belong to."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

# Systems are identified by their UMLS source abbreviations.
ICD9 = "ICD9CM"
ICD10 = "ICD10CM"
WHO_ICD10 = "ICD10"
SNOMED = "SNOMEDCT_US"
OMOP = "OMOP"
AMBIGUOUS_ICD = "ICD"  # inferred for a code such as V451, which is valid in both versions

# Aliases are upper case and have no punctuation, which is how `normalize_system` looks them up.
_SYSTEM_ALIASES = {
    ICD9: ("9", "ICD9", "HTTPHL7ORGFHIRSIDICD9CM"),
    ICD10: ("10", "HTTPHL7ORGFHIRSIDICD10CM"),
    WHO_ICD10: ("HTTPHL7ORGFHIRSIDICD10",),
    SNOMED: ("SNOMED", "SNOMEDCT", "SNOMEDCTUS", "SCTID", "HTTPSNOMEDINFOSCT"),
    OMOP: (),
}
SYSTEM_BY_NAME = {name: system for system, aliases in _SYSTEM_ALIASES.items() for name in (system, *aliases)}
# The systems whose codes have a recognisable format, each mapped to the system that defines that format.
CODE_FORMAT_BY_SYSTEM = {
    ICD9: ICD9,
    ICD10: ICD10,
    WHO_ICD10: ICD10,
    SNOMED: SNOMED,
    AMBIGUOUS_ICD: AMBIGUOUS_ICD,
}
CUI_PATTERN = re.compile(r"C\d{7}")
_CODE_PATTERNS = {
    ICD9: re.compile(r"(\d{3}|V\d\d)(\.?\d\d?)?|E(0[0-3]|[89]\d)\d(\.?\d)?"),
    ICD10: re.compile(r"[A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,4})?"),
    SNOMED: re.compile(r"[1-9]\d{5,17}"),
}
_SHORT_CATEGORY_PATTERN = re.compile(r"\d\d?\.\d+")
_KEY_SEPARATOR = "\0"  # No cell of a text file contains it.


class Code(NamedTuple):
    """A code as an input file spells it."""

    system: str  # empty if the file does not specify it
    text: str


def normalize_system(name: str) -> str:
    """Return the UMLS abbreviation of a known system, and any other `name` in upper case."""
    alias = re.sub(r"[\W_]", "", name.removesuffix(".0")).upper()
    return SYSTEM_BY_NAME.get(alias, name.upper())


def parse_code(system: str, text: str) -> Code:
    """Parse a cell. A known system's prefix in `text` overrides `system`, and a CUI has no system."""
    prefix, colon, remainder = text.partition(":")
    if colon and not prefix.isdigit() and normalize_system(prefix) in SYSTEM_BY_NAME:
        return Code(normalize_system(prefix), remainder.strip())
    return Code("" if CUI_PATTERN.fullmatch(text) else normalize_system(system), text)


def build_code_keys(systems: pa.Array | str, codes: pa.Array) -> pa.Array:
    """Join each code to its system in one string, so that Arrow can dictionary-encode the two together."""
    return pc.binary_join_element_wise(systems, codes, _KEY_SEPARATOR)


def parse_code_key(key: str) -> Code:
    """Parse a string from `build_code_keys`."""
    system, _, text = key.partition(_KEY_SEPARATOR)
    if system == OMOP and text and not text.isdigit():
        system = ""
    return parse_code(system, text)


def normalize_code(text: str) -> str:
    """Return `text` in upper case without the dot, which is optional in ICD. Leading zeros are significant.

    38.9 is a procedure, or 038.9 after a spreadsheet stripped its zero. It keeps its dot, to differ from 389.
    """
    return text if _SHORT_CATEGORY_PATTERN.fullmatch(text) else text.replace(".", "").upper()


def list_prefixed_ids(code: Code) -> list[str]:
    """List the ids that a vocabulary may use for `code`, with the conventional spelling first."""
    code_format = CODE_FORMAT_BY_SYSTEM.get(code.system)
    if code_format is None:
        return [f"{code.system}:{code.text}"]
    normalized = normalize_code(code.text)
    spellings = [normalized]
    category_length = 4 if code.system == ICD9 and normalized.startswith("E") else 3
    if code_format in (ICD9, ICD10) and len(normalized) > category_length and "." not in normalized:
        spellings.insert(0, f"{normalized[:category_length]}.{normalized[category_length:]}")
    return [f"{code.system}:{spelling}" for spelling in spellings]


def infer_systems(texts: Iterable[str]) -> dict[str, str]:
    """Infer each code's system from its format, omitting the codes that match no format.

    A code that matches both versions of ICD takes the version of the other codes, if they agree on one.
    """
    matching_systems = {
        text: [system for system, pattern in _CODE_PATTERNS.items() if pattern.fullmatch(text.upper())]
        for text in set(texts)
        if not CUI_PATTERN.fullmatch(text)
    }
    icd_versions = {systems[0] for systems in matching_systems.values() if len(systems) == 1} - {SNOMED}
    default_version = icd_versions.pop() if len(icd_versions) == 1 else AMBIGUOUS_ICD
    return {
        text: systems[0] if len(systems) == 1 else default_version
        for text, systems in matching_systems.items()
        if systems
    }
