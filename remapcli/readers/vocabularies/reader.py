"""Format detection and dispatch for the files of `inputs.lexicon`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.core.settings import UmlsSettings
from remapcli.readers.io.rrf import get_rrf_table_name
from remapcli.readers.io.text import get_format_suffix
from remapcli.readers.registry import ReaderRegistry
from remapcli.readers.vocabularies.ctd_ncbi import detect_concept_table_format
from remapcli.readers.vocabularies.mesh import MESH_FORMAT
from remapcli.readers.vocabularies.types import Vocabulary, VocabularyReaderContext

type VocabularyReader = Callable[[Path, VocabularyReaderContext], Vocabulary]

VOCABULARY_READERS = ReaderRegistry[VocabularyReader](
    {
        "term_table": "remapcli.readers.vocabularies.term_table:read_term_table",
        "umls": "remapcli.readers.vocabularies.umls:read_umls",
        "obo": "remapcli.readers.vocabularies.obo:read_obo",
        "mesh": "remapcli.readers.vocabularies.mesh:read_mesh",
        "concept_table": "remapcli.readers.vocabularies.ctd_ncbi:read_concept_table",
    }
)


def detect_vocabulary_format(path: Path) -> str:
    """Return the key in `VOCABULARY_READERS` for a file, from its name, its first row or its header.

    The default is "term_table", whose reader reports the columns that it requires.
    """
    if get_rrf_table_name(path):
        return "umls"
    if get_format_suffix(path) == ".obo":
        return "obo"
    if MESH_FORMAT.detect_dialect(path):
        return "mesh"
    return "concept_table" if detect_concept_table_format(path) else "term_table"


def read_vocabularies(
    paths: Sequence[Path], umls_settings: UmlsSettings, counts: Counter[str], error_policy: ErrorPolicy
) -> Iterator[Vocabulary]:
    """Yield the vocabulary of each file, in order. The RRF files of one directory form one vocabulary."""
    context = VocabularyReaderContext(paths, umls_settings, counts, error_policy)
    umls_directories = {path.parent for path in paths if get_rrf_table_name(path) == "MRCONSO"}
    for path in paths:
        format_name = detect_vocabulary_format(path)
        if format_name == "umls" and get_rrf_table_name(path) != "MRCONSO":
            if path.parent in umls_directories:
                continue  # It is read together with MRCONSO.
            raise make_input_error(
                path,
                None,
                "MRCONSO.RRF is needed too. Set inputs.lexicon to the directory that contains both.",
            )
        read_vocabulary = VOCABULARY_READERS.load_reader(format_name)
        yield read_vocabulary(path, context)
