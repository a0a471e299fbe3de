"""torch's fused Adam. Its `Optimizer` class would import the compiler, which takes a second."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(
        self, tensors: Iterable[Tensor], betas: tuple[float, float] = (0.9, 0.999)
    ) -> None:
        self._betas = betas
        self._states = [
            (t, torch.zeros_like(t), torch.zeros_like(t), t.new_zeros(())) for t in tensors
        ]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Apply the gradients, and clear them."""
        for tensor, mean, variance, count in self._states:
            if tensor.grad is not None:
                adam(
                    [tensor], [tensor.grad], [mean], [variance], [], [count],
                    fused=True, amsgrad=False, beta1=self._betas[0], beta2=self._betas[1],
                    lr=learning_rate, weight_decay=0, eps=1e-8, maximize=False,
                )  # fmt: skip
                tensor.grad = None
