"""Sparse products on any device, with their gradients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from training.data.dataset import Matrix, row_sums, scaled

_PIECE = 256  # entries


@dataclass(frozen=True)
class Sparse:
    """A CSR matrix."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, matrix: Matrix, device: torch.device) -> Self:
        matrix = matrix.tocsr()
        parts = (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
        return cls(*(torch.from_numpy(part).to(device) for part in parts))

    @classmethod
    def normalized(cls, adjacency: Matrix, device: torch.device) -> Self:
        """`D^-1/2 A D^-1/2`."""
        scale = row_sums(adjacency).clip(1) ** -0.5
        return cls.of(scaled(adjacency, scale, scale), device)

    @cached_property
    def pieces(self) -> tuple["Sparse", "Sparse"]:
        """The matrix with its long rows cut into short ones, and the one that adds those up."""
        device = self.offsets.device
        marks = torch.arange(0, len(self.columns), _PIECE, device=device)
        cuts = torch.cat([self.offsets, marks]).sort().values
        each = torch.arange(len(cuts) - 1, device=device)
        adder = Sparse(torch.searchsorted(cuts, self.offsets), each, torch.ones_like(each).float())
        return Sparse(cuts, self.columns, self.values), adder

    def __matmul__(self, dense: Tensor) -> Tensor:
        if not dense.is_cuda:
            return self._row_by_row(dense)
        # A GPU adds up each row's entries in turn, so all would wait for the most liked item.
        # torch.sparse is faster still, but its sums vary, and a seed would not fix the model.
        short_rows, adder = self.pieces
        return adder._row_by_row(short_rows._row_by_row(dense))

    def _row_by_row(self, dense: Tensor) -> Tensor:
        # On a CPU this is about five times as fast as torch.sparse.
        return embedding_bag(
            self.columns,
            dense.contiguous(),
            self.offsets,
            mode="sum",
            per_sample_weights=self.values.to(dense.dtype),
            include_last_offset=True,
        )


class _Polynomial(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, table: Tensor, graph: Sparse, coefficients: Sequence[float]
    ) -> Tensor:
        context.operator = graph, coefficients
        result = table * coefficients[-1]
        for coefficient in reversed(coefficients[:-1]):  # Horner's rule
            result = (graph @ result).add_(table, alpha=coefficient)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        # The operator is symmetric, so it is its own transpose.
        return propagate(gradient, *context.operator), None, None


def propagate(table: Tensor, graph: Sparse, coefficients: Sequence[float]) -> Tensor:
    """`sum(coefficients[k] * graph^k) @ table`, for a symmetric graph."""
    result: Tensor = _Polynomial.apply(table, graph, coefficients)
    return result


class _PairScores(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, users: Tensor, items: Tensor, left: Tensor, right: Tensor) -> Tensor:
        context.save_for_backward(users, items, left, right)
        chunk = len(left) if users.is_cuda else 2_048  # small enough to stay in the CPU's cache
        pairs = zip(left.split(chunk), right.split(chunk), strict=True)
        return torch.cat(
            [users.index_select(0, a).mul_(items.index_select(0, b)).sum(1) for a, b in pairs]
        )

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        users, items, left, right = context.saved_tensors

        def spread(rows: Tensor, columns: Tensor, count: int) -> Sparse:
            rows, order = rows.sort(stable=True)
            offsets = torch.searchsorted(rows, torch.arange(count + 1, device=rows.device))
            return Sparse(offsets, columns[order], gradient[order])

        to_users, to_items = spread(left, right, len(users)), spread(right, left, len(items))
        return to_users @ items, to_items @ users, None, None


def pair_scores(users: Tensor, items: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`users[left[n]] · items[right[n]]` for each n, without copying a row for each pair."""
    result: Tensor = _PairScores.apply(users, items, left, right)
    return result
