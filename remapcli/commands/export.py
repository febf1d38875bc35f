"""The `export` command."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal, get_args

from remapcli.commands.predictors import create_predictor, open_project_model
from remapcli.core.columns import PAIR
from remapcli.core.errors import RemapError
from remapcli.core.files import reject_existing_paths, write_atomically
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.prediction.predictor import Predictor, PubTatorSource

if TYPE_CHECKING:
    from remapcli.exporting.writers import ExportGraph

ExportFormat = Literal["tsv", "parquet", "jsonl", "graphml", "kgx", "neo4j", "dgl", "pubtator"]
DIRECTORY_FORMATS = ("kgx", "neo4j", "dgl")
_OVERWRITE_HINT = "Choose another --output, or pass --overwrite."


def export(
    project: Project,
    output: str | Path | None = None,
    *,
    format: str | None = None,
    model: str | Path | None = None,
    min_probability: float | None = None,
    precision: float | None = None,
    with_graph: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write the new edges to a file or directory, and return its path.

    Args:
        format: The default is the extension of `output`, or "tsv".
        with_graph: Also write the known edges.
    """
    format = format or (Path(output).suffix[1:].lower() if output else "tsv")
    if format not in get_args(ExportFormat):
        raise RemapError(f"choose a --format from {', '.join(get_args(ExportFormat))}.")
    default_name = format if format in DIRECTORY_FORMATS else f"edges.{format}"
    output_path = project.root / (output or f"exports/{default_name}")
    if format not in DIRECTORY_FORMATS and not overwrite:
        reject_existing_paths([output_path], _OVERWRITE_HINT)
    predictor = create_predictor(project, open_project_model(project, model))
    threshold = predictor.saved_model.resolve_threshold(min_probability, precision)
    if format == "pubtator":
        _write_pubtator(predictor, threshold, output_path)
    else:
        _write_graph(_collect_graph(predictor, threshold, with_graph), format, output_path, overwrite)
    return output_path


def _write_pubtator(predictor: Predictor, min_probability: float, output_path: Path) -> None:
    if not isinstance(predictor, PubTatorSource):
        raise RemapError(
            "PubTator holds the relations of single documents, so it needs a document-level model."
        )
    with write_atomically(output_path) as path, path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(predictor.format_pubtator(min_probability))


def _collect_graph(predictor: Predictor, min_probability: float, with_known_edges: bool) -> ExportGraph:
    import polars as pl

    from remapcli.exporting.writers import ExportGraph

    edges = pl.DataFrame(predictor.get_ranked_edges(min_probability).read("edges"))
    edges = edges.with_columns(origin=pl.lit("predicted"))
    if with_known_edges:
        names = {f"{side}_name": pl.col(side).replace(predictor.concept_names) for side in PAIR}
        known_edges = predictor.known_edges.with_columns(**names, origin=pl.lit("known"))
        edges = pl.concat([edges, known_edges], how="diagonal")
    if edges.is_empty():
        raise RemapError(
            "no new edge reaches the threshold, so there is nothing to export. Lower --min-probability."
        )
    nodes = (
        pl.concat([edges["head"], edges["tail"]])
        .unique()
        .sort()
        .to_frame("concept_id")
        .join(
            pl.DataFrame(predictor.lexicon.read("concepts")),
            on="concept_id",
            how="left",
            maintain_order="left",
        )
        .with_columns(pl.col("name").fill_null(pl.col("concept_id")), pl.col("semantic_types").fill_null([]))
    )
    forward_names = {directed.relation for directed in predictor.schema.directed_relations}
    predicates = {
        name: label for name, label in predictor.project.settings.predicates.items() if label in forward_names
    }
    return ExportGraph(edges, nodes, predicates, predictor.schema.symmetric_relations)


def _write_graph(graph: ExportGraph, format_name: str, output_path: Path, overwrite: bool) -> None:
    """Write to a temporary directory first, so that no file is replaced unless all were written."""
    from remapcli.exporting.writers import WRITERS

    output_path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=output_path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, "output")
        WRITERS[format_name](graph, temporary_path)
        targets = {path: output_path / path.name for path in temporary_path.glob("*")} or {
            temporary_path: output_path
        }
        if not overwrite:
            reject_existing_paths(targets.values(), _OVERWRITE_HINT)
        for path, target_path in targets.items():
            target_path.parent.mkdir(exist_ok=True)
            path.replace(target_path)
    logger.info("Wrote %s edges.", f"{len(graph.edges):,}")
