"""Blending the ensemble members' logits into probabilities. This module does not import torch."""

from collections.abc import Mapping

import numpy as np

from remapcli.core.columns import SIDES
from remapcli.modeling.metadata import Blend

# Logits [pairs, relations] by member and view. NaN marks a pair without the view's evidence.
type MemberLogits = Mapping[str, Mapping[str, np.ndarray]]

MAX_LOGIT = 30


def select_view_logits(member_logits: MemberLogits, view: str) -> dict[str, np.ndarray]:
    """Return the sources of `view`'s blend, keyed by "member/view".

    A member with no "fused" view contributes all of its views to the fused blend.
    """
    return {
        f"{member}/{member_view}": logits
        for member, view_logits in member_logits.items()
        for member_view, logits in view_logits.items()
        if member_view == view or (view == "fused" and view not in view_logits)
    }


def impute_missing_logits(source_logits: Mapping[str, np.ndarray], view: str = "") -> np.ndarray:
    """Stack the sources as [pairs, relations, sources], replacing NaN with the mean of the other sources.

    The "fused" view needs every source, so there one NaN makes all sources NaN.
    """
    stacked = np.stack(list(source_logits.values()), axis=2)
    is_missing = np.isnan(stacked)
    if view == "fused":
        return np.where(is_missing.any(axis=2, keepdims=True), np.nan, stacked)
    source_counts = (~is_missing).sum(axis=2, keepdims=True)
    means = np.where(is_missing, 0, stacked).sum(axis=2, keepdims=True) / source_counts.clip(min=1)
    return np.where(is_missing & (source_counts > 0), means, stacked)


def compute_probabilities(blends: Mapping[str, Blend], member_logits: MemberLogits) -> dict[str, np.ndarray]:
    """Return probabilities [pairs, relations] for each view, with 0 where there is no evidence.

    A missing fused score falls back to the text score, and then to the graph score.
    """
    logits = {}
    for view, blend in blends.items():
        source_logits = select_view_logits(member_logits, view)
        stacked = impute_missing_logits({source: source_logits[source] for source in blend.weights}, view)
        logits[view] = (stacked * list(blend.weights.values())).sum(axis=2) + blend.biases
    if set(SIDES) <= logits.keys():
        for side in SIDES:
            logits["fused"] = np.where(np.isnan(logits["fused"]), logits[side], logits["fused"])
    return {
        view: np.nan_to_num(1 / (1 + np.exp(-view_logits.clip(-MAX_LOGIT, MAX_LOGIT))))
        for view, view_logits in logits.items()
    }
