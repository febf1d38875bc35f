"""The `predict` and `explain` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from remapcli.commands.load_model import score_standalone_text
from remapcli.commands.predictors import create_predictor, open_project_model
from remapcli.core.errors import RemapError, make_input_error
from remapcli.core.project import Project
from remapcli.core.relations import Schema
from remapcli.prediction.saved_model import Pairs

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from remapcli.prediction.explanation import Explanation


def predict(
    project: Project,
    *,
    model: str | Path | None = None,
    concept: str | None = None,
    relation: str | None = None,
    pairs: str | Path | None = None,
    text: str | None = None,
    corpus: Sequence[str] = (),
    min_probability: float | None = None,
    precision: float | None = None,
) -> pa.Table:
    """Return the corpus's new edges by descending probability, or score one concept, a pair file or a text.

    Args:
        relation: Keep only this relation. With `concept`, it is read from that concept: "gout" and
            "may_be_caused_by" give the causes of gout.
        corpus: Files to read in place of `inputs.corpus`.
        precision: Use the threshold that reaches this precision on held-out pairs.
    """
    import polars as pl

    query_count = sum(query is not None for query in (concept, pairs, text))
    if query_count > 1:
        raise RemapError("give only one of --concept, --pairs and --text.")
    saved_model = open_project_model(project, model)
    schema = saved_model.schema
    relation_index = None if relation is None else schema.parse_relation_option("--relation", relation)
    threshold = saved_model.resolve_threshold(min_probability, precision, 0 if query_count else None)
    write_directory = None
    if corpus:  # Its artifacts are built apart, so that the project's own stay up to date.
        project = project.with_overrides({"inputs.corpus": corpus})
        write_directory = project.root / "predictions" / "artifacts"
    named_pairs = None if pairs is None else _read_pair_file(project.root / pairs)
    has_corpus = project.frozen or bool(project.get_input_patterns("corpus"))
    concept_id = None

    if text is not None or (named_pairs is not None and not has_corpus):
        edges = score_standalone_text(saved_model, text or "", named_pairs).filter(
            pl.col("probability") >= threshold
        )
    else:
        predictor = create_predictor(project, saved_model, write_directory)
        if named_pairs is not None:
            edges = predictor.score_pairs(predictor.resolve_pair_ids(named_pairs), threshold)
        elif concept is not None:
            concept_id = predictor.resolve_concept_id(concept)
            edges, _ = predictor.predict_new_edges(threshold, concept_id)
        else:
            edges = pl.DataFrame(predictor.get_ranked_edges(threshold).read("edges"))
    if relation_index is not None:
        edges = _filter_by_relation(edges, schema, relation_index, concept_id)
    return edges.to_arrow()


def explain(
    project: Project, first: str, second: str, *, model: str | Path | None = None, full: bool = False
) -> Explanation:
    """Return a pair's scores, sentences and paths. `full` rescores a pair that `predict` pruned."""
    predictor = create_predictor(project, open_project_model(project, model))
    first_id = predictor.resolve_concept_id(first)
    second_id = predictor.resolve_concept_id(second)
    if first_id == second_id:
        raise RemapError(f"{first!r} and {second!r} are the same concept, {first_id}.")
    return predictor.explain_pair((first_id, second_id), full=full)


def _read_pair_file(path: Path) -> Pairs:
    from remapcli.readers.tables.reader import read_rows

    if not path.is_file():
        raise make_input_error(path, None, "no such file of pairs. Its path is relative to the project.")
    return [(head, tail) for _, (head, tail) in read_rows(path, {"head": ("subject",), "tail": ("object",)})]


def _filter_by_relation(
    edges: pl.DataFrame, schema: Schema, relation_index: int, concept_id: str | None
) -> pl.DataFrame:
    directed = schema.directed_relations[relation_index]
    edges = edges.filter(relation=directed.relation)
    if concept_id is None or directed.relation in schema.symmetric_relations:
        return edges
    return edges.filter(edges["tail" if directed.is_inverse else "head"] == concept_id)
