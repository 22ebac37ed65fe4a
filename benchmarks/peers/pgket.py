"""PGKET on PyTorch: pgket.py torch|deepquantum WEIGHTS.npz, or pgket.py sdpa LENGTH.

torch        the photonic score's closed form, written by hand: the fastest peer
deepquantum  the same circuit on a photonic simulator's Gaussian back end
sdpa         PyTorch's fused attention, forward and backward, on one long sequence
"""

import sys

import numpy as np
import torch
from harness import serve


def beamsplitters(n_modes):
    return [(column, top) for column in range(n_modes) for top in range(column % 2, n_modes - 1, 2)]


def closed_form(w, n_modes):
    column, top = torch.tensor(beamsplitters(n_modes)).T
    where = column.repeat(4), torch.cat([top, top, top + 1, top + 1]), torch.cat([top, top + 1, top, top + 1])

    def attend(x):
        c, s = torch.cos(w["theta"]) + 0j, torch.polar(torch.ones_like(w["phi"]), w["phi"]) * torch.sin(w["theta"])
        columns = torch.eye(n_modes, dtype=torch.cfloat).repeat(n_modes, 1, 1)
        columns = columns.index_put(where, torch.cat([c, -s.conj(), s, c]))
        while len(columns) > 1:
            columns = columns[1::2] @ columns[::2]
        passed = w["transmission"].sigmoid() * (2 * w["log_gain"]).exp()
        y = x @ ((columns[0].conj().T * passed) @ columns[0]).real
        return (y @ x.mT - 0.5 * (y * x).sum(-1)[:, None]).softmax(-1)

    return attend, []


def simulated(w, n_modes):
    """DeepQuantum keeps beamsplitter angles of its own, so its loss differs from the others'."""
    import deepquantum as dq

    circuit = dq.QumodeCircuit(n_modes, "vac", cutoff=2, backend="gaussian")
    for mode in range(n_modes):
        circuit.d(mode, encode=True)
    for _, top in beamsplitters(n_modes):
        circuit.bs([top, top + 1])

    def attend(x):
        delta = (x[:, :, None] - x[:, None]).reshape(-1, n_modes) * w["log_gain"].exp()
        mean = circuit(torch.stack([delta, torch.zeros_like(delta)], -1).flatten(1))[1][..., 0]
        photons = (mean[:, :n_modes] ** 2 + mean[:, n_modes:] ** 2) / 4
        return (-0.5 * (photons * w["transmission"].sigmoid()).sum(-1)).reshape(*x.shape[:2], -1).softmax(-1)

    return attend, list(circuit.parameters())


def transformer(peer, path):
    """One encoder block, and one decoder block on a single learned query."""
    w = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
    tokens, labels, samples = w.pop("tokens"), w.pop("labels"), w.pop("samples")
    w, n_modes = {name: torch.nn.Parameter(array) for name, array in w.items()}, len(w["head"])
    attend, own_weights = {"torch": closed_form, "deepquantum": simulated}[peer](w, n_modes)
    adam, losses = torch.optim.Adam([*w.values(), *own_weights], 0.009, fused=True), []
    n_steps, chunks = (200, samples.split(2048)) if peer == "torch" else (3, samples[:128].split(32))

    def norm(x):
        return torch.nn.functional.layer_norm(x, (n_modes,))

    def logits(tokens):
        x = torch.einsum("btw,twd->btd", tokens, w["embedding"]) + w["positions"]
        x = norm(x + attend(x) @ (x @ w["value"]))
        x = norm(x + torch.relu(x @ w["hidden"] + w["bias"]))
        y = norm(w["query"] + w["query"] @ w["self_value"])
        share = (x @ (w["cross_key"] @ (y @ w["cross_query"])) / n_modes**0.5).softmax(-1)
        y = norm(y + (share[..., None] * x).sum(1) @ w["cross_value"])
        return norm(y + torch.relu(y @ w["decoder_hidden"] + w["decoder_bias"])) @ w["head"] + w["head_bias"]

    def train():
        for _ in range(n_steps):
            adam.zero_grad()
            losses.append(torch.nn.functional.cross_entropy(logits(tokens), labels))
            losses[-1].backward()
            adam.step()
        del losses[2:]
        return n_steps, [loss.item() for loss in losses]

    @torch.inference_mode(peer == "torch")
    @torch.no_grad()
    def predict():
        return sum(len(logits(chunk).argmax(1)) for chunk in chunks), None

    serve({"train": train, "predict": predict})


def fused_attention(length):
    q, k, v = (torch.randn(1, 1, int(length), 16, requires_grad=True) for _ in range(3))
    serve({"long": lambda: (1, torch.nn.functional.scaled_dot_product_attention(q, k, v).sum().backward())})


if __name__ == "__main__":
    fused_attention(sys.argv[2]) if sys.argv[1] == "sdpa" else transformer(*sys.argv[1:])
