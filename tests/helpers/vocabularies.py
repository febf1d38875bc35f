"""Builders of vocabulary files, and queries of the lexicon built from them."""

from remapcli.levels import create_pipeline
from remapcli.linking.identifiers import resolve_concept_ids
from tests.helpers.projects import format_tsv, read_table_rows

MEDIC_COLUMNS = ("# DiseaseName", "DiseaseID", "AltDiseaseIDs", "Definition", "ParentIDs", "Synonyms")
CTD_GENE_COLUMNS = ("# GeneSymbol", "GeneName", "GeneID", "AltGeneIDs", "Synonyms")


def make_medic_row(concept_id, name, alternative_ids="", parents="", synonyms=""):
    return name, concept_id, alternative_ids, "", parents, synonyms


def format_medic(*rows):
    return "# An export\n#\n# Fields:\n" + format_tsv(MEDIC_COLUMNS, "#", *rows)


def format_ctd_genes(*rows):
    return "# Fields:\n" + format_tsv(CTD_GENE_COLUMNS, "#", *rows)


def format_obo(*terms):
    """Format terms, each a tuple of an id, a name and any further lines of the stanza."""
    stanzas = (
        "\n".join(["[Term]", f"id: {concept_id}", f"name: {name}", *lines])
        for concept_id, name, *lines in terms
    )
    return "format-version: 1.2\n\n" + "\n\n".join(stanzas) + "\n"


def format_mrconso_row(cui, text, source="MSH", term_type="MH", code="NOCODE"):
    return f"{cui}|ENG|P|L1|PF|S1|Y|A1||||{source}|{term_type}|{code}|{text}|0|N||\n"


def make_umls_release(*mrconso_rows, **other_tables):
    """Return the lines of each RRF table by name, with an MRSTY in which every concept is a disease."""
    cuis = {row.partition("|")[0] for row in mrconso_rows}
    mrsty_rows = [f"{cui}|T047|B2|Disease|AT1||\n" for cui in cuis]
    return {"MRCONSO": mrconso_rows, "MRSTY": mrsty_rows, **other_tables}


def resolve_ids(project, *queries, names=False):
    """Return the concept id of each query, or None for one that the lexicon lacks."""
    lexicon = create_pipeline(project).ensure_artifacts("lexicon")["lexicon"]
    concept_ids = resolve_concept_ids(lexicon, queries, include_names=names)
    return [concept_ids.get(query) for query in queries]


def read_parent_edges(project):
    return read_table_rows(project, "hierarchy", "child", "parent")
