"""Time the Python API in one process, and write each call's seconds as JSON. everything.py runs this."""

import argparse
import json
from itertools import islice
from pathlib import Path

from common import time_call

import remapcli
from remapcli.modeling.directories import list_model_directories

PAIRS_PER_DOCUMENT = 10
MAX_JOINED_DOCUMENTS = 20  # in the text that score_pairs() reads


def main():
    """Time each call with the project's latest model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("output_path", type=Path)
    parser.add_argument("document_count", type=int)
    arguments = parser.parse_args()

    project = remapcli.Project(arguments.project)
    documents = islice(remapcli.show(project, "documents"), arguments.document_count + 1)
    texts = [document["text"] for document in documents]
    triplets = islice(remapcli.show(project, "triplets"), PAIRS_PER_DOCUMENT * len(texts))
    pairs = [(triplet["head"], triplet["tail"]) for triplet in triplets]
    model = remapcli.load_model(list_model_directories(project)[-1])
    calls = {
        "predict(), saved scores": lambda: remapcli.predict(project),
        "score_text(), the first call": lambda: model.score_text(texts[0]),
        "score_text(), a later call": lambda: model.score_text(texts[1]),
    }
    # The document level cannot score a pair that the text does not mention.
    if project.settings.model.level == "bag":
        joined_text = "\n\n".join(texts[:MAX_JOINED_DOCUMENTS])
        calls["score_pairs(), with text"] = lambda: model.score_pairs(pairs, joined_text)
    arguments.output_path.write_text(json.dumps({name: time_call(call) for name, call in calls.items()}))


if __name__ == "__main__":
    main()
