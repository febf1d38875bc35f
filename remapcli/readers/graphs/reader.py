"""Format detection and dispatch for the files of `inputs.triplets`."""

from collections.abc import Callable, Iterator
from pathlib import Path

from remapcli.core.errors import make_input_error
from remapcli.readers.graphs import ctd, kgx
from remapcli.readers.graphs.triplets import TRIPLET_COLUMNS
from remapcli.readers.graphs.types import Edge, GraphReaderContext
from remapcli.readers.io.rrf import get_rrf_table_name
from remapcli.readers.registry import ReaderRegistry
from remapcli.readers.tables.reader import Columns, has_columns

type GraphReader = Callable[[Path, GraphReaderContext], Iterator[Edge]]

GRAPH_READERS = ReaderRegistry[GraphReader](
    {
        "table": "remapcli.readers.graphs.triplets:read_edge_table",
        "mrrel": "remapcli.readers.graphs.umls:read_mrrel",
        "kgx": "remapcli.readers.graphs.kgx:read_kgx_edges",
        "ctd_chemical_gene": "remapcli.readers.graphs.ctd:read_chemical_gene_edges",
        "ctd_chemical_disease": "remapcli.readers.graphs.ctd:read_chemical_disease_edges",
        "ctd_gene_disease": "remapcli.readers.graphs.ctd:read_gene_disease_edges",
        "bc5cdr": "remapcli.readers.graphs.ctd:read_bc5cdr_edges",
        "chemdisgene": "remapcli.readers.graphs.ctd:read_chemdisgene_edges",
    }
)

# In order of precedence, because one header may match several formats.
_REQUIRED_COLUMNS: dict[str, Columns] = {
    "kgx": kgx.EDGE_COLUMNS,
    "table": TRIPLET_COLUMNS,
    "ctd_chemical_gene": ctd.CHEMICAL_GENE_COLUMNS,
    "ctd_chemical_disease": ctd.CHEMICAL_DISEASE_COLUMNS,
    "ctd_gene_disease": ctd.GENE_DISEASE_COLUMNS,
    "bc5cdr": ctd.BC5CDR_COLUMNS,
}


def detect_graph_format(path: Path) -> str:
    """Return the key in `GRAPH_READERS` for a file, from its name, its header or its first row.

    The default is "table", whose reader reports the columns that it requires.

    Raises:
        RemapError: If `path` is an RRF file other than MRREL.
    """
    if get_rrf_table_name(path) == "MRREL":
        return "mrrel"
    if get_rrf_table_name(path):
        raise make_input_error(
            path, None, "this file contains no triplets. Set inputs.triplets to MRREL.RRF, or its directory."
        )
    if kgx.is_json_lines(path):
        return "kgx"
    for format_name, columns in _REQUIRED_COLUMNS.items():
        if has_columns(path, columns):
            return format_name
    return "chemdisgene" if ctd.CHEMDISGENE_FORMAT.detect_dialect(path) else "table"


def read_graph(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield the edges of a graph file in any supported format."""
    read_edges = GRAPH_READERS.load_reader(detect_graph_format(path))
    return read_edges(path, context)


def is_node_file(path: Path) -> bool:
    """Return whether `path` is a KGX nodes file, as opposed to a file of edges."""
    if get_rrf_table_name(path) or not kgx.has_node_fields(path):
        return False
    if kgx.is_json_lines(path):
        return True
    # A table of edges may have an id and a category too.
    return not has_columns(path, kgx.EDGE_COLUMNS) and not has_columns(path, TRIPLET_COLUMNS)
