"""Adam through torch's function, since its optimizer classes take seconds to import a compiler."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Iterable[Tensor], betas: tuple[float, float] = (0.9, 0.999)):
        self._parameters, self._betas = list(parameters), betas
        self._averages: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Moves each parameter that has a gradient, and drops the gradient."""
        for parameter in self._parameters:
            if parameter.grad is None:
                continue
            if parameter not in self._averages:
                zeros = torch.zeros_like(parameter)
                no_steps = torch.zeros((), dtype=torch.float32, device=parameter.device)
                self._averages[parameter] = zeros, zeros.clone(), no_steps
            mean, mean_square, steps = self._averages[parameter]
            adam(
                [parameter],
                [parameter.grad],
                exp_avgs=[mean],
                exp_avg_sqs=[mean_square],
                max_exp_avg_sqs=[],
                state_steps=[steps],
                fused=True,
                amsgrad=False,
                beta1=self._betas[0],
                beta2=self._betas[1],
                lr=learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
            parameter.grad = None

    def forget(self) -> None:
        self._averages.clear()
