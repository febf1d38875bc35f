"""Scoring functions that map head and tail vectors [pairs, size] to logits [pairs, relations]."""

import torch
from torch import Tensor, nn


class Scorer(nn.Module):
    """The base class, with one learned vector for each directed relation."""

    def __init__(self, relation_count: int, size: int) -> None:
        super().__init__()
        self.relations = nn.Parameter(torch.randn(relation_count, size) * size**-0.5)


class LinearScorer(Scorer):
    """A linear layer over the concatenated vectors. The paper adds them, which loses the direction."""

    def __init__(self, relation_count: int, size: int) -> None:
        super().__init__(relation_count, 2 * size)
        self.bias = nn.Parameter(torch.zeros(relation_count))

    def forward(self, head: Tensor, tail: Tensor) -> Tensor:
        """Return relation · [head; tail] + bias."""
        return torch.cat([head, tail], dim=1) @ self.relations.T + self.bias


class TransE(Scorer):
    """A translational scorer. The paper's printed score increases with the distance, so it is negated."""

    def __init__(self, relation_count: int, size: int) -> None:
        super().__init__(relation_count, size)
        self.margin = nn.Parameter(torch.tensor(6.0))

    def forward(self, head: Tensor, tail: Tensor) -> Tensor:
        """Return margin - ‖head + relation - tail‖²."""
        return self.margin - ((head - tail)[:, None] + self.relations).square().sum(-1)


class TuckER(Scorer):
    """A Tucker decomposition without batch normalization, which would make a score depend on its batch."""

    def __init__(self, relation_count: int, size: int) -> None:
        super().__init__(relation_count, size)
        self.core = nn.Parameter(torch.randn(size, size, size) / size)  # [relation, head, tail]

    def forward(self, head: Tensor, tail: Tensor) -> Tensor:
        """Return the core tensor contracted with the relation, head and tail vectors."""
        bilinear_forms = torch.einsum("kr,rht->kht", self.relations, self.core)
        return (torch.einsum("bh,kht->bkt", head, bilinear_forms) * tail[:, None]).sum(-1)


SCORERS: dict[str, type[Scorer]] = {"linear": LinearScorer, "transe": TransE, "tucker": TuckER}
