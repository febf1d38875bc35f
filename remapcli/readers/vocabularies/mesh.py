"""A table of MeSH descriptors with no header: id, name, synonyms and tree numbers."""

from pathlib import Path

from remapcli.readers.tables.cells import split_list
from remapcli.readers.tables.headerless import HeaderlessFormat
from remapcli.readers.vocabularies.types import ConceptRecord, Vocabulary, VocabularyReaderContext

MESH_FORMAT = HeaderlessFormat(
    column_names=("id", "name", "synonyms", "tree numbers"),
    nonblank_count=2,
    first_row_pattern=r"(?:MESH:)?D\d{6,9}\t",
)
SEMANTIC_TYPE_BY_TREE = {
    "A": "Anatomy",
    "B": "Organism",
    "C": "Disease",
    "D": "Chemical",
    "E": "Technique",
    "F03": "Disease",  # Mental disorders are a branch of the psychology tree.
    "G": "Phenomenon",
}
DEFAULT_SEMANTIC_TYPE = "Other"  # A concept with no type would be accepted by every relation.


def read_mesh(path: Path, context: VocabularyReaderContext) -> Vocabulary:
    """Read MeSH descriptors, deriving their semantic types and parents from their tree numbers."""
    rows = [cells for _, cells in MESH_FORMAT.read_rows(path, context.error_policy)]
    ids_by_tree_number = {
        tree_number: concept_id
        for concept_id, _, _, tree_cell in rows
        for tree_number in split_list(tree_cell)
    }
    records = []
    for concept_id, name, synonyms, tree_cell in rows:
        tree_numbers = split_list(tree_cell)
        semantic_types = tuple(dict.fromkeys(map(_get_semantic_type, tree_numbers))) or (
            DEFAULT_SEMANTIC_TYPE,
        )
        ancestors = (_find_nearest_ancestor(tree_number, ids_by_tree_number) for tree_number in tree_numbers)
        parents = [ancestor for ancestor in ancestors if ancestor]
        records.append(ConceptRecord(concept_id, name, split_list(synonyms), semantic_types, parents))
    return Vocabulary.from_records(records)


def _get_semantic_type(tree_number: str) -> str:
    branch = tree_number[:3]
    tree = tree_number[0]
    return SEMANTIC_TYPE_BY_TREE.get(branch) or SEMANTIC_TYPE_BY_TREE.get(tree, DEFAULT_SEMANTIC_TYPE)


def _find_nearest_ancestor(tree_number: str, ids_by_tree_number: dict[str, str]) -> str | None:
    """Return the id of the nearest ancestor in the file, because a subset of MeSH may lack the parent."""
    while "." in tree_number:
        tree_number, _, _ = tree_number.rpartition(".")
        if tree_number in ids_by_tree_number:
            return ids_by_tree_number[tree_number]
    return None
