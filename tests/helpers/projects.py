"""Writing, configuring and inspecting test projects."""

import itertools
import json
import random
import re
import string
import subprocess
import sys
import tomllib

import msgspec
import tomlkit

import remapcli
from remapcli.core.resources import get_resource

FAST_SETTINGS = {
    "graph": {"heads": 2, "head_size": 8},
    "splits": {"folds": 3},
    "train": {
        "precision": "fp32",
        "text": {"epochs": 1},
        "graph": {"epochs": 2},
        "joint": {"epochs": 1},
        "pair_network": {"epochs": 2},
        "text_baseline": {"epochs": 1},
        "graph_baseline": {"epochs": 2},
    },
    "trees": {"rounds": 10},
}
SYNTHETIC_GOLD_PAIR_COUNT = 250

_SYNTHETIC_CONCEPT_COUNT = 72
_SYNTHETIC_LABELS_BY_GROUPS = {(0, 1): "may_cause", (1, 0): "may_be_caused_by", (2, 2): "ddx"}
_SYNTHETIC_PHRASES = {
    "may_cause": "is the usual cause of",
    "may_be_caused_by": "may be due to",
    "ddx": "can be mistaken for",
    "NA": "and also the",
}
_LIST_MODULES_SCRIPT = """
import os, sys

def check_open(event, arguments):
    assert event != "open" or os.path.abspath(str(arguments[0])) not in {forbidden_paths}, arguments

sys.addaudithook(check_open)
from remapcli.cli import main

try:
    main(sys.argv[1:])
except SystemExit as error:
    assert not error.code
print(*sys.modules)
"""


def write_config(root, **sections):
    """Write `sections` as the project's remap.toml."""
    values = json.loads(msgspec.json.encode(sections))
    (root / "remap.toml").write_text(tomlkit.dumps(values), encoding="utf-8")


def update_config(root, **overrides):
    """Merge `overrides` into the project's remap.toml, and return the project."""
    config = tomllib.loads((root / "remap.toml").read_text(encoding="utf-8"))
    write_config(root, **_merge_dicts(config, overrides))
    return remapcli.Project(root)


def _merge_dicts(base, overrides):
    return base | {
        key: _merge_dicts(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in overrides.items()
    }


def format_tsv(*rows):
    """Format rows as TSV. A row is a sequence of cells, or a string of cells separated by whitespace."""
    return "".join("\t".join(row.split() if isinstance(row, str) else row) + "\n" for row in rows)


def format_lexicon(*terms):
    """Format a term table with one concept for each term, whose id is the term."""
    return format_tsv("concept_id term", *((term, term) for term in terms))


def read_table_rows(project, table, *columns):
    """Return the rows of `remap show` as dicts, as the values of one column, or as tuples of several."""
    rows = list(remapcli.show(project, table))
    if len(columns) == 1:
        return [row[columns[0]] for row in rows]
    return [tuple(row[column] for column in columns) for row in rows] if columns else rows


def collect_pairs(rows):
    """Return the set of unordered (head, tail) pairs in `rows`."""
    return {frozenset((row["head"], row["tail"])) for row in rows}


def append_text(path, text):
    """Append `text` to a file."""
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def read_artifact_files(root):
    """Return the bytes of every artifact file, by relative path."""
    return {
        path.relative_to(root): path.read_bytes() for path in root.glob("artifacts/*/**/*") if path.is_file()
    }


def list_imported_modules(arguments, forbidden_paths=()):
    """Run the CLI in a new process, and return the top-level modules that it imported.

    The command must succeed, and must not open any of `forbidden_paths`.
    """
    script = _LIST_MODULES_SCRIPT.format(forbidden_paths=[str(path.absolute()) for path in forbidden_paths])
    command = [sys.executable, "-c", script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return {name.split(".")[0] for name in result.stdout.splitlines()[-1].split()}


def write_encoder(output_directory, **config_overrides):
    """Write a tiny BERT with random weights, and a vocabulary that covers any English text."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    characters = string.ascii_lowercase + string.digits
    corpus_text = get_resource("example/corpus/pages.jsonl").read_text("utf-8")
    tokens = [
        *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
        *characters,
        *string.punctuation,
        *(f"##{character}" for character in characters),
        *sorted(set(re.findall("[a-z]{2,}", corpus_text.lower()))),
    ]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(
        output_directory
    )
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    config = BertConfig(vocab_size=len(tokens), **sizes | config_overrides)
    BertModel(config).save_pretrained(output_directory)
    return output_directory


def write_synthetic_project(root, encoder):
    """Write a project whose labels can be learned from the text alone, and from the graph alone.

    Concepts are in three groups. Group 0 causes group 1, and the concepts of group 2 are each other's
    differential diagnoses. Each labelled pair has one sentence, which states its label.
    """
    rng = random.Random(0)
    concepts = [f"x{index}" for index in range(_SYNTHETIC_CONCEPT_COUNT)]
    triplets = []
    for head_index, tail_index in itertools.combinations(range(len(concepts)), 2):
        label = _SYNTHETIC_LABELS_BY_GROUPS.get((head_index % 3, tail_index % 3), "NA")
        if rng.random() < (0.4 if label == "NA" else 0.6):
            triplets.append((concepts[head_index], label, concepts[tail_index]))
    sentences = [f"{head} {_SYNTHETIC_PHRASES[label]} {tail} in women." for head, label, tail in triplets]
    edges = [(head, label, tail) for head, label, tail in triplets if label != "NA"]
    gold_triplets = rng.sample(triplets, SYNTHETIC_GOLD_PAIR_COUNT)

    root.mkdir()
    (root / "corpus.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in sentences))
    (root / "lexicon.tsv").write_text(format_lexicon(*concepts))
    (root / "triplets.tsv").write_text(format_tsv("head relation tail", *edges))
    (root / "gold.tsv").write_text(format_tsv("head relation tail", *gold_triplets))
    write_config(
        root,
        inputs={
            "corpus": "corpus.jsonl",
            "lexicon": "lexicon.tsv",
            "triplets": "triplets.tsv",
            "gold": "gold.tsv",
        },
        model={"encoder": encoder, "size": 16},
        graph={"heads": 2, "head_size": 8, "dropout": 0.1},
        train={
            "precision": "fp32",
            "text": {"epochs": 6, "encoder_learning_rate": 5e-3, "learning_rate": 5e-3},
            "graph": {"epochs": 10, "learning_rate": 1e-2},
            "pair_network": {"epochs": 4},
        },
        trees={"rounds": 40},
    )
    return root


def write_large_bag(root):
    """Add 30 sentences about one pair of the example project."""
    sentences = (f"Migraine causes headache in {count} patients." for count in range(30))
    (root / "corpus/large_bag.txt").write_text(" ".join(sentences))
