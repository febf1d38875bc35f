"""Reading a gold set of labelled documents."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from remapcli.core.errors import make_input_error
from remapcli.core.files import compute_hash
from remapcli.core.project import Project
from remapcli.core.relations import Schema
from remapcli.evaluation.gold import GoldFiles, select_relation_indices
from remapcli.levels.document.data.document_index import DocumentIndex
from remapcli.readers.graphs.predicates import PredicateMap
from remapcli.storage.artifacts import Artifact


@dataclass(frozen=True)
class GoldDocuments:
    """The documents of a gold set, and the labels that are evaluated."""

    name: str
    documents: pl.DataFrame
    labels: pl.DataFrame  # key, head, relation, tail
    document_keys: set[str]  # of its documents and of their duplicates
    relation_indices: set[int]  # the directed relations that are evaluated
    ignored_label_counts: Counter[str]  # the rows with any other label

    def hash_labels(self) -> str:
        """Return a hash of the evaluated labels."""
        return compute_hash(self.labels.rows())


def read_gold_documents(
    project: Project,
    artifacts: Mapping[str, Artifact],
    gold_files: GoldFiles,
    schema: Schema,
    relations: Sequence[str],
) -> GoldDocuments:
    """Read the labels that have one of `relations`, or all if it is empty, and the documents they cover."""
    relation_indices = select_relation_indices(schema, relations)
    evaluated_relations = {schema.directed_relations[index].relation for index in relation_indices}
    gold_files.check_existence()
    index = DocumentIndex(artifacts, project.settings)
    label_set = index.read_label_set(gold_files.paths)
    predicates = PredicateMap.from_inferred_schema(schema, project.settings.predicates)
    ignored_label_counts: Counter[str] = Counter()
    labels = index.normalize_labels(label_set.labels, predicates, ignored_label_counts, strict=not relations)
    is_evaluated = pl.col("relation").is_in(evaluated_relations)
    ignored_label_counts.update(labels.filter(~is_evaluated)["relation"])
    labels = labels.filter(is_evaluated)
    if labels.is_empty():
        message = f"no row has one of {', '.join(sorted(evaluated_relations))}, so there is nothing to find."
        raise make_input_error(gold_files.paths[0], None, message)
    other_label_paths = project.get_input_paths("labels") + project.get_input_paths("validation")
    other_keys = index.read_corpus_labels().keys | index.list_labelled_keys(other_label_paths)
    keys = index.find_covered_documents(label_set, other_keys)
    documents = index.load_documents(keys, label_set.documents)
    document_keys = index.expand_with_duplicates(keys, documents["digest"])
    return GoldDocuments(
        gold_files.name, documents, labels, document_keys, relation_indices, ignored_label_counts
    )
