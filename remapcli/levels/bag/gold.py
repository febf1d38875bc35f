"""Reading a gold file of labelled pairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from remapcli.core.errors import make_input_error
from remapcli.core.files import compute_hash
from remapcli.core.relations import Schema
from remapcli.evaluation.gold import GoldFiles, select_relation_indices
from remapcli.readers.graphs.triplets import Triplet, read_triplets


@dataclass(frozen=True)
class GoldPairs:
    """The rows of a gold file that are evaluated."""

    name: str
    triplets: list[Triplet]
    relation_indices: set[int]  # the directed relations that are evaluated
    ignored_label_counts: Counter[str]  # the rows with any other label

    def hash_labels(self) -> str:
        """Return a hash of the evaluated rows."""
        return compute_hash(self.triplets)


def read_gold_pairs(gold_files: GoldFiles, schema: Schema, relations: Sequence[str]) -> GoldPairs:
    """Read the rows labelled NA or with one of `relations`. If `relations` is empty, read all rows."""
    relation_indices = select_relation_indices(schema, relations)
    gold_files.check_existence()
    (path,) = gold_files.paths
    ignored_label_counts: Counter[str] = Counter()
    triplets = []
    for triplet in read_triplets(path, schema, ignored_label_counts if relations else None):
        if triplet.relation_index is None or triplet.relation_index in relation_indices:
            triplets.append(triplet)
        else:
            ignored_label_counts[schema.directed_relations[triplet.relation_index].label] += 1
    if all(triplet.relation_index is None for triplet in triplets):
        raise make_input_error(path, None, "no row has a relation to evaluate, so there is nothing to find.")
    return GoldPairs(gold_files.name, triplets, relation_indices, ignored_label_counts)
