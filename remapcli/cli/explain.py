"""The options and output of `remap explain`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import remapcli
from remapcli.cli.options import AsJson, Directory, Frozen, ModelName
from remapcli.core.formatting import escape_control_characters, format_marked_sentence, format_rows

SCORE_TITLES = {"probability": "probability", "text_score": "text", "graph_score": "graph"}
CONTEXT_LENGTH = 120  # characters around the two mentions


def explain(
    first: Annotated[str, typer.Argument(metavar="A", help="A concept's name or id.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    directory: Directory = Path(),
    model: ModelName = None,
    limit: Annotated[int, typer.Option(min=1, help="Sentences to print.")] = 5,
    full: Annotated[
        bool, typer.Option("--full", help="Run the whole model on a pair that was pruned.")
    ] = False,
    as_json: AsJson = False,
    frozen: Frozen = False,
) -> None:
    """Show a pair's scores, sentences and paths."""
    project = remapcli.Project(directory, frozen=frozen)
    explanation = remapcli.explain(project, first, second, model=model, full=full)
    if as_json:
        print(json.dumps(asdict(explanation), indent=2))
        return
    names = {concept_id: " ".join(name.split()) for concept_id, name in explanation.names.items()}
    lines = [
        *_format_scores(explanation.edges),
        *(
            f"In the graph already: {names[head]} {label} {names[tail]}"
            for head, label, tail in explanation.known
        ),
        *_format_sentences(explanation.sentences, limit),
        "\nPaths:" if explanation.paths else "\nNo path of two or three steps joins them.",
        *(_format_path(path, names, explanation.symmetric) for path in explanation.paths),
    ]
    print(escape_control_characters("\n".join(lines)))


def _format_scores(edges: list[dict[str, Any]]) -> list[str]:
    if not edges:
        return ["No score: the pair has neither a sentence nor an edge, or fits no relation."]
    rows = [
        {"head": edge["head_name"], "relation": edge["relation"], "tail": edge["tail_name"]}
        | {title: "" if edge[key] is None else f"{edge[key]:.3f}" for key, title in SCORE_TITLES.items()}
        for edge in edges
    ]
    lines = [format_rows(rows)]
    if edges[0]["pruned"]:
        lines.append("The first pass pruned this pair. --full runs the whole model.")
    return lines


def _format_sentences(sentences: list[dict[str, Any]], limit: int) -> list[str]:
    if not sentences:
        return []
    has_effects = sentences[0]["effect"] is not None
    order = "with their effect on the first row's text logit" if has_effects else "the simplest first"
    lines = [f"\nSentences ({min(limit, len(sentences))} of {len(sentences):,}), {order}:"]
    for sentence in sentences[:limit]:
        effect = f"{sentence['effect']:+.2f}" if has_effects else ""
        source = sentence["doc_id"] + (", negated" if sentence["negated"] else "")
        lines.append(f"{effect}  {source}: {format_marked_sentence(sentence, CONTEXT_LENGTH)}")
    return lines


def _format_path(path: dict[str, list], names: dict[str, str], symmetric_relations: list[str]) -> str:
    first_id, *next_ids = path["concepts"]
    segments = [names[first_id]]
    for concept_id, triplets in zip(next_ids, path["steps"], strict=True):
        for _, relation, tail in triplets:
            if relation in symmetric_relations:
                segments.append(f"-{relation}-")
            else:
                segments.append(f"-{relation}->" if tail == concept_id else f"<-{relation}-")
        segments.append(names[concept_id])
    return "  " + " ".join(segments)
