"""SocialJGCF, and the paper's baselines as options of it."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from common.errors import InputError
from training.embeddings.graph_filter import graph_filter
from training.embeddings.graphs import Graphs
from training.embeddings.sparse import Sparse, propagate
from training.settings import Settings

_LOWEST_RESPONSE = 0.1  # of the filter that is inverted, which bounds how much that amplifies
_SOLVER_ROUNDS = 8
_SOLVED_COLUMNS = 32  # at once, since the solver holds seven copies of them


class WeightedFusion(nn.Module):
    """`beta * social + (1 - beta) * interaction`."""

    def __init__(self, beta: float, learned: bool) -> None:
        super().__init__()
        self.logit = nn.Parameter(torch.tensor(beta).logit(1e-6), requires_grad=learned)

    def forward(self, social: Tensor, interaction: Tensor) -> Tensor:
        return torch.lerp(interaction, social, self.logit.sigmoid().to(social.dtype))


class GraphSageFusion(nn.Module):
    """`tanh(W [social ; interaction])`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Linear(2 * width, width, bias=False)

    def forward(self, social: Tensor, interaction: Tensor) -> Tensor:
        return torch.tanh(self.mix(torch.cat([social, interaction], 1)))


class SocialLGNFusion(nn.Module):
    """`W3 [tanh(W2 social) ; tanh(W1 interaction)]`, plus the bias that its authors' code has."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.social = nn.Linear(width, width, bias=False)
        self.interaction = nn.Linear(width, width, bias=False)
        self.mix = nn.Linear(2 * width, width)

    def forward(self, social: Tensor, interaction: Tensor) -> Tensor:
        halves = [self.social(social), self.interaction(interaction)]
        mixed: Tensor = self.mix(torch.cat(halves, 1).tanh())
        return mixed


class Network(nn.Module):
    """Base embeddings, filtered over both graphs and fused into final vectors."""

    def __init__(self, graphs: Graphs, settings: Settings, embeddings: Tensor) -> None:
        """`embeddings` has a row for each user and then each item, and this process's columns."""
        super().__init__()
        self.graphs, self.settings = graphs, settings
        self.coefficients = [float(c) for c in graph_filter(settings).coef]
        self.embeddings = nn.Parameter(embeddings)
        self.social_embeddings = None
        if settings.user_tables == 2:
            self.social_embeddings = nn.Parameter(embeddings[: graphs.users].clone())
        self.bands = 2 if settings.has_band_pass else 1
        self.fusion = self._make_fusion().to(embeddings.device)

    def _make_fusion(self) -> nn.Module:
        settings, width = self.settings, self.bands * self.settings.embedding_size
        kind = "sociallgn" if settings.model == "sociallgn" else settings.fusion
        if kind in ("fixed", "learned"):
            return WeightedFusion(settings.beta, learned=kind == "learned")
        if self.graphs.shard.size > 1:
            raise InputError(f"the {kind} fusion mixes columns, so it cannot run under torchrun")
        return GraphSageFusion(width) if kind == "graphsage" else SocialLGNFusion(width)

    def _filtered(self, table: Tensor, graph: Sparse, rows: Tensor) -> Tensor:
        stop = propagate(table, graph, self.coefficients).index_select(0, rows)
        if self.bands == 1:
            return stop
        band_pass = table.index_select(0, rows).mul_(self.settings.alpha).sub_(stop).tanh_()
        return torch.cat([stop, band_pass], 1)

    def _fused_at_every_layer(self, rows: Tensor) -> Tensor:
        """SocialLGN, which scales each layer's whole table of fused users to length 1."""
        graphs, one_hop = self.graphs, (0.0, 1.0)
        layer = total = cast(Tensor, self.embeddings)
        for _ in range(self.settings.order):
            social = propagate(layer[: graphs.users], graphs.social, one_hop)
            spread = propagate(layer, graphs.interaction, one_hop)
            users, items = spread.split([graphs.users, graphs.items])
            fused = self.fusion(social, users)
            layer = torch.cat([fused / fused.norm(), items])
            total = total + layer
        return total.index_select(0, rows) / (self.settings.order + 1)

    def forward(
        self, users: Tensor, items: Tensor, precision: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """The final vectors of these users and items: the band-stop half, then the band-pass."""
        graphs, nodes = self.graphs, torch.cat([users, items + self.graphs.users])
        if self.settings.model == "sociallgn":
            final = self._fused_at_every_layer(nodes)
        else:
            final = self._filtered(
                table := self.embeddings.to(precision), graphs.interaction, nodes
            )
        user_vectors, item_vectors = final.split([len(users), len(items)])
        if self.settings.model == "socialjgcf" and graphs.friends.nnz:
            own = self.social_embeddings
            table = table[: graphs.users] if own is None else own.to(precision)
            user_vectors = self.fusion(self._filtered(table, graphs.social, users), user_vectors)
        return user_vectors, item_vectors


def embeddings_for(targets: Tensor, graphs: Graphs, settings: Settings) -> Tensor:
    """Base embeddings that the filter turns into `targets`, which they overwrite."""
    response = graph_filter(settings)
    # A filter with a root has no inverse, so it is lifted clear of zero.
    response += max(_LOWEST_RESPONSE - response(np.linspace(-1, 1, 201)).min(), 0)
    for block in targets.split(_SOLVED_COLUMNS, 1):
        block.copy_(_solved(block.contiguous(), graphs, [float(c) for c in response.coef]))
    return targets


def _solved(targets: Tensor, graphs: Graphs, coefficients: list[float]) -> Tensor:
    """By conjugate gradients, in which each column stands alone."""
    solution, residual, direction = torch.zeros_like(targets), targets, targets.clone()
    squares = residual.square().sum(0)
    for _ in range(_SOLVER_ROUNDS):
        pushed = propagate(direction, graphs.interaction, coefficients)
        step = squares / (direction * pushed).sum(0).clamp(min=1e-20)
        solution.addcmul_(direction, step)
        residual.addcmul_(pushed, step, value=-1)
        squares, before = residual.square().sum(0), squares
        direction.mul_(squares / before.clamp(min=1e-20)).add_(residual)
    return solution
