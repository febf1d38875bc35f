"""Score sentence boundaries against gold sentences. The end of an abstract is known, so it is not scored."""

import argparse
from itertools import accumulate
from pathlib import Path

from remapcli.core.formatting import format_rows
from remapcli.corpus.splitter import load_splitter


def read_abstracts(path):
    """Return the gold sentences of each abstract."""
    paragraphs = path.read_text(encoding="utf-8").split("\n\n")
    return [
        [line.strip() for line in paragraph.strip().split("\n")]
        for paragraph in paragraphs
        if paragraph.strip()
    ]


def score_splitter(splitter_name, abstracts):
    """Return the precision, recall and F1 of a splitter's boundaries, as a row of the result table."""
    correct_count = 0
    predicted_count = 0
    gold_count = 0
    texts = [" ".join(sentences) for sentences in abstracts]
    for sentences, spans in zip(abstracts, load_splitter(splitter_name)(texts), strict=True):
        gold_starts = set(accumulate(len(sentence) + 1 for sentence in sentences[:-1]))
        correct_count += len(gold_starts & {start for start, _ in spans[1:]})
        predicted_count += len(spans) - 1
        gold_count += len(gold_starts)
    return {
        "splitter": splitter_name,
        "boundaries": gold_count,
        "precision": round(100 * correct_count / predicted_count, 2),
        "recall": round(100 * correct_count / gold_count, 2),
        "F1": round(200 * correct_count / (predicted_count + gold_count), 2),
    }


def main():
    """Print the scores of each splitter."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a sentence on each line, a blank line between abstracts")
    parser.add_argument("--splitters", nargs="+", default=["rules"])
    arguments = parser.parse_args()
    abstracts = read_abstracts(arguments.data)
    print(format_rows([score_splitter(splitter_name, abstracts) for splitter_name in arguments.splitters]))


if __name__ == "__main__":
    main()
