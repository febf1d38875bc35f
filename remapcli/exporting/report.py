"""The offline HTML report. All its content is one block of JSON, which its script inserts as text."""

import base64
import hashlib
import json
from collections.abc import Mapping
from string import Template
from typing import Any

import msgspec
import polars as pl

from remapcli.core.formatting import FORMULA_PREFIX_PATTERN
from remapcli.core.resources import get_resource
from remapcli.ehr.counts import MIN_CELL_COUNT
from remapcli.evaluation.calibration import compute_reliability_bins
from remapcli.evaluation.metrics import group_relation_indices
from remapcli.evaluation.ranking import sample_precision_recall_curve
from remapcli.exporting.citations import get_citation
from remapcli.prediction.paths import PathFinder
from remapcli.prediction.predictor import Predictor
from remapcli.prediction.saved_model import SavedModel
from remapcli.storage.artifacts import Artifact

GENERATOR_TAG = '<meta name="generator" content="remap">'
MAX_PATHS_PER_EDGE = 4


def render_report(predictor: Predictor, ranked_edges: Artifact, max_edges: int) -> str:
    """Return the HTML of a report on the first `max_edges` of `ranked_edges`."""
    saved_model = predictor.saved_model
    tables = {"edges": pl.DataFrame(ranked_edges.read("edges")[:max_edges]), **predictor.find_worst_errors()}
    edge_lists = {key: table.to_dicts() for key, table in tables.items()}
    edges = [edge for edge_list in edge_lists.values() for edge in edge_list]
    _add_paths_and_links(edges, PathFinder(predictor.known_edges.iter_rows()))
    path_concept_ids = sorted(
        {concept for edge in edges for path in edge["paths"] for concept in path["concepts"]}
    )
    stage_counts = predictor.collect_stage_counts() | {"predict": ranked_edges.manifest.counts}
    evaluation_paths = sorted(predictor.evaluations_directory.glob("[!.]*.json"))
    return _render_page(
        {
            "model": {
                "name": saved_model.directory.name,
                "key": saved_model.key,
                "encoder": saved_model.settings.model.encoder,
                "meaning": saved_model.describe_probability(),
            },
            **edge_lists,
            "names": {concept: predictor.concept_names.get(concept, concept) for concept in path_concept_ids},
            "symmetric": sorted(saved_model.schema.symmetric_relations),
            "risky": FORMULA_PREFIX_PATTERN,
            "stages": [[name, _suppress_small_cells(name, counts)] for name, counts in stage_counts.items()],
            "history": msgspec.to_builtins(saved_model.metadata.history),
            "metrics": [
                ["Validation pairs, which chose the thresholds", saved_model.metadata.validation],
                *(json.loads(path.read_bytes()) for path in evaluation_paths),
            ],
            "curves": _compute_curves(saved_model),
            "reliability": compute_reliability_bins(*saved_model.held_out),
        }
    )


def _add_paths_and_links(edges: list[dict[str, Any]], path_finder: PathFinder) -> None:
    for edge in edges:
        edge["paths"] = path_finder.find_paths(edge["head"], edge["tail"], MAX_PATHS_PER_EDGE)
        for sentence in edge["evidence"]:
            citation = get_citation(sentence["doc_id"])
            sentence["link"] = citation and citation.url


def _compute_curves(saved_model: SavedModel) -> list[tuple[str, list[list[float]]]]:
    """Return the held-out precision-recall curve of all relations, and of each."""
    labels, probabilities, weights = saved_model.held_out
    groups = group_relation_indices(saved_model.schema, None, by_relation=True)
    groups = {"all": groups.pop("micro"), **groups}
    return [
        (name, sample_precision_recall_curve(labels[:, indices], probabilities[:, indices], weights))
        for name, indices in groups.items()
    ]


def _suppress_small_cells(stage_name: str, counts: Mapping[str, int]) -> list[tuple[str, int | str]]:
    """Hide the counts that could identify a small group of patients."""
    suppressed_counts = range(1, MIN_CELL_COUNT) if stage_name == "cooccurrence" else ()
    return [
        (name, f"under {MIN_CELL_COUNT}" if count in suppressed_counts else count)
        for name, count in counts.items()
    ]


def _render_page(content: Mapping[str, Any]) -> str:
    sources = {
        extension: get_resource(f"report/report.{extension}").read_text(encoding="utf-8")
        for extension in ("html", "css", "js")
    }
    # The page's Content Security Policy allows the script with this hash, and no request.
    script_hash = base64.b64encode(hashlib.sha256(sources["js"].encode()).digest()).decode()
    content_json = json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return Template(sources["html"]).substitute(
        sources, data=content_json, script_hash=script_hash, generator_tag=GENERATOR_TAG
    )
