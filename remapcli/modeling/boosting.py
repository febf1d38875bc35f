"""The LightGBM configuration that both model levels share."""

from typing import Any

from remapcli.core.settings import Settings


def build_lightgbm_options(settings: Settings, seed: int) -> dict[str, Any]:
    """Return the parameters of a deterministic binary classifier with the settings of [trees]."""
    return {
        "objective": "binary",
        "learning_rate": settings.trees.learning_rate,
        "num_leaves": settings.trees.leaves,
        "feature_fraction": 0.25,
        "max_bin": 63,
        "feature_pre_filter": False,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }
