"""OBO 1.2 and 1.4, parsed here because fastobo rejects published releases of the Disease Ontology."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.text import read_lines
from remapcli.readers.vocabularies.types import ConceptRecord, Vocabulary, VocabularyReaderContext

SEMANTIC_TYPES_BY_PREFIX = {"DOID": ("Disease",), "MONDO": ("Disease",), "CHEBI": ("Chemical",)}
SINGLE_TOKEN_TAGS = frozenset({"id", "alt_id", "xref", "is_a", "replaced_by", "is_obsolete"})
SYNONYM_TAGS = frozenset({"synonym", "exact_synonym", "broad_synonym", "narrow_synonym", "related_synonym"})
WITHDRAWN_SYNONYM_TYPES = frozenset({"obsolete_synonym", "EXCLUDE"})  # used by HPO and Mondo

_ESCAPES = {"n": " ", "t": " ", "W": " "}
_STANZA_HEADER = re.compile(r"\[(\w+)\]")
_TOKEN = re.compile(r"(?:\\.|[^\s\\!{])*")
# Trailing modifiers and comments. Braces without an equals sign are part of a chemical's name.
_TRAILER = re.compile(r"\s(?:\{[\w:]+=.*\}\s*)?(?:!.*)?$")
_SYNONYM = re.compile(r'"(?P<text>(?:\\.|[^"\\])*)"(?P<qualifiers>[^\[!{]*)')
# Mondo annotates each cross-reference with whether it is an equivalence.
_NON_EQUIVALENT_XREF = re.compile(r'^(?!.*MONDO:equivalent).*source="MONDO:[a-z]')

type Stanza = defaultdict[str, list[str]]  # values by tag; synonyms are under "exact" and "inexact"


def read_obo(path: Path, context: VocabularyReaderContext) -> Vocabulary:
    """Read the terms of an ontology with their exact synonyms. Obsolete ids map to their replacements."""
    records = []
    replacements: defaultdict[str, list[str]] = defaultdict(list)
    for concept_id, stanza in _read_terms(path, context.error_policy).items():
        for alternative_id in stanza["alt_id"]:
            replacements[alternative_id].append(concept_id)
        if "true" in stanza["is_obsolete"]:
            context.counts["dropped: obsolete concept"] += 1
            replacements[concept_id] += stanza["replaced_by"]
            continue
        context.counts["dropped: inexact synonym"] += len(stanza["inexact"])
        name, *other_names = stanza["name"] or [""]
        prefix, _, _ = concept_id.partition(":")
        records.append(
            ConceptRecord(
                concept_id=concept_id,
                name=name,
                synonyms=other_names + stanza["exact"],
                semantic_types=SEMANTIC_TYPES_BY_PREFIX.get(prefix, ()),
                parents=stanza["is_a"],
                xrefs=stanza["xref"],
            )
        )
    active_ids = {record.concept_id for record in records}
    retired_ids = (
        (old_id, new_id)
        for old_id in replacements
        for new_id in _resolve_replacements(old_id, replacements, active_ids)
    )
    return Vocabulary.from_records(records, retired_ids)


def _resolve_replacements(old_id: str, replacements: dict[str, list[str]], active_ids: set[str]) -> list[str]:
    """Follow the replacements of `old_id` transitively, to the ids that are active or defined elsewhere."""
    queue = [old_id]
    for concept_id in queue:  # Breadth-first search: the list grows during the iteration.
        if concept_id not in active_ids:
            queue += [new_id for new_id in replacements.get(concept_id, ()) if new_id not in queue]
    return [new_id for new_id in queue[1:] if new_id in active_ids or new_id not in replacements]


def _read_terms(path: Path, error_policy: ErrorPolicy) -> dict[str, Stanza]:
    """Return the [Term] stanzas by id, merging those with the same id."""
    terms: defaultdict[str, Stanza] = defaultdict(lambda: defaultdict(list))
    for line_number, stanza in _read_term_stanzas(path, error_policy):
        if len(stanza["id"]) != 1:
            message = f"this [Term] has {len(stanza['id'])} ids. Give it exactly one `id:` line."
            error_policy.report_error(path, line_number, message)
            continue
        [concept_id] = stanza["id"]
        for tag, values in stanza.items():
            terms[concept_id][tag] += values
    return terms


def _read_term_stanzas(path: Path, error_policy: ErrorPolicy) -> list[tuple[int, Stanza]]:
    """Return each [Term] stanza with the number of its first line."""
    stanzas = []
    current_term: Stanza | None = None
    for line_number, text in _read_logical_lines(path):
        if header := _STANZA_HEADER.match(text):
            current_term = defaultdict(list) if header[1] == "Term" else None
            if current_term is not None:
                stanzas.append((line_number, current_term))
            continue
        tag, separator, value = map(str.strip, text.partition(":"))
        if not separator:
            message = "expected `tag: value` or a stanza header. Correct the line, or delete it."
            error_policy.report_error(path, line_number, message)
        elif current_term is not None and not _add_tag(current_term, tag, value):
            message = "the synonym is not between double quotes. Add the missing quote."
            error_policy.report_error(path, line_number, message)
    return stanzas


def _add_tag(stanza: Stanza, tag: str, value: str) -> bool:
    """Parse `value` into `stanza` if `tag` is relevant. Return False for a malformed synonym."""
    if tag == "name":
        stanza[tag].append(_unescape_text(_TRAILER.sub("", value)))
    elif tag in SYNONYM_TAGS:
        match = _SYNONYM.match(value)
        if not match:
            return False
        qualifiers = match["qualifiers"].split()
        has_exact_scope = tag == "exact_synonym" or qualifiers[:1] == ["EXACT"]
        is_exact = has_exact_scope and WITHDRAWN_SYNONYM_TYPES.isdisjoint(qualifiers)
        stanza["exact" if is_exact else "inexact"].append(_unescape_text(match["text"]))
    elif tag in SINGLE_TOKEN_TAGS and not (tag == "xref" and _NON_EQUIVALENT_XREF.match(value)):
        first_token = _unescape_text(_TOKEN.findall(value)[0])
        if first_token:
            stanza[tag].append(first_token)
    return True


def _read_logical_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that are neither blank nor comments, joining those that a backslash continues."""
    numbered_lines = enumerate(map(str.strip, read_lines(path)), 1)
    for line_number, text in numbered_lines:
        if not text or text.startswith("!"):
            continue
        while _ends_with_unescaped_backslash(text):
            _, continuation = next(numbered_lines, (0, ""))
            text = f"{text[:-1].rstrip()} {continuation}"
        yield line_number, text


def _ends_with_unescaped_backslash(text: str) -> bool:
    backslash_count = len(text) - len(text.rstrip("\\"))
    return backslash_count % 2 == 1


def _unescape_text(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text).strip()
