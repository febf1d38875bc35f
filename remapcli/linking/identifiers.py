"""Resolution of the ids and names in a user's files to the lexicon's concept ids."""

from collections.abc import Collection, Iterable

import polars as pl

from remapcli.linking.name_lookup import resolve_names
from remapcli.storage.artifacts import Artifact

# Rewrites of an id's prefix, from the spelling of a particular source to the canonical spelling.
_PREFIX_REWRITES = {
    r"^(?:DO:(DOID:)|HPO:(HP:)|GO:(GO:)|HGNC:(HGNC:))": "${1}${2}${3}${4}",
    r"^MSH:": "MESH:",
    r"^(?:UMLS_CUI|CUI):": "UMLS:",
    r"^SNOMED(?:_?CT)?(?:_US)?[_\d]*:|^SCTID:": "SNOMEDCT:",
    r"^NCI:": "NCIT:",
    r"^MIM:": "OMIM:",
    r"^MDR:": "MEDDRA:",
    r"^(?:ORDO|ORPHA):": "ORPHANET:",
    r"^(C\d{7})$": "UMLS:${1}",
    r"^([CD]\d{6}(?:\d{3})?)$": "MESH:${1}",
}


def normalize_ids(ids: pl.Series) -> pl.Series:
    """Return each id with its canonical prefix, which is added to a bare UMLS or MeSH id."""
    prefixes = ids.str.extract(r"^([\w-]+:)").fill_null("")
    normalized = prefixes.str.to_uppercase() + ids.str.replace(r"^[\w-]+:", "")
    for pattern, replacement in _PREFIX_REWRITES.items():
        normalized = normalized.str.replace(pattern, replacement)
    return normalized


def match_ids(input_ids: Iterable[str], known_ids: Collection[str]) -> dict[str, str]:
    """Map each input id to the first of `known_ids` with the same normal form. Other ids are omitted."""
    return _look_up_ids(input_ids, _build_alias_table(pl.Series(list(known_ids), dtype=pl.String)))


def resolve_concept_ids(
    lexicon: Artifact, input_ids: Iterable[str], *, include_names: bool = False
) -> dict[str, str]:
    """Map each input id to its concept id in `lexicon`. Unknown ids are omitted.

    Args:
        include_names: Whether to look up an unknown id as a concept's name or term.
    """
    distinct_ids = set(input_ids)
    concept_ids = pl.Series(lexicon.read("concepts", ["concept_id"])["concept_id"])
    aliases = [pl.read_parquet(path) for path in lexicon.get_table_paths("aliases")]
    resolved = _look_up_ids(distinct_ids, pl.concat([_build_alias_table(concept_ids), *aliases]))
    unresolved = distinct_ids - resolved.keys()
    if include_names and unresolved:
        resolved |= _look_up_concept_names(unresolved, lexicon)
        resolved |= resolve_names(unresolved, lexicon.read("terms"))
    return resolved


def _look_up_concept_names(names: set[str], lexicon: Artifact) -> dict[str, str]:
    """Match unambiguous names, ignoring case. This also finds general concepts, which have no terms."""
    concepts = pl.DataFrame(lexicon.read("concepts", ["name", "concept_id"]))
    unambiguous = concepts.with_columns(pl.col("name").str.to_lowercase()).unique("name", keep="none")
    id_by_name = dict(unambiguous.filter(pl.col("name").is_in([name.lower() for name in names])).iter_rows())
    return {name: id_by_name[name.lower()] for name in names if name.lower() in id_by_name}


def _build_alias_table(concept_ids: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"alias": normalize_ids(concept_ids), "concept_id": concept_ids})


def _look_up_ids(input_ids: Iterable[str], aliases: pl.DataFrame) -> dict[str, str]:
    ids = pl.Series(list(input_ids), dtype=pl.String)
    queries = pl.DataFrame({"alias": normalize_ids(ids), "input_id": ids})
    matches = aliases.join(queries, on="alias", maintain_order="left").unique("input_id", keep="first")
    return dict(matches.select("input_id", "concept_id").iter_rows())
