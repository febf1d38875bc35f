"""A UMLS META directory as a vocabulary."""

import re
from pathlib import Path

import polars as pl

from remapcli.core.counters import apply_filters
from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import RemapError, make_input_error
from remapcli.core.resources import read_resource_rows
from remapcli.core.settings import UmlsSettings
from remapcli.readers.io.rrf import get_rrf_table_name, read_rrf
from remapcli.readers.vocabularies.types import (
    Vocabulary,
    VocabularyReaderContext,
    build_alias_table,
    build_parent_table,
)

MRCONSO_COLUMNS = ["CUI", "LAT", "TS", "STT", "ISPREF", "SAB", "TTY", "CODE", "STR", "SUPPRESS"]
MAIN_TERM_TYPES = ["MH", "NM", "PT", "PN", "HT"]  # the TTY of the atom that a source's code identifies


def read_umls(mrconso_path: Path, context: VocabularyReaderContext) -> Vocabulary:
    """Read the concepts that pass the `[umls]` filters.

    `context.input_paths` must include the MRSTY of the same directory. MRREL and MRCUI are optional.
    """
    paths = {
        get_rrf_table_name(path): path for path in context.input_paths if path.parent == mrconso_path.parent
    }
    if "MRSTY" not in paths:
        message = "MRSTY.RRF is needed too. Set inputs.lexicon to the directory that contains both."
        raise make_input_error(mrconso_path, None, message)
    terms, source_codes = _read_atoms(mrconso_path, paths["MRSTY"], context)
    parents = build_parent_table()
    if "MRREL" in paths:
        parents = _read_parent_edges(paths["MRREL"], set(terms["concept_id"].unique()), context)
    retired_ids = build_alias_table()
    if "MRCUI" in paths:
        retired_ids = _read_retired_ids(paths["MRCUI"], context.error_policy)
    return Vocabulary(terms, parents, source_codes, retired_ids)


def build_source_filters(settings: UmlsSettings) -> dict[str, pl.Expr]:
    """Return the filters for `apply_filters` that implement `umls.suppress` and `umls.sources`."""
    return {
        "suppressed": _is_allowed("SUPPRESS", settings.suppress) | (pl.col("SUPPRESS") == ""),
        "other source": _is_allowed("SAB", settings.sources),
    }


def _is_allowed(column: str, allowed_values: tuple[str, ...]) -> pl.Expr:
    """Return whether `column` is one of `allowed_values`. An empty tuple allows every value."""
    return pl.col(column).is_in([value.upper() for value in allowed_values]) | (not allowed_values)


def _read_atoms(
    mrconso_path: Path, mrsty_path: Path, context: VocabularyReaderContext
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the term table, and the alias table of the sources' codes."""
    settings = context.umls_settings
    allowed_types = _expand_semantic_groups(settings.semantic_types)
    types_by_cui = _read_semantic_types(mrsty_path, allowed_types, context.error_policy)
    has_allowed_type = pl.col("types").is_not_null() | (not allowed_types)
    has_allowed_language = _is_allowed("LAT", settings.languages)
    term_filters = {
        "other language": has_allowed_language,
        **build_source_filters(settings),
        "other semantic type": has_allowed_type,
    }
    is_preferred = (pl.col("TS") == "P") & (pl.col("STT") == "PF") & (pl.col("ISPREF") == "Y")
    is_main_atom = pl.col("TTY").is_in(MAIN_TERM_TYPES)
    # Translations repeat the English source's codes, and MeSH puts a heading's code on narrower concepts too.
    has_usable_code = (
        has_allowed_type
        & ((pl.col("LAT") == "ENG") | has_allowed_language)
        & ~pl.col("CODE").is_in(["", "NOCODE"])
        & (is_main_atom | (pl.col("SAB") != "MSH"))
    )
    alias = pl.concat_str("SAB", "CODE", separator=":")

    term_blocks = []
    code_blocks = []
    for block in read_rrf(mrconso_path, MRCONSO_COLUMNS, context.error_policy):
        semantic_types = pl.Series(map(types_by_cui.get, block["CUI"].to_list()), dtype=pl.String)
        atoms = block.with_columns(types=semantic_types)
        terms = apply_filters(atoms, term_filters, context.counts).select(
            concept_id="CUI", text="STR", types=pl.col("types").fill_null(""), preferred=is_preferred
        )
        term_blocks.append(terms)
        codes = atoms.filter(has_usable_code).select(alias=alias, concept_id="CUI", is_main=is_main_atom)
        code_blocks.append(codes.unique())
    # A code that has a main atom identifies only the concepts of its main atoms.
    codes = pl.concat(code_blocks).filter(pl.col("is_main") == pl.col("is_main").max().over("alias"))
    return pl.concat(term_blocks), codes.drop("is_main")


def _read_semantic_types(path: Path, allowed_types: set[str], error_policy: ErrorPolicy) -> dict[str, str]:
    """Map each CUI that has one of `allowed_types`, or every CUI if that is empty, to its joined TUIs."""
    rows = pl.concat(read_rrf(path, ["CUI", "TUI"], error_policy))
    if allowed_types:
        rows = rows.filter(pl.col("TUI").is_in(allowed_types).any().over("CUI"))
    return dict(rows.group_by("CUI").agg(pl.col("TUI").str.join("|")).iter_rows())


def _read_parent_edges(path: Path, concept_ids: set[str], context: VocabularyReaderContext) -> pl.DataFrame:
    """Return the is-a edges of MRREL between `concept_ids`."""
    # PAR and CHD also encode a source's other trees, such as part_of, which RELA distinguishes.
    is_parent_edge = pl.col("REL").is_in(["PAR", "CHD"]) & pl.col("RELA").is_in(["", "isa", "inverse_isa"])
    source_filters = build_source_filters(context.umls_settings).values()
    second_is_parent = pl.col("REL") == "PAR"
    blocks = read_rrf(path, ["CUI1", "REL", "CUI2", "RELA", "SAB", "SUPPRESS"], context.error_policy)
    edges = pl.concat(
        block.filter(is_parent_edge, *source_filters).select(
            child=pl.when(second_is_parent).then("CUI1").otherwise("CUI2"),
            parent=pl.when(second_is_parent).then("CUI2").otherwise("CUI1"),
        )
        for block in blocks
    )
    return edges.filter(pl.col("child").is_in(concept_ids), pl.col("parent").is_in(concept_ids))


def _read_retired_ids(path: Path, error_policy: ErrorPolicy) -> pl.DataFrame:
    """Return the CUIs that MRCUI marks as merged (SY). Its other rows name a related concept, or none."""
    rows = pl.concat(read_rrf(path, ["CUI1", "REL", "CUI2"], error_policy))
    return rows.filter(pl.col("REL") == "SY").select(alias="CUI1", concept_id="CUI2")


def _expand_semantic_groups(names: tuple[str, ...]) -> set[str]:
    """Return the TUIs that `names` select. Each is a TUI, or the code or the title of a semantic group."""
    group_codes = []
    types_by_group = {}
    for code, title, tuis in read_resource_rows("semantic_groups.tsv"):
        group_codes.append(code)
        types_by_group[code.upper()] = tuis.split()
        types_by_group[title.upper()] = tuis.split()
    semantic_types = set()
    for name in map(str.upper, names):
        if name in types_by_group:
            semantic_types.update(types_by_group[name])
        elif re.fullmatch(r"T\d{3}", name):
            semantic_types.add(name)
        else:
            raise RemapError(
                f"umls.semantic_types: {name!r} is neither a type such as T047 "
                f"nor one of the groups {', '.join(group_codes)}."
            )
    return semantic_types
