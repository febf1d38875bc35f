"""Assigning documents and their labels to the training, validation and gold splits."""

from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from remapcli.core.errors import RemapError
from remapcli.core.files import compute_hash
from remapcli.core.relations import Schema
from remapcli.levels.document.data.distant_labels import build_distant_labels
from remapcli.levels.document.data.document_index import DocumentIndex, LabelSet
from remapcli.readers.graphs.predicates import PredicateMap
from remapcli.storage.context import StageContext

HASH_RANGE = 16**16  # `compute_hash` returns 16 hexadecimal digits.

_KEY = pl.col("key")


@dataclass(frozen=True)
class DocumentSplits:
    """The documents and labels of the splits "gold", "validation" and "train"."""

    documents: dict[str, pl.DataFrame]
    labels: dict[str, pl.DataFrame]  # Only the training labels have a `value`; the others are all true.
    held_out_keys: set[str]  # of the gold and validation documents, and of their duplicates
    schema: Schema
    has_partial_labels: bool


def build_splits(
    context: StageContext, document_index: DocumentIndex, graph: pl.DataFrame, counts: Counter[str]
) -> DocumentSplits:
    """Read the project's labels and split its documents. With no training labels, `graph` supplies them."""
    label_input = document_index.read_label_set(context.get_input_paths("labels"))
    label_sets = _read_label_sets(context, document_index, label_input)
    documents, held_out_keys = _assign_documents(document_index, label_sets, counts)
    raw_labels = {split: label_set.labels for split, label_set in label_sets.items()}
    raw_labels["train"] = raw_labels["train"].join(documents["train"], on="key", how="semi")
    uses_distant_labels = raw_labels["train"].is_empty()
    if uses_distant_labels and (context.has_input("labels") or graph.is_empty()):
        raise RemapError(
            "no training documents: no document outside inputs.gold and inputs.validation has a label. "
            "Add relation annotations to the corpus, or set `labels` or `triplets` under [inputs]."
        )

    predicates = _create_predicate_map(context, graph if uses_distant_labels else raw_labels["train"])
    ignored_label_counts = Counter[str]()
    labels = {
        split: document_index.normalize_labels(table, predicates, ignored_label_counts)
        for split, table in raw_labels.items()
    }
    if uses_distant_labels:
        labels["train"] = build_distant_labels(document_index, graph, held_out_keys)
        documents["train"] = document_index.load_documents(set(labels["train"].filter(value=1)["key"]))
        partial_label_count = int(labels["train"]["value"].sum())
    else:
        labels["train"] = labels["train"].with_columns(value=1.0)
        partial_label_count = len(label_input.labels)
    counts["labels from tables or the graph"] = partial_label_count
    counts.update({f"dropped: labelled {name}": count for name, count in ignored_label_counts.items()})

    splits = DocumentSplits(documents, labels, held_out_keys, predicates.schema, partial_label_count > 0)
    if context.has_input("validation"):
        return splits
    return _sample_validation_split(splits, document_index, context)


def _read_label_sets(
    context: StageContext, document_index: DocumentIndex, label_input: LabelSet
) -> dict[str, LabelSet]:
    """Return the label set of each split, in order of precedence. `label_input` is `inputs.labels`."""
    corpus_labels = document_index.read_corpus_labels().labels
    gold = document_index.read_label_set(context.get_input_paths("gold"))
    validation = document_index.read_label_set(context.get_input_paths("validation"))
    corpus_labels = corpus_labels.filter(~_KEY.is_in(list(gold.keys | validation.keys)))
    train = LabelSet(pl.concat([label_input.labels, corpus_labels]), label_input.documents)
    return {"gold": gold, "validation": validation, "train": train}


def _assign_documents(
    document_index: DocumentIndex, label_sets: dict[str, LabelSet], counts: Counter[str]
) -> tuple[dict[str, pl.DataFrame], set[str]]:
    """Assign each document to the first split that has its key or its text.

    Returns:
        The documents of each split, and the held-out keys.
    """
    labelled_keys = set().union(*(label_set.keys for label_set in label_sets.values()))
    documents = {}
    held_out_keys: set[str] = set()
    held_out_text_hashes: set[bytes] = set()
    for split, label_set in label_sets.items():
        covered_keys = document_index.find_covered_documents(label_set, labelled_keys)
        covered_documents = document_index.load_documents(covered_keys, label_set.documents)
        documents[split] = covered_documents.filter(
            ~_KEY.is_in(list(held_out_keys)), ~pl.col("digest").is_in(list(held_out_text_hashes))
        )
        counts["dropped: document that is held out"] += len(covered_documents) - len(documents[split])
        if split != "train":
            held_out_text_hashes |= set(covered_documents["digest"])
            held_out_keys = document_index.expand_with_duplicates(
                held_out_keys | covered_keys, held_out_text_hashes
            )
    return documents, held_out_keys


def _create_predicate_map(context: StageContext, triplets: pl.DataFrame) -> PredicateMap:
    """Map predicates to the declared relations or, if none are declared, to those in `triplets`."""
    if context.settings.relations:
        return PredicateMap(context.schema, context.settings.predicates)
    return PredicateMap.from_predicates(triplets["relation"].unique(), context.settings.predicates)


def _sample_validation_split(
    splits: DocumentSplits, document_index: DocumentIndex, context: StageContext
) -> DocumentSplits:
    """Move `splits.validation_share` of the training documents to validation, including a labelled one.

    The sample depends on a hash of each text, so neither other documents nor a duplicate under another id
    can change a document's split.
    """
    settings = context.settings.splits
    documents = splits.documents["train"]
    labels = splits.labels["train"]
    positive_labels = labels.filter(value=1)
    hash_fractions = pl.Series(
        [int(compute_hash(settings.seed, text_hash), 16) / HASH_RANGE for text_hash in documents["digest"]],
        dtype=pl.Float64,
    )
    labelled_fractions = hash_fractions.filter(documents["key"].is_in(positive_labels["key"].implode()))
    is_validation = hash_fractions <= max([settings.validation_share, *labelled_fractions.sort().head(1)])
    validation_documents = documents.filter(is_validation)
    training_documents = documents.filter(~is_validation)
    validation_labels = positive_labels.join(validation_documents, on="key", how="semi").drop("value")
    training_labels = labels.join(training_documents, on="key", how="semi")
    return replace(
        splits,
        documents=splits.documents | {"validation": validation_documents, "train": training_documents},
        labels=splits.labels | {"validation": validation_labels, "train": training_labels},
        held_out_keys=document_index.expand_with_duplicates(
            splits.held_out_keys | set(validation_documents["key"]), validation_documents["digest"]
        ),
    )
