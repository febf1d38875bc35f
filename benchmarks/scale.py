"""Time and memory at scale: ten times a corpus, two workers, a whole UMLS, and 50 million diagnoses."""

import shutil
import sys
from collections import defaultdict
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import formats
import msgspec
import numpy as np
import polars as pl
from common import create_parser, delete_outputs, measure_command, open_workspace, prepare_project
from generated import SyntheticWorld

import remapcli
from remapcli.core.formatting import format_rows
from remapcli.levels import create_pipeline
from remapcli.storage.artifacts import Artifact

# Each of the nine copies of the corpus starts its sentences with one of these words.
COPY_PREFIXES = ["Also", "Thus", "Here", "Then", "Still", "Again", "Often", "Yet", "Now"]
REPLACED_CONCEPT_FRACTION = 0.25  # of a copy's (document, concept) pairs
PARALLEL_COMMANDS = ["build-corpus", "link-entities"]
INPUT_PATTERNS = {
    "corpus": "corpus/*",
    "lexicon": "lexicon.tsv*",
    "triplets": "triplets.tsv",
    "gold": "annotated.tsv",
    "hierarchy": "hierarchy.tsv",
}
UMLS_CONCEPT_COUNT = 400_000
UMLS_EDGE_COUNT = 2_000_000
UMLS_DOCUMENT_COUNT = 50_000
DIAGNOSIS_COUNT = 50_000_000
DIAGNOSIS_CODE_COUNT = 15_000


class Sentence(NamedTuple):
    """A row of the corpus's sentence table. `doc` is the document's index in its shard."""

    row_index: int
    doc: int
    doc_id: str
    is_title: bool
    heading: str
    start: int
    text: str


def build_row(name, measurement, note=""):
    """Return a row of the results table, and print it to stderr as progress."""
    print(name, measurement, note, file=sys.stderr)
    return {
        "benchmark": name,
        "s": round(measurement.wall_seconds, 1),
        "MB": round(measurement.peak_megabytes),
        "note": note,
    }


def read_counts(root, stage):
    """Return the counters of a stage's manifest."""
    return Artifact.open(root / "artifacts" / stage).manifest.counts


def get_data_inputs(data_directory):
    """Return the [inputs] table for the files of `data_directory`."""
    return {key: str(data_directory.absolute() / pattern) for key, pattern in INPUT_PATTERNS.items()}


def write_tenfold_inputs(data_directory, original_root, directory):
    """Write nine copies of the corpus, and return an [inputs] table with them and the original.

    Each copy rewords every sentence and replaces some concepts, so that it adds new pairs.
    """
    artifacts = create_pipeline(remapcli.Project(original_root)).ensure_artifacts("mentions")
    is_outermost = ~pl.col("nested")
    mention_texts = pl.DataFrame(artifacts["mentions"].read("mentions")).filter(is_outermost)["text"]
    rng = np.random.default_rng(0)
    for shard_index, part in enumerate(artifacts["mentions"].get_parts("mentions")):
        sentence_table = pl.scan_parquet(artifacts["corpus"].get_table_path(part.source, "sentences"))
        sentence_table = sentence_table.with_row_index("row_index").select(Sentence._fields).collect()
        sentences = list(map(Sentence._make, sentence_table.iter_rows()))
        mentions_path = artifacts["mentions"].get_table_path(part.key, "mentions")
        mentions = pl.read_parquet(mentions_path).filter(is_outermost)
        for copy_index, prefix in enumerate(COPY_PREFIXES):
            replacements = sample_replacements(mentions, mention_texts, copy_index, rng)
            path = directory / "corpus" / f"{copy_index}-{shard_index:03}.jsonl.gz"
            formats.write_text(path, format_document_copies(sentences, replacements, prefix))
    inputs = get_data_inputs(data_directory)
    return inputs | {"corpus": [inputs["corpus"], "corpus"]}


def sample_replacements(mentions, mention_texts, seed, rng):
    """Return (start, end, new text) for the mentions to replace, by sentence index and last mention first."""
    concepts = mentions.select("doc", "concept_id").unique().sort(pl.all())
    concepts = concepts.sample(fraction=REPLACED_CONCEPT_FRACTION, seed=seed)
    new_texts = mention_texts[rng.integers(len(mention_texts), size=len(concepts))]
    replaced_mentions = mentions.join(concepts.with_columns(new_text=new_texts), on=["doc", "concept_id"])
    rows = replaced_mentions.sort("start", descending=True).select("sentence", "start", "end", "new_text")
    replacements = defaultdict(list)
    for sentence_index, start, end, new_text in rows.iter_rows():
        replacements[sentence_index].append((start, end, new_text))
    return replacements


def format_document_copies(sentences, replacements, prefix):
    """Yield a JSON line for each document, with `replacements` applied and `prefix` before each sentence."""
    for (_, document_id), document_sentences in groupby(sentences, attrgetter("doc", "doc_id")):
        record = {"id": f"{prefix}-{document_id}", "sections": []}
        for (is_title, heading), section in groupby(document_sentences, attrgetter("is_title", "heading")):
            texts = [replace_mentions(sentence, replacements) for sentence in section]
            if is_title:
                record["title"] = texts[0]
            else:
                section_text = " ".join(f"{prefix} {text}" for text in texts)
                record["sections"].append({"heading": heading, "text": section_text})
        yield msgspec.json.encode(record).decode() + "\n"


def replace_mentions(sentence, replacements):
    """Return the sentence's text with its replacements applied. Their offsets are into the document."""
    text = sentence.text
    for start, end, new_text in replacements.get(sentence.row_index, ()):
        text = text[: start - sentence.start] + new_text + text[end - sentence.start :]
    return text


