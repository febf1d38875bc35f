"""Vocabularies with a concept in each row: CTD's diseases (MEDIC), chemicals and genes, and NCBI's genes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.readers.tables.cells import split_list
from remapcli.readers.tables.headerless import HeaderlessFormat
from remapcli.readers.tables.reader import Columns, Table, has_columns, read_rows
from remapcli.readers.vocabularies.types import ConceptRecord, Vocabulary, VocabularyReaderContext

GENE_PREFIX = "NCBIGene:"
OFFICIAL_SYMBOL_COLUMN = "symbol_from_nomenclature_authority"
SYNONYM_COLUMNS = {"synonyms": ("meshsynonyms",)}  # Recent releases of CTD's chemicals have two such columns.

# Enhancers and similar regions; loci that are named after a disease.
_NON_GENE_TYPES = ("biological-region", "unknown")
_PLACEHOLDER_NAME = re.compile(r"(?:putative )?(?:uncharacteri[sz]ed|hypothetical|unnamed)\b", re.IGNORECASE)
# MIM numbers are excluded: some identify both a gene and its disease, which would then merge.
_GENE_XREF = re.compile(r"\d+$|HGNC:|Ensembl:")


class ConceptTableFormat(NamedTuple):
    """The columns of one vocabulary, and the semantic type of its concepts."""

    semantic_type: str
    name_column: str
    id_column: str
    extra_term_columns: tuple[str, ...] = ()
    xref_column: str = ""

    @property
    def required_columns(self) -> Columns:
        """The columns that identify the format."""
        return {self.name_column: (), self.id_column: (), **SYNONYM_COLUMNS}

    @property
    def optional_columns(self) -> Columns:
        """The other columns that are read."""
        names = (
            *self.extra_term_columns,
            self.xref_column,
            "parentids",
            "type_of_gene",
            OFFICIAL_SYMBOL_COLUMN,
        )
        return {name: () for name in names if name}


GENE_INFO_FORMAT = ConceptTableFormat(
    "Gene",
    "symbol",
    "geneid",
    extra_term_columns=("description", "other_designations"),
    xref_column="dbxrefs",
)
CONCEPT_TABLE_FORMATS = (
    ConceptTableFormat("Disease", "diseasename", "diseaseid", xref_column="altdiseaseids"),
    ConceptTableFormat("Chemical", "chemicalname", "chemicalid", extra_term_columns=("ctdcuratedsynonyms",)),
    ConceptTableFormat(
        "Gene", "genesymbol", "geneid", extra_term_columns=("genename",), xref_column="altgeneids"
    ),
    GENE_INFO_FORMAT,
)
# Old releases have a comment instead of a header, and a file filtered to one species with grep has neither.
HEADERLESS_GENE_INFO_FORMAT = HeaderlessFormat(
    column_names=(
        "tax_id",
        "geneid",
        "symbol",
        "locustag",
        "synonyms",
        "dbxrefs",
        "chromosome",
        "map_location",
        "description",
        "type_of_gene",
        OFFICIAL_SYMBOL_COLUMN,
        "full_name",
        "status",
        "other_designations",
    ),
    nonblank_count=3,
    first_row_pattern=r"\d+\t\d+\t(?:[^\t]+\t){12}\d{8}\b",
)


def detect_concept_table_format(path: Path) -> ConceptTableFormat | None:
    """Return the format of a CTD or NCBI Gene vocabulary, or None for any other file."""
    table = Table(path)
    for table_format in CONCEPT_TABLE_FORMATS:
        if table.find_header(table_format.required_columns):
            return table_format
    return GENE_INFO_FORMAT if table.is_text and HEADERLESS_GENE_INFO_FORMAT.detect_dialect(path) else None


def read_concept_table(path: Path, context: VocabularyReaderContext) -> Vocabulary:
    """Read a CTD or NCBI Gene vocabulary."""
    table_format = detect_concept_table_format(path)
    if table_format is None:
        raise make_input_error(path, 1, "no header names the columns of a CTD or NCBI Gene vocabulary.")
    if table_format.semantic_type == "Gene":
        return _read_genes(path, table_format, context)
    rows = _read_named_cells(path, table_format, context.error_policy)
    return Vocabulary.from_records([_parse_record(row, table_format) for _, row in rows])


def _read_genes(path: Path, table_format: ConceptTableFormat, context: VocabularyReaderContext) -> Vocabulary:
    genes = []
    for line_number, row in _read_named_cells(path, table_format, context.error_policy):
        record = _parse_record(row, table_format)
        if not record.concept_id.isdecimal():
            message = "the geneid is not an NCBI Gene number. Write it as plain digits, such as 7157."
            context.error_policy.report_error(path, line_number, message)
        elif record.name == "NEWENTRY" or row["type_of_gene"] in _NON_GENE_TYPES:
            context.counts["dropped: not a gene"] += 1
        else:
            genes.append(_normalize_gene(record, row[OFFICIAL_SYMBOL_COLUMN]))
    # The prefixed id is stored as a retired id, which takes precedence over another gene's xref to it.
    prefixed_ids = ((GENE_PREFIX + gene.concept_id, gene.concept_id) for gene in genes)
    return Vocabulary.from_records(genes, retired_ids=prefixed_ids)


def _read_named_cells(
    path: Path, table_format: ConceptTableFormat, error_policy: ErrorPolicy
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number and its cells by column name."""
    required = table_format.required_columns
    optional = table_format.optional_columns
    if has_columns(path, required):
        column_names = (*required, *optional)
        rows = read_rows(
            path, required, optional, may_be_blank=list(SYNONYM_COLUMNS), error_policy=error_policy
        )
    else:
        column_names = HEADERLESS_GENE_INFO_FORMAT.column_names
        rows = HEADERLESS_GENE_INFO_FORMAT.read_rows(path, error_policy)
    for line_number, cells in rows:
        yield line_number, dict(zip(column_names, cells, strict=True))


def _parse_record(row: dict[str, str], table_format: ConceptTableFormat) -> ConceptRecord:
    term_columns = (*SYNONYM_COLUMNS, *table_format.extra_term_columns)
    return ConceptRecord(
        concept_id=row[table_format.id_column],
        name=row[table_format.name_column],
        synonyms=[term for column in term_columns for term in split_list(row[column])],
        semantic_types=(table_format.semantic_type,),
        parents=split_list(row.get("parentids", "")),
        xrefs=split_list(row.get(table_format.xref_column, "")),
    )


def _normalize_gene(record: ConceptRecord, official_symbol: str) -> ConceptRecord:
    """Name a gene by its official symbol, and drop placeholder synonyms and ambiguous xrefs.

    NCBI writes "-" for a missing value, and a few of its symbols are not official: COX2 is MT-CO2.
    """
    name = official_symbol.strip("-") or record.name
    unique_terms = dict.fromkeys((record.name, *record.synonyms))
    synonyms = [
        term for term in unique_terms if term not in ("-", name) and not _PLACEHOLDER_NAME.match(term)
    ]
    xrefs = [xref for xref in record.xrefs if _GENE_XREF.match(xref)]
    prefixed_xrefs = [GENE_PREFIX + xref for xref in xrefs if xref.isdecimal()]
    return record._replace(name=name, synonyms=synonyms, xrefs=xrefs + prefixed_xrefs)
