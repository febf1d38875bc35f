"""Conversion of nodes and edges to the KGX tables, with Biolink Model categories and predicates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import polars as pl

from remapcli.core.columns import TRIPLET
from remapcli.core.resources import read_resource_rows
from remapcli.exporting.citations import get_citation
from remapcli.exporting.escaping import escape_for_spreadsheet
from remapcli.linking.identifiers import normalize_ids

DEFAULT_PREDICATE_BY_RELATION = {
    "may_cause": "biolink:causes",
    "causes": "biolink:causes",
    "ddx": "biolink:associated_with",
    "treats": "biolink:treats",
    "may_treat": "biolink:treats",
    "CID": "biolink:causes",
    "chem_disease:therapeutic": "biolink:treats_or_applied_or_studied_to_treat",
}
_CATEGORY_BY_SEMANTIC_GROUP = {"CHEM": "ChemicalEntity", "DISO": "Disease", "GENE": "Gene"}
# These take precedence over the category of the type's semantic group.
_CATEGORY_BY_SEMANTIC_TYPE = {
    "Disease": "Disease",
    "Chemical": "ChemicalEntity",
    "Gene": "Gene",
    "T033": "PhenotypicFeature",  # Finding
    "T184": "PhenotypicFeature",  # Sign or Symptom
}


def write_kgx_tables(
    nodes: pl.DataFrame, edges: pl.DataFrame, relation_by_predicate: Mapping[str, str], output_directory: Path
) -> None:
    """Write `nodes.tsv` and `edges.tsv` into an existing directory.

    Args:
        relation_by_predicate: The project's [predicates]. Its Biolink predicates override the defaults.
    """
    curie_by_id = _build_curies(nodes["concept_id"])
    predicate_by_relation = DEFAULT_PREDICATE_BY_RELATION | {
        relation: predicate
        for predicate, relation in relation_by_predicate.items()
        if predicate.startswith("biolink:")
    }
    edge_rows = [
        _build_edge_row(edge, curie_by_id, predicate_by_relation) for edge in edges.iter_rows(named=True)
    ]
    _write_table(_build_node_table(nodes, curie_by_id), output_directory / "nodes.tsv")
    _write_table(pl.DataFrame(edge_rows, infer_schema_length=None), output_directory / "edges.tsv")


def _build_curies(concept_ids: pl.Series) -> dict[str, str]:
    """Map each concept id to a CURIE, because KGX requires a prefix on every id."""
    curie_by_id = {}
    for concept_id, normalized_id in zip(concept_ids, normalize_ids(concept_ids), strict=True):
        if ":" in concept_id:
            curie_by_id[concept_id] = concept_id
        elif ":" in normalized_id:  # a CUI or a MeSH id without its prefix
            curie_by_id[concept_id] = normalized_id
        else:
            curie_by_id[concept_id] = "remap:" + "_".join(concept_id.split())
    return curie_by_id


def _build_node_table(nodes: pl.DataFrame, curie_by_id: dict[str, str]) -> pl.DataFrame:
    category_by_type = {
        semantic_type: _CATEGORY_BY_SEMANTIC_GROUP[group]
        for group, _, semantic_types in read_resource_rows("semantic_groups.tsv")
        for semantic_type in semantic_types.split()
    }
    category_by_type |= _CATEGORY_BY_SEMANTIC_TYPE
    category = pl.col("semantic_types").list.first().replace_strict(category_by_type, default="NamedThing")
    return nodes.select(
        id=pl.col("concept_id").replace(curie_by_id), category="biolink:" + category, name="name"
    )


def _build_edge_row(
    edge: Mapping[str, Any], curie_by_id: Mapping[str, str], predicate_by_relation: Mapping[str, str]
) -> dict[str, Any]:
    is_predicted = edge["origin"] == "predicted"
    sentences = edge["evidence"] or ()
    citations = (get_citation(sentence["doc_id"]) for sentence in sentences)
    publications = dict.fromkeys(citation.curie for citation in citations if citation)
    return {
        "id": uuid5(NAMESPACE_URL, "\t".join(edge[column] for column in TRIPLET)).urn,
        "subject": curie_by_id[edge["head"]],
        "predicate": predicate_by_relation.get(edge["relation"], "biolink:related_to"),
        "object": curie_by_id[edge["tail"]],
        "category": "biolink:Association",
        "original_predicate": edge["relation"],
        "knowledge_level": "prediction" if is_predicted else "not_provided",
        "agent_type": "computational_model" if is_predicted else "not_provided",
        "has_confidence_score": None if edge["probability"] is None else round(edge["probability"], 4),
        "publications": "|".join(publications) or None,
        "supporting_text": "|".join(sentence["text"].replace("|", " ") for sentence in sentences) or None,
    }


def _write_table(table: pl.DataFrame, path: Path) -> None:
    # KGX tables have no quoting, but a spreadsheet would parse a leading quotation mark as the start of one.
    table = table.with_columns(pl.col(pl.String).str.replace(r'^\s*"', "“"))
    escape_for_spreadsheet(table).write_csv(path, separator="\t", quote_style="never")
