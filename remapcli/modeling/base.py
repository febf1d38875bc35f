"""The base class of the networks that `Trainer` trains."""

from collections.abc import Sequence

import numpy as np
from torch import nn

# [pairs, directed relations] for each view. A pair that lacks the view's evidence has NaN.
ViewLogits = dict[str, np.ndarray]


class TrainableModule(nn.Module):
    """A network whose parameters are trained in phases, each over some of its views."""

    def get_view_parameters(self, views: Sequence[str]) -> dict[str, nn.Parameter]:
        """Return, by name, the parameters that a phase over `views` trains."""
        return dict(self.named_parameters())