def prepare_corpus_projects(data_directory, workspace):
    """Return the roots of the project with the original corpus and of the one with the tenfold corpus."""
    original_root = prepare_project(workspace / "once", lambda _: get_data_inputs(data_directory))
    write_inputs = partial(write_tenfold_inputs, data_directory, original_root)
    return original_root, prepare_project(workspace / "tenfold", write_inputs)


def measure_growth(data_directory, workspace):
    """Yield rows for building bags from the original corpus, from the tenfold one, and with no change."""
    original_root, tenfold_root = prepare_corpus_projects(data_directory, workspace)
    measurements = []
    for root in (original_root, tenfold_root):
        delete_outputs(root)
        measurement = measure_command(root, "build-bags")
        measurements.append(measurement)
        character_count = read_counts(root, "corpus")["characters"]
        pair_count = read_counts(root, "associations")["pairs that share a sentence"]
        sentence_count = read_counts(root, "bags")["sentences"]
        disk_bytes = sum(path.stat().st_size for path in root.glob("artifacts/**/*.parquet"))
        note = (
            f"{pair_count:,} pairs, {sentence_count:,} sentences in bags, {disk_bytes / 1e6:,.0f} MB on disk"
        )
        yield build_row(
            f"raw files to bags, {character_count / 1e6:,.0f} million characters", measurement, note
        )
    original, tenfold = measurements
    time_ratio = tenfold.wall_seconds / original.wall_seconds
    memory_ratio = tenfold.peak_megabytes / original.peak_megabytes
    note = f"tenfold corpus: {time_ratio:.1f} times the time, {memory_ratio:.2f} times the memory"
    yield build_row("the same, with nothing changed", measure_command(tenfold_root, "build-bags"), note)


def measure_workers(data_directory, workspace):
    """Yield rows that compare two workers with one, on the tenfold corpus as many files and as one."""
    _, tenfold_root = prepare_corpus_projects(data_directory, workspace)

    def write_single_file_inputs(root):
        with (root / "corpus.jsonl.gz").open("wb") as file:
            for path in remapcli.Project(tenfold_root).get_input_paths("corpus"):
                file.write(path.read_bytes())
        return get_data_inputs(data_directory) | {"corpus": "corpus.jsonl.gz"}

    single_file_root = prepare_project(workspace / "single", write_single_file_inputs)
    for layout, root in {"many files": tenfold_root, "one file": single_file_root}.items():
        measurements = {}
        for worker_count in (1, 2):
            delete_outputs(root)
            measure_command(root, "show", "concepts")  # Builds the lexicon, so that linking excludes it.
            for command in PARALLEL_COMMANDS:
                measurements[command, worker_count] = measure_command(
                    root, command, "--workers", worker_count
                )
        for command in PARALLEL_COMMANDS:
            serial_seconds = measurements[command, 1].wall_seconds
            parallel = measurements[command, 2]
            note = f"one worker: {serial_seconds:.1f} s, speedup {serial_seconds / parallel.wall_seconds:.2f}"
            yield build_row(f"{command}, {layout}, two workers", parallel, note)
        delete_outputs(root)


def measure_umls(_data_directory, workspace):
    """Yield rows for indexing a generated UMLS, and for linking with it."""

    def write_inputs(root):
        world = SyntheticWorld(UMLS_CONCEPT_COUNT, UMLS_EDGE_COUNT)
        lexicon_inputs = formats.write_umls(root, world, rows_per_term=8)
        documents = world.generate_documents(UMLS_DOCUMENT_COUNT)
        return lexicon_inputs | formats.create_corpus_writers(documents)["JSON Lines"](root)

    root = prepare_project(workspace / "umls", write_inputs)
    measurement = measure_command(root, "show", "concepts")
    with (root / "META" / "MRCONSO.RRF").open("rb") as file:
        row_count = sum(1 for _ in file)
    counts = read_counts(root, "lexicon")
    note = f"{row_count:,} rows, {counts['terms']:,} terms, {counts['spellings']:,} spellings"
    yield build_row("indexing UMLS", measurement, note)

    measure_command(root, "build-corpus")
    for worker_count in (1, 2, 4):
        shutil.rmtree(root / "artifacts" / "mentions", ignore_errors=True)
        measurement = measure_command(root, "link-entities", "--workers", worker_count)
        yield build_row(f"linking with it, {worker_count} worker(s)", measurement)


def measure_records(_data_directory, workspace):
    """Yield the row for counting co-occurrences in generated diagnoses."""

    def write_inputs(root):
        world = SyntheticWorld(DIAGNOSIS_CODE_COUNT, edge_count=100)
        return formats.create_record_writers(world, DIAGNOSIS_COUNT, DIAGNOSIS_CODE_COUNT)["diagnoses"](root)

    root = prepare_project(workspace / "records", write_inputs)
    measurement = measure_command(root, "build-cooccurrence")
    counts = read_counts(root, "cooccurrence")
    note = f"{counts['rows']:,} rows, {counts['patients']:,} patients, {counts['pairs']:,} pairs"
    yield build_row("co-occurrence", measurement, note)


SECTIONS = {
    "growth": measure_growth,
    "workers": measure_workers,
    "umls": measure_umls,
    "records": measure_records,
}


def main():
    """Run the selected sections, and print one table."""
    argument_parser = create_parser(__doc__)
    argument_parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the sections to run"
    )
    argument_parser.add_argument(
        "--keep", type=Path, help="a directory that keeps the inputs for the next run"
    )
    arguments = argument_parser.parse_args()
    rows = []
    with open_workspace(arguments.keep) as workspace:
        for section in arguments.only:
            rows += SECTIONS[section](arguments.data, workspace)
    print(format_rows(rows))


if __name__ == "__main__":
    main()
