"""Merging of the concepts of several vocabularies.

A cross-reference is often broader or narrower than the concept that lists it, so following all of them would
merge whole families of diseases. Ids are compared in the form that `normalize_ids` returns.
"""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from remapcli.linking.identifiers import normalize_ids
from remapcli.readers.vocabularies.types import Vocabulary

# Types of reference from a concept to another id, strongest first.
RETIRED_ID, XREF = range(2)
# Types of evidence that two concepts are the same, strongest first.
SAME_NAME, DIRECT_REFERENCE, SHARED_REFERENCE = range(3)
# A shared reference counts only in these namespaces: two diseases may share a billing code.
SHARED_REFERENCE_PATTERN = "^(?:UMLS|MESH):"


def merge_ids(
    vocabularies: Sequence[Vocabulary], counts: Counter[str]
) -> tuple[dict[str, str], pl.DataFrame]:
    """Merge the concepts that several vocabularies share.

    Returns:
        The canonical id of each concept id that is replaced, and the `aliases` table: every other id that
        refers to exactly one concept.
    """
    concepts = pl.concat(_list_concepts(vocabulary, index) for index, vocabulary in enumerate(vocabularies))
    nodes = _build_nodes(concepts)
    references = _list_references(vocabularies, nodes)
    roots: dict[int, int] = {}
    if len(vocabularies) > 1:
        roots = _merge_nodes(nodes, _select_links(nodes, references))
        counts["merged: same id in another vocabulary"] = len(concepts) - len(nodes)
        counts["merged: cross-reference"] = len(roots)
    canonical_ids = nodes["concept_id"].gather(nodes["node"].replace(roots))
    assignments = nodes.select(
        "node", alias="key", canonical_id=canonical_ids, is_merged=canonical_ids != nodes["concept_id"]
    )
    replacements = (
        concepts.join(assignments, left_on="key", right_on="alias")
        .filter(pl.col("concept_id") != pl.col("canonical_id"))
        .select("concept_id", "canonical_id")
    )
    return dict(replacements.iter_rows()), _build_aliases(assignments, references, counts)


def _list_concepts(vocabulary: Vocabulary, file_index: int) -> pl.DataFrame:
    name = pl.col("text").get(pl.col("preferred").arg_max())
    concepts = vocabulary.terms.group_by("concept_id", maintain_order=True).agg(name=name)
    return concepts.with_columns(key=normalize_ids(concepts["concept_id"]), file=file_index)


