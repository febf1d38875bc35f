"""spaCy baselines for sentence splitting and entity linking, from file to file.

Usage: pass `split` or `link`, and a project's directory. Each baseline uses a blank pipeline, so that no
statistical model slows it down, and writes only offsets and text.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import spacy
from spacy.matcher import PhraseMatcher
from xopen import xopen


def write_rows(rows, column_names, path):
    """Write tuples as a Parquet file."""
    pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), names=column_names), path)


def read_passages(path):
    """Yield the text and the document id of each passage in a JSON Lines corpus."""
    with xopen(path, "rb", threads=0) as file:
        for record in map(msgspec.json.decode, file):
            for text in (record.get("text"), *(section["text"] for section in record.get("sections", ()))):
                if text:
                    yield text, record["id"]


def split_sentences(root):
    """Split the project's corpus with spaCy's sentencizer."""
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    for path in sorted(root.glob("corpus/*.jsonl*")):
        passages = ((text, (text, doc_id)) for text, doc_id in read_passages(path))
        rows = [
            (doc_id, sentence.start_char, sentence.end_char, text[sentence.start_char : sentence.end_char])
            for doc, (text, doc_id) in nlp.pipe(passages, as_tuples=True)
            for sentence in doc.sents
        ]
        write_rows(rows, ["doc_id", "start", "end", "text"], root / f"spacy-{path.name}.parquet")


def link_entities(root):
    """Match the project's lexicon in the sentences of its corpus stage with spaCy's PhraseMatcher."""
    nlp = spacy.blank("en")
    terms_by_concept = defaultdict(list)
    with xopen(next(root.glob("lexicon.tsv*")), encoding="utf-8", threads=0) as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            terms_by_concept[row["concept_id"]].append(row["term"])
    matcher = PhraseMatcher(nlp.vocab, attr="LOWER")
    for concept_id, terms in terms_by_concept.items():
        matcher.add(concept_id, list(nlp.tokenizer.pipe(terms)))
    for path in root.glob("artifacts/corpus/*/sentences.parquet"):
        sentences = pq.read_table(path, columns=["text"])["text"].to_pylist()
        rows = [
            (sentence_index, span.start_char, span.end_char, span.label_)
            for sentence_index, doc in enumerate(nlp.tokenizer.pipe(sentences))
            for span in matcher(doc, as_spans=True)
        ]
        output_path = root / f"spacy-{path.parent.name}.parquet"
        write_rows(rows, ["sentence", "start", "end", "concept_id"], output_path)


if __name__ == "__main__":
    _, baseline, project_directory = sys.argv
    {"split": split_sentences, "link": link_entities}[baseline](Path(project_directory))
