"""The PyTorch training loop that every contestant of torch_speed.py runs around its own layer."""

import copy

import torch
from harness import serve


def serve_training(layer, problem):
    """The tokens need gradients too, as they would behind another layer. Each epoch starts from the same weights."""
    tokens, labels = (torch.tensor(array).split(problem.batch) for array in problem.data())
    start = copy.deepcopy(layer.state_dict())

    def train():
        layer.load_state_dict(start)
        optimizer, losses = torch.optim.Adam(layer.parameters(), lr=0.01, fused=True), []
        for batch, wanted in zip(tokens, labels, strict=True):
            optimizer.zero_grad()
            loss = torch.nn.functional.nll_loss(layer(batch := batch.detach().requires_grad_()), wanted)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return len(losses), [*losses[:3], losses[-1], batch.grad.norm().item()]

    serve({"train": train})