def _build_nodes(concepts: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each normalized id. Its namespace is its prefix or, without one, its first file."""
    namespace = pl.coalesce(pl.col("key").str.extract("^[^:]+:", 0), pl.col("files").list.first().cast(str))
    return (
        concepts.group_by("key", maintain_order=True)
        .agg(pl.col("concept_id", "name").first(), files="file")
        .with_row_index("node")
        .with_columns(namespace=namespace)
    )


def _list_references(vocabularies: Sequence[Vocabulary], nodes: pl.DataFrame) -> pl.DataFrame:
    """Return the retired ids and cross-references of each node, in the column `alias`."""
    return pl.concat(
        pl.DataFrame({"alias": normalize_ids(rows["alias"]), "key": normalize_ids(rows["concept_id"])})
        .with_columns(reference_type=reference_type, file=file_index)
        .join(nodes.select("key", "node"), on="key")
        .drop("key")
        for file_index, vocabulary in enumerate(vocabularies)
        for reference_type, rows in ((RETIRED_ID, vocabulary.retired_ids), (XREF, vocabulary.xrefs))
    )


def _list_candidate_links(nodes: pl.DataFrame, references: pl.DataFrame) -> pl.DataFrame:
    """Return, in both directions, the pairs of nodes that a direct or a shared reference connects."""
    resolved = references.join(nodes.select(alias="key", target="node"), on="alias", how="left")
    direct_links = resolved.drop_nulls("target").select(
        "node", "target", is_retired=pl.col("reference_type") == RETIRED_ID, evidence=DIRECT_REFERENCE
    )
    external = resolved.filter(
        pl.col("target").is_null(), pl.col("alias").str.contains(SHARED_REFERENCE_PATTERN)
    )
    shared_links = (
        external.join(external, on="alias")
        .filter(pl.col("file") < pl.col("file_right"))
        .select("node", target="node_right", is_retired=False, evidence=SHARED_REFERENCE)
    )
    links = pl.concat([direct_links, shared_links]).filter(pl.col("node") != pl.col("target"))
    links = pl.concat([links, links.with_columns(node="target", target="node")])

    def sort_name_words(column: str) -> pl.Series:  # MeSH inverts its names, so word order is ignored.
        return nodes["name"].gather(links[column]).str.to_lowercase().str.extract_all(r"\w+").list.sort()

    has_same_name = sort_name_words("node") == sort_name_words("target")
    return links.with_columns(
        evidence=pl.when(has_same_name).then(SAME_NAME).otherwise("evidence"),
        namespace=nodes["namespace"].gather(links["target"]),
    )


def _select_links(nodes: pl.DataFrame, references: pl.DataFrame) -> pl.DataFrame:
    """Return the links in which neither node has an equally strong alternative in the other's namespace."""
    candidates = _list_candidate_links(nodes, references)
    is_unique_target = pl.col("target").n_unique().over("node", "namespace") == 1
    selected = []
    for evidence in (SAME_NAME, DIRECT_REFERENCE, SHARED_REFERENCE):
        unique_links = candidates.filter(pl.col("evidence") <= evidence).filter(is_unique_target)
        reversed_links = unique_links.select(node="target", target="node")
        mutual_links = unique_links.join(reversed_links, on=["node", "target"], how="semi")
        selected.append(
            mutual_links.filter(pl.col("node") < pl.col("target")).sort("node", "target", "is_retired")
        )
    return pl.concat(selected).select("node", "target", "is_retired")


def _merge_nodes(nodes: pl.DataFrame, links: pl.DataFrame) -> dict[int, int]:
    """Run union-find over `links`, and return the root of each merged node: the lowest node of its group.

    A group never has two concepts of one file. It has two of one namespace only through a retired id.
    """
    linked_nodes = nodes.filter(pl.col("node").is_in(pl.concat([links["node"], links["target"]]).implode()))
    files = {node: set(indices) for node, indices in linked_nodes.select("node", "files").iter_rows()}
    namespaces = {node: {prefix} for node, prefix in linked_nodes.select("node", "namespace").iter_rows()}
    parents: dict[int, int] = {}

    def find_root(node: int) -> int:
        return find_root(parents[node]) if node in parents else node

    for node, target, is_retired in links.iter_rows():
        root, child = sorted((find_root(node), find_root(target)))
        namespaces_allow_merge = is_retired or namespaces[root].isdisjoint(namespaces[child])
        if namespaces_allow_merge and files[root].isdisjoint(files[child]):
            parents[child] = root
            files[root] |= files[child]
            namespaces[root] |= namespaces[child]
    return {node: find_root(node) for node in parents}


def _build_aliases(assignments: pl.DataFrame, references: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
    external_aliases = (
        references.join(assignments, on="alias", how="anti")
        .filter(pl.col("reference_type") == pl.col("reference_type").min().over("alias"))
        .join(assignments.select("node", "canonical_id"), on="node")
        .select("alias", concept_id="canonical_id")
        .unique()
    )
    unambiguous = external_aliases.unique("alias", keep="none")
    counts["dropped: alias of several concepts"] = external_aliases["alias"].n_unique() - len(unambiguous)
    merged_ids = assignments.filter("is_merged").select("alias", concept_id="canonical_id")
    return pl.concat([merged_ids, unambiguous]).sort("alias")
