"""The `report` command."""

from pathlib import Path

from remapcli.commands.predictors import create_predictor, open_project_model
from remapcli.core.errors import RemapError
from remapcli.core.files import write_atomically
from remapcli.core.project import Project

_HEADER_BYTES = 1000  # A report has its generator tag within this prefix.


def report(
    project: Project,
    output: str | Path = "report.html",
    *,
    model: str | Path | None = None,
    min_probability: float | None = None,
    precision: float | None = None,
    limit: int = 10_000,
) -> Path:
    """Write an HTML page of the `limit` most probable new edges. It replaces only an earlier report."""
    from remapcli.exporting.report import GENERATOR_TAG, render_report

    output_path = project.root / output
    if output_path.exists():
        with output_path.open("rb") as file:
            if GENERATOR_TAG.encode() not in file.read(_HEADER_BYTES):
                raise RemapError(f"{output_path} already exists, and is no report. Choose another --output.")
    predictor = create_predictor(project, open_project_model(project, model))
    ranked_edges = predictor.get_ranked_edges(
        predictor.saved_model.resolve_threshold(min_probability, precision)
    )
    page = render_report(predictor, ranked_edges, limit)
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", newline="")
    return output_path
