"""Graphs from the Comparative Toxicogenomics Database: its exports, and benchmarks' extracts of them.

Relations are named as in ChemDisGene, such as chem_gene:increases^expression.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from remapcli.readers.graphs.types import Edge, GraphReaderContext
from remapcli.readers.tables.cells import split_list, validate_pmids
from remapcli.readers.tables.headerless import HeaderlessFormat
from remapcli.readers.tables.reader import Columns, read_rows

CHEMICAL_DISEASE_COLUMNS = {"chemicalid": (), "diseaseid": (), "directevidence": ()}
GENE_DISEASE_COLUMNS = {"geneid": (), "diseaseid": (), "directevidence": ()}
CHEMICAL_GENE_COLUMNS = {"chemicalid": (), "geneid": (), "interactionactions": ()}
CITATION_COLUMNS = {"pubmedids": ()}
BC5CDR_COLUMNS = {"chemicalid": (), "diseaseid": (), **CITATION_COLUMNS}
CHEMDISGENE_FORMAT = HeaderlessFormat(
    column_names=("PMID", "relation", "head", "tail"),
    nonblank_count=4,
    first_row_pattern=r"\d[\d.,E+ ]*\t[A-Za-z]",
)

# The subtypes of the two CTD action types that have any.
_TRANSPORT_SUBTYPE = re.compile("secretion|export|uptake|import")
_METABOLISM_SUBTYPE = re.compile(r".*ation|chemical synthesis|cleavage|hydrolysis|reduction")
# In "A inhibits the reaction [B increases the expression of C]", A does not cause the increase.
_NESTED_INTERACTION = re.compile(r"(?:^| )\[|\^(?:reaction|cotreatment)")


def read_chemical_disease_edges(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield the curated edges of CTD's chemical-disease export."""
    for edge in _read_associations(path, CHEMICAL_DISEASE_COLUMNS, "chem_disease", context):
        yield edge._replace(head=_add_mesh_prefix(edge.head))


def read_gene_disease_edges(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield the curated edges of CTD's gene-disease export."""
    return _read_associations(path, GENE_DISEASE_COLUMNS, "gene_disease", context)


def read_chemical_gene_edges(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield an edge for each action in CTD's chemical-gene export, except in nested interactions."""
    optional_columns = {"interaction": (), **CITATION_COLUMNS}
    rows = read_rows(path, CHEMICAL_GENE_COLUMNS, optional_columns, error_policy=context.error_policy)
    for _, cells in validate_pmids(path, rows, context.error_policy):
        chemical, gene, actions, description, documents = cells
        if _NESTED_INTERACTION.search(f"{description} {actions}"):
            context.counts["dropped: nested interaction"] += 1
            continue
        for action in split_list(actions):
            predicate = f"chem_gene:{action}"
            broader_predicate = get_broader_relation(predicate)
            if predicate not in context.predicates and broader_predicate in context.predicates:
                predicate = broader_predicate
            yield Edge(_add_mesh_prefix(chemical), predicate, gene, documents=documents)


def read_bc5cdr_edges(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield the edges of BC5CDR's extract, in which every row is a chemical-induced disease."""
    rows = read_rows(
        path, BC5CDR_COLUMNS, may_be_blank=list(CITATION_COLUMNS), error_policy=context.error_policy
    )
    for _, (chemical, disease, documents) in validate_pmids(path, rows, context.error_policy):
        yield Edge(chemical, "CID", disease, documents=documents)


def read_chemdisgene_edges(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield the edges of a ChemDisGene relationships file."""
    rows = CHEMDISGENE_FORMAT.read_rows(path, context.error_policy)
    for _, (pmid, predicate, head, tail) in validate_pmids(path, rows, context.error_policy, pmid_index=0):
        yield Edge(head, predicate, tail, documents=pmid)


def get_broader_relation(predicate: str) -> str:
    """Return a chemical-gene predicate with its action replaced by the parent action, if there is one."""
    prefix, _, action_type = predicate.partition("^")
    if _TRANSPORT_SUBTYPE.fullmatch(action_type):
        return f"{prefix}^transport"
    if action_type != "localization" and _METABOLISM_SUBTYPE.fullmatch(action_type):
        return f"{prefix}^metabolic processing"
    return predicate


def _read_associations(
    path: Path, columns: Columns, predicate_prefix: str, context: GraphReaderContext
) -> Iterator[Edge]:
    rows = read_rows(
        path, columns, CITATION_COLUMNS, may_be_blank=["directevidence"], error_policy=context.error_policy
    )
    for _, (head, disease, direct_evidence, documents) in validate_pmids(path, rows, context.error_policy):
        if not direct_evidence:
            context.counts["dropped: inferred, not curated"] += 1
        for evidence_type in split_list(direct_evidence):
            yield Edge(head, f"{predicate_prefix}:{evidence_type}", disease, documents=documents)


def _add_mesh_prefix(chemical_id: str) -> str:
    """Restore the prefix that CTD's chemical vocabulary has and its exports omit."""
    return chemical_id if ":" in chemical_id else f"MESH:{chemical_id}"
