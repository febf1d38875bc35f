"""Synthetic abstracts, in which the verb between a chemical and a disease determines the relation."""

import random
from itertools import product
from typing import NamedTuple

from tests.helpers.projects import write_config

VERBS = {"causes": "induces", "treats": "prevents", None: "with"}
CHEMICALS = {
    f"D{100000 + index}": f"{consonant}{vowel}ol"
    for index, (consonant, vowel) in enumerate(product("bcdf", "aeiou"))
}
DISEASES = {
    f"D{200000 + index}": f"{consonant}{vowel}itis"
    for index, (consonant, vowel) in enumerate(product("gklm", "aeiou"))
}
CONCEPT_NAMES = CHEMICALS | DISEASES
CHEMICAL, OTHER_CHEMICAL, *_ = CHEMICALS
DISEASE, OTHER_DISEASE, *_ = DISEASES
DEFAULT_TITLE = "A report."
DOCUMENT_PHASE = {"epochs": 6, "batch_size": 4, "learning_rate": 0.004, "encoder_learning_rate": 0.002}
FAST_DOCUMENT_SETTINGS = {
    "documents": {"size": 32, "graph_size": 8, "dropout": False},
    "trees": {"rounds": 30},
    "train": {"precision": "fp32", "document": DOCUMENT_PHASE, "document_graph": {"epochs": 1}},
}


class Abstract(NamedTuple):
    """An abstract before formatting."""

    doc_id: int
    segments: list  # as in `format_abstract`
    relations: list[tuple[str, str, str]]  # relation, head and tail


def format_abstract(doc_id, segments, relations=(), title=DEFAULT_TITLE):
    """Return one PubTator record.

    Args:
        segments: Each is plain text, or a mention: a key of `CONCEPT_NAMES` or a tuple (text, type, ids).
    """
    text = ""
    lines = []
    for segment in segments:
        if segment in CONCEPT_NAMES:
            segment = (CONCEPT_NAMES[segment], "Chemical" if segment in CHEMICALS else "Disease", segment)
        if isinstance(segment, tuple):
            mention_text, semantic_type, concept_ids = segment
            start = len(title) + 1 + len(text)
            end = start + len(mention_text)
            lines.append(f"{doc_id}\t{start}\t{end}\t{mention_text}\t{semantic_type}\t{concept_ids}")
            text += mention_text + " "
        else:
            text += segment + " "
    lines += ["\t".join((str(doc_id), *relation)) for relation in relations]
    return "\n".join([f"{doc_id}|t|{title}", f"{doc_id}|a|{text.strip()}", *lines, "", ""])


def generate_abstracts(first_id, count):
    """Return `count` abstracts with consecutive ids, each generated with its id as the seed."""
    abstracts = []
    for doc_id in range(first_id, first_id + count):
        rng = random.Random(doc_id)
        chemicals = rng.sample(list(CHEMICALS), 2)
        diseases = rng.sample(list(DISEASES), 2)
        segments = []
        relations = []
        for chemical, disease, relation in zip(chemicals, diseases, rng.sample(list(VERBS), 2), strict=True):
            segments += ["The", chemical, VERBS[relation], disease, "in adults."]
            if relation:
                relations.append((relation, chemical, disease))
        if relations and rng.random() < 0.5:
            segments += rng.choice([["It is common."], ["The", chemicals[-1], "is common."]])
        abstracts.append(Abstract(doc_id, segments, relations))
    return abstracts


TRAIN_ABSTRACTS = generate_abstracts(10000, 60)
DEV_ABSTRACTS = generate_abstracts(20000, 20)
TEST_ABSTRACTS = generate_abstracts(30000, 20)


def format_corpus(abstracts, include_relations=True):
    """Return a PubTator file. An abstract that ends with "common." gets an empty title."""
    records = []
    for doc_id, segments, relations in abstracts:
        title = "" if segments[-1].endswith("common.") else DEFAULT_TITLE
        records.append(format_abstract(doc_id, segments, relations if include_relations else (), title))
    return "".join(records)


def format_labels(abstracts):
    """Return a label file with no header."""
    return "".join(
        f"{doc_id}\t{relation}\t{head}\t{tail}\n"
        for doc_id, _, relations in abstracts
        for relation, head, tail in relations
    )


def format_graph(abstracts):
    """Return a triplet table in which each edge cites the abstract that states it."""
    rows = (
        f"MESH:{head}\t{relation}\tMESH:{tail}\t{doc_id}\n"
        for doc_id, _, relations in abstracts
        for relation, head, tail in relations
    )
    return "head\trelation\ttail\tpmids\n" + "".join(rows)


def write_document_project(root, encoder="unused", **config):
    """Write a document-level project with fast settings, and return `root`.

    Args:
        config: For a key of [inputs], the file's content or a dict of file names and contents. For any other
            table of the configuration, a dict of settings.
    """
    root.mkdir(exist_ok=True)
    inputs = {}
    tables = {**FAST_DOCUMENT_SETTINGS, "model": {"level": "document", "encoder": encoder}}
    for key, content in config.items():
        if key in ("relations", "predicates", *tables):
            tables[key] = tables.get(key, {}) | content
            continue
        files = content if isinstance(content, dict) else {f"{key}.txt": content}
        for name, text in files.items():
            (root / name).write_text(text, encoding="utf-8")
        inputs[key] = list(files)
    write_config(root, inputs=inputs, **tables)
    return root


def write_annotated_project(root, encoder="unused", **config):
    """Write a project with annotated training, validation and gold sets, and a graph."""
    default_inputs = {
        "corpus": format_corpus(TRAIN_ABSTRACTS),
        "validation": format_corpus(DEV_ABSTRACTS),
        "gold": format_corpus(TEST_ABSTRACTS),
        "triplets": format_graph(TRAIN_ABSTRACTS + DEV_ABSTRACTS + TEST_ABSTRACTS[:10]),
    }
    return write_document_project(root, encoder, **(default_inputs | config))
