"""Inferring the semantic types of each relation's arguments from the training labels."""

from collections import Counter

import polars as pl

from remapcli.core.relations import Relation, Schema

MIN_TYPE_FRACTION = 0.01  # of a relation's labels. A rarer argument type is probably a tagging error.


def infer_typed_relations(
    schema: Schema, labels: pl.DataFrame, documents: pl.DataFrame
) -> dict[str, Relation]:
    """Return the relations of `schema` that have a true label, with the types that their arguments have.

    If no relation has a true label, all are returned without types.
    """
    concept_types = _list_concept_types(documents)
    positive_labels = labels.filter(value=1)
    relations = {}
    for relation_index, directed_relation in enumerate(schema.directed_relations):
        relation_labels = positive_labels.filter(relation=directed_relation.relation)
        if directed_relation.is_inverse or relation_labels.is_empty():
            continue
        head_counts = _count_types(relation_labels, "head", concept_types)
        tail_counts = _count_types(relation_labels, "tail", concept_types)
        is_symmetric = directed_relation.inverse_index == relation_index
        if is_symmetric:
            head_counts += tail_counts
            tail_counts = head_counts
        inverse_label = schema.directed_relations[directed_relation.inverse_index].label
        min_count = MIN_TYPE_FRACTION * len(relation_labels)
        relations[directed_relation.relation] = Relation(
            symmetric=is_symmetric,
            inverse=None if inverse_label == directed_relation.label else inverse_label,
            head_types=_select_frequent_types(head_counts, min_count),
            tail_types=_select_frequent_types(tail_counts, min_count),
        )
    if relations:
        return relations
    return {directed_relation.relation: Relation() for directed_relation in schema.directed_relations}


def _list_concept_types(documents: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct combinations of a document's `key`, a `concept` in it and that concept's `type`."""
    mentions = documents.select("mentions", document="key").explode("mentions").unnest("mentions")
    concept_types = mentions.select(key="document", concept="key", type=pl.col("type").str.split("|"))
    return concept_types.explode("type").filter(pl.col("type") != "").unique()


def _count_types(labels: pl.DataFrame, argument: str, concept_types: pl.DataFrame) -> Counter[str]:
    return Counter(labels.join(concept_types, left_on=["key", argument], right_on=["key", "concept"])["type"])


def _select_frequent_types(type_counts: Counter[str], min_count: float) -> tuple[str, ...]:
    return tuple(sorted(name for name, count in type_counts.items() if count >= min_count))
