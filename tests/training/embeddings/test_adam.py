import torch

from training.adam import Adam


def test_steps_are_those_of_torchs_optimizer():
    start = torch.randn(2, 50, generator=torch.Generator().manual_seed(0))
    ours, theirs = ([row.clone().requires_grad_() for row in start] for _ in range(2))
    adam, reference = Adam(ours, (0.8, 0.9)), torch.optim.Adam(theirs, 0.1, (0.8, 0.9), fused=True)
    for step in range(10):
        for parameters in (ours, theirs):
            sum(used.sin().sum() for used in parameters[: 1 + step % 2]).backward()
        adam.step(0.1)
        reference.step()
        reference.zero_grad()
    assert torch.equal(torch.stack(ours), torch.stack(theirs))
    assert not torch.equal(ours[1], start[1])
