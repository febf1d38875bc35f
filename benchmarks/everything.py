"""Time each command, the Python API, each reader and each export, on small and large generated inputs."""

import argparse
import json
import sys
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, get_args

import formats
import polars as pl
from common import BERT_TINY, measure_command, measure_process, open_workspace, prepare_project
from document_formats import format_pubtator
from generated import SyntheticWorld

from remapcli.commands.export import ExportFormat
from remapcli.core.formatting import format_rows


class InputSize(NamedTuple):
    """The sizes of the generated inputs."""

    document_count: int
    annotated_document_count: int  # for the document level
    concept_count: int
    edge_count: int
    diagnosis_count: int
    reader_concept_count: int  # for the readers of vocabularies
    reader_edge_count: int  # for the readers of graphs


SIZES = {
    "small": InputSize(500, 100, 400, 1500, 20_000, 400, 1500),
    "large": InputSize(50_000, 2000, 10_000, 20_000, 5_000_000, 100_000, 1_000_000),
}
SECTIONS = ("readers", "bag", "document")
PHASE_NAMES = ("text", "graph", "joint", "pair_network", "document", "document_graph")
TRAIN_SETTINGS = {name: {"epochs": 1} for name in PHASE_NAMES}
STAGE_COMMANDS = (
    "build-corpus",
    "link-entities",
    "scrape-triplets",
    "merge-triplets",
    "build-cooccurrence",
    "sample-negatives",
    "build-bags",
)
BAG_ONLY_COMMANDS = ("scrape-triplets", "build-cooccurrence", "sample-negatives")


def measure_readers(directory, size, name_filters):
    """Yield the name and Measurement of each reader whose name contains one of `name_filters`."""

    @cache
    def get_reader_world():
        return SyntheticWorld(size.reader_concept_count, size.reader_edge_count)

    def create_corpus_writers():
        documents = SyntheticWorld(size.concept_count, size.edge_count).generate_documents(
            size.document_count
        )
        return formats.create_corpus_writers(documents)

    def create_record_writers():
        return formats.create_record_writers(get_reader_world(), size.diagnosis_count, size.concept_count)

    for input_kind, command, create_writers in (
        ("corpus", "build-corpus", create_corpus_writers),
        ("vocabulary", "show concepts", lambda: formats.create_lexicon_writers(get_reader_world())),
        ("graph", "merge-triplets", lambda: formats.create_graph_writers(get_reader_world())),
        ("records", "build-cooccurrence", create_record_writers),
    ):
        for format_name, write_inputs in create_writers().items():
            name = f"{input_kind}: {format_name}"
            if any(name_filter in name for name_filter in name_filters):
                root = prepare_project(directory / f"{input_kind} {format_name}", write_inputs)
                yield name, measure_command(root, *command.split())


