"""Precision, recall and F1 of each abstract's set of concepts, against an annotated corpus such as BC5CDR."""

import argparse
import tempfile
from pathlib import Path

from common import create_project

import remapcli
from remapcli.core.formatting import format_rows
from remapcli.levels import create_pipeline
from remapcli.linking.identifiers import resolve_concept_ids


def read_gold_pairs(project, entity_type):
    """Return the annotated (document id, concept id) pairs. An id that the lexicon lacks counts as a miss."""
    pairs = {
        (row["doc_id"], concept_id)
        for row in remapcli.show(project, "annotations")
        if row["type"] == entity_type
        for concept_id in row["concept_ids"]
    }
    lexicon = create_pipeline(project).ensure_artifacts("lexicon")["lexicon"]
    resolved_ids = resolve_concept_ids(lexicon, {concept_id for _, concept_id in pairs})
    return {(doc_id, resolved_ids.get(concept_id, concept_id)) for doc_id, concept_id in pairs}


def evaluate_corpus(root, corpus_path, lexicon_path, entity_type):
    """Link one corpus, and return its row of the results table."""
    project = create_project(root, corpus=corpus_path, lexicon=lexicon_path)
    predicted = {
        (row["doc_id"], row["concept_id"]) for row in remapcli.show(project, "mentions") if not row["nested"]
    }
    gold = read_gold_pairs(project, entity_type)
    correct_count = len(predicted & gold)
    return {
        "corpus": corpus_path.name,
        "true": len(gold),
        "precision": round(100 * correct_count / len(predicted), 1),
        "recall": round(100 * correct_count / len(gold), 1),
        "F1": round(200 * correct_count / (len(predicted) + len(gold)), 1),
    }


def main():
    """Print a row of metrics for each corpus."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lexicon", type=Path)
    parser.add_argument("corpora", type=Path, nargs="+", help="PubTator or BioC files")
    parser.add_argument("--type", default="Disease", help="the type of annotation to evaluate")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            evaluate_corpus(Path(directory, str(index)), corpus_path, arguments.lexicon, arguments.type)
            for index, corpus_path in enumerate(arguments.corpora)
        ]
    print(format_rows(rows))


if __name__ == "__main__":
    main()
