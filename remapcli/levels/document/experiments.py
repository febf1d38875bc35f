"""The experiments that `remap compare` offers at the document level."""

from remapcli.core.settings import read_preset
from remapcli.levels.base import Experiment


def list_experiments() -> list[Experiment]:
    """Return the neighbourhood-graph paper's four models, the project's own model, and its ablations.

    The paper's models keep the project's epochs and learning rates, which suit its encoder.
    """
    paper = {f"documents.{key}": value for key, value in read_preset("paper")["documents"].items()}
    no_graph = {"documents.graph": "none"}
    biaffine = {"documents.scorer": "biaffine"}
    direct_edges = {"documents.direct_edges": True}
    return [
        Experiment("paper-text", "the paper's baseline", paper | no_graph),
        Experiment("paper-text-bran", "baseline, BRAN", paper | no_graph | biaffine),
        Experiment("paper", "neighbourhood graph", paper),
        Experiment("paper-bran", "neighbourhood graph, BRAN", paper | biaffine),
        Experiment("default", "this project's model"),
        Experiment("no-graph", "no graph", no_graph, is_ablation=True),
        Experiment("direct-edges", "with direct edges from other papers", direct_edges, is_ablation=True),
    ]