def write_bag_inputs(size, directory):
    """Write every kind of input that the bag level reads, and return the [inputs] table."""
    world = SyntheticWorld(size.concept_count, size.edge_count)
    documents = world.generate_documents(size.document_count)
    text_edges = documents["edges"].explode().drop_nulls().struct.unnest().unique().sort(pl.all())
    gold_edges = text_edges.sample(len(text_edges) // 10, seed=0)
    return {
        **formats.create_corpus_writers(documents)["JSON Lines"](directory),
        **formats.create_lexicon_writers(world)["term table"](directory),
        **formats.create_graph_writers(world)["triplet table"](directory),
        **formats.create_record_writers(world, size.diagnosis_count, size.concept_count)["diagnoses"](
            directory
        ),
        **formats.write_pages(directory, world, size.document_count // 100),
        "gold": formats.write_table(directory / "gold.tsv", gold_edges),
    }


def write_document_inputs(size, directory):
    """Write an annotated corpus, a gold file and a graph, and return the [inputs] table."""
    world = SyntheticWorld(size.concept_count, size.edge_count)

    def write_pubtator(file_name, document_count, first_id):
        documents = world.generate_documents(document_count, first_id, max_sentences=400)
        return formats.write_text(
            directory / file_name, map(format_pubtator, documents.iter_rows(named=True))
        )

    return {
        "corpus": write_pubtator("corpus.pubtator", size.annotated_document_count, 1_000_000),
        "gold": write_pubtator("gold.pubtator", size.annotated_document_count // 5, 2_000_000),
        "triplets": formats.create_graph_writers(world)["triplet table"](directory)["triplets"],
    }


def list_commands(level):
    """Return a level's commands in dependency order, so that each does only its own work."""
    if level == "bag":
        stage_commands = STAGE_COMMANDS
        export_formats = [name for name in get_args(ExportFormat) if name != "pubtator"]
        experiment = "prior"
    else:
        stage_commands = [command for command in STAGE_COMMANDS if command not in BAG_ONLY_COMMANDS]
        export_formats = ["pubtator"]
        experiment = "no-graph"
    return [
        *stage_commands,
        "train",
        "evaluate",
        "predict",
        "run",
        "status",
        "show mentions --json",
        "predict --json",
        "predict --concept {head}",
        "explain {head} {tail}",
        "report",
        *(f"export --with-graph --format {name}" for name in export_formats),
        f"compare --seeds 1 --models {experiment}",
    ]


def measure_level(directory, size, level, encoder, last_command):
    """Yield the name and Measurement of each command and API call, or only those up to `last_command`."""
    write_inputs = partial(write_bag_inputs if level == "bag" else write_document_inputs, size)
    root = prepare_project(
        directory / level, write_inputs, model={"encoder": encoder, "level": level}, train=TRAIN_SETTINGS
    )
    # The first edge joins two hubs, so it has the largest bag.
    hub_edge = SyntheticWorld(size.concept_count, size.edge_count).edges.row(0, named=True)
    if level == "bag":
        example_root = root / "artifacts" / "example"
        yield "init --example", measure_command(directory, "init", "--example", example_root)
    for command in list_commands(level):
        name = f"{level}: {command.format(head='HUB', tail='HUB')}"
        yield name, measure_command(root, *command.format(**hub_edge).split())
        if command == last_command:
            return

    output_path = root / "artifacts" / "api.json"
    script_path = Path(__file__).with_name("api_calls.py")
    process = measure_process(script_path, root, output_path, size.document_count // 500, one_core=False)
    for call_name, seconds in json.loads(output_path.read_text()).items():
        # Memory is measured only for the whole process.
        yield f"{level}: {call_name}", process._replace(wall_seconds=seconds)


def parse_arguments():
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=BERT_TINY)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="the sections to run")
    parser.add_argument(
        "--readers", nargs="+", default=[""], help="run only the readers whose names contain one of these"
    )
    parser.add_argument(
        "--stop-after",
        choices=[command for command in list_commands("document") if " " not in command],
        help="the last command to run at each level",
    )
    parser.add_argument("--keep", type=Path, help="a directory that keeps the inputs for the next run")
    return parser.parse_args()


def main():
    """Run the selected sections at each size, and print one table."""
    arguments = parse_arguments()
    rows = {}
    with open_workspace(arguments.keep) as workspace:
        for size_name in arguments.sizes:
            size = SIZES[size_name]
            directory = workspace / size_name
            directory.mkdir(exist_ok=True)
            for section in arguments.only:
                if section == "readers":
                    results = measure_readers(directory, size, arguments.readers)
                else:
                    results = measure_level(directory, size, section, arguments.encoder, arguments.stop_after)
                for name, measurement in results:
                    seconds = round(measurement.wall_seconds, 1)
                    megabytes = round(measurement.peak_megabytes)
                    print(size_name, name, seconds, megabytes, file=sys.stderr)
                    row = rows.setdefault(name, {"benchmark": name})
                    row[f"{size_name}, s"] = seconds
                    row[f"{size_name}, MB"] = megabytes
    print(format_rows(list(rows.values())))


if __name__ == "__main__":
    main()
