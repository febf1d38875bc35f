"""The baselines and ablations that `remap compare` offers at the bag level."""

from collections.abc import Mapping
from typing import Any

from remapcli.core.settings import Settings
from remapcli.levels.base import Experiment

REFERENCE_EXPERIMENT = "remap-b"
_REMAP_B_OVERRIDES = {"model.members": ["remap"], "train.variant": "B"}
_BASELINES = (  # name, title, function
    ("forest", "random forest", "forest:train_forest"),
    ("textcnn", "TextCNN", "text:train_textcnn"),
    ("bigru", "BiGRU", "text:train_bigru"),
    ("bigru-attention", "BiGRU with attention", "text:train_bigru_attention"),
    ("cls", "[CLS] with attention", "text:train_cls_attention"),
    ("transe", "TransE", "graph:train_transe"),
    ("distmult", "DistMult", "graph:train_distmult"),
    ("complex", "ComplEx", "graph:train_complex"),
    ("rgcn", "RGCN", "graph:train_rgcn"),
    ("tucker", "TuckER", "graph:train_tucker"),
    ("prior", "the two concepts alone", "base:train_prior"),
)


def list_experiments(settings: Settings) -> list[Experiment]:
    """Return the baselines, the REMAP variants, the project's own model, and the ablations of REMAP-B."""
    return [
        *(
            Experiment(name, title, baseline=f"remapcli.levels.bag.baselines.{function}")
            for name, title, function in _BASELINES
        ),
        Experiment("boosted", "boosted trees", {"model.members": ["trees"]}),
        Experiment("remap", "REMAP", _REMAP_B_OVERRIDES | {"train.variant": "plain"}),
        Experiment("remap-m", "REMAP-M", _REMAP_B_OVERRIDES | {"train.variant": "M"}),
        Experiment(REFERENCE_EXPERIMENT, "REMAP-B", _REMAP_B_OVERRIDES),
        Experiment("default", "this project's model"),
        *_list_ablations(settings),
    ]


def _list_ablations(settings: Settings) -> list[Experiment]:
    ablations = [
        _create_ablation(
            f"alone-{scorer.lower()}",
            f"no joint phase, {scorer}",
            {"train.joint.epochs": 0, "model.scorer": scorer.lower()},
        )
        for scorer in ("linear", "TransE", "TuckER")
    ]
    node_features = [name for name in settings.graph.features if name != "records"]
    ablations.append(
        _create_ablation("no-records", "no record embeddings", {"graph.features": node_features})
    )
    ablations.append(_create_ablation("no-unaligned", "no unaligned triplets", {"graph.unaligned": False}))
    if settings.negatives.record_share:
        ablations.append(
            _create_ablation("uniform-negatives", "uniform negatives", {"negatives.record_share": 0})
        )
    else:
        overrides = {"negatives.record_share": 1, "negatives.rule": "count", "negatives.threshold": 5}
        ablations.append(_create_ablation("record-negatives", "record-based negatives", overrides))
    return ablations


def _create_ablation(name: str, title: str, overrides: Mapping[str, Any]) -> Experiment:
    return Experiment(name, title, {**_REMAP_B_OVERRIDES, **overrides}, is_ablation=True)
