"""The settings, defaults and preset of EQSAM, and of its pairwise baseline."""

import math
from dataclasses import replace
from typing import Any, Literal

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.engine.qubits.evolve import check_qubits
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.recipes import defaults
from ketformer.recipes.comparison import angle_tokens
from ketformer.recipes.constraints import Count
from ketformer.recipes.recipe import CircuitRecipe, Layers, recipe
from ketformer.recipes.spec import Summary, Training

_PAPER = {
    "n_qubits": 4,
    "n_layers": 3,  # Table 1 has other counts for each task and number of memories
    "trainable_scale": False,
    "temperature": False,
    "epochs": 200,
    "batch_size": 32,
    "learning_rate": 0.01,  # the paper gives none
    "weight_decay": 0.0,
    "input_noise": 0.0,
    "word_dropout": 0.0,
    "calibrate": False,
    "schedule": "constant",
}
_WIDE_TOKENS = 6
_TEXT_STEPS = 500


@recipe
class Pairwise(CircuitRecipe):
    """EQSAM's baseline, in which keys and values come from the tokens. It has no memories.

    Args:
        preset: "paper" gives the settings that you leave unset the paper's values, as `reproduce` does.
        n_qubits: the qubits of a token's state, and so the features of a token.
        n_layers: the layers of each embedding circuit.
        n_ffn_layers: the layers of the feed-forward circuit.
        embedding: your own circuit for a token's state, such as a Qiskit `QuantumCircuit`. Its parameters in the
            vector "x" are a token's features, and the rest are weights. It sets `n_qubits`, and replaces `n_layers`.
        feed_forward: your own circuit before the readout. All its parameters are weights.
        trainable_scale: give each token's angles a trainable scale and offset, as by default on all but texts.
            The paper has neither.
        temperature: give two or three classes a trainable temperature, as more always have. The paper has none.
        entangle: False is an ablation with as many weights, in which the embeddings and the feed-forward circuit have
            one-qubit gates only. Free memories and the LCU stay.
        product_states: a stronger ablation with fewer weights, which drops those circuits' two-qubit gates, and makes
            free memories product states too.
        uniform_attention: an ablation, in which all keys weigh the same.
    """

    preset: Literal["paper"] | None = None
    n_qubits: Count | None = None
    n_layers: Layers | None = None
    n_ffn_layers: Layers
    embedding: AnyCircuit
    feed_forward: AnyCircuit
    trainable_scale: bool | None = None
    temperature: bool | None = None
    entangle: bool
    product_states: bool
    uniform_attention: bool

    module = nn.Pairwise

    def presets(self, data: Summary) -> dict[str, dict[str, Any]]:
        return {"paper": _PAPER | ({} if data.kind in ("text", "tokens") else {"n_tokens": 4})}

    def tokens(self, data: Summary) -> TokenRequest:
        check_qubits(self.n_qubits or 1)
        return angle_tokens(self, self.n_qubits, data)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        check_qubits(self.n_qubits or width)
        return {"n_tokens": n_tokens, "n_qubits": self.n_qubits or width}


@recipe
class EQSAM(Pairwise):
    """External quantum self-attention: each token's state attends to a few trainable memory states.

    Args:
        n_memories: the key and value states. With one, the output cannot depend on the input.
        free_memories: train the memories' amplitudes. False makes them embedding circuits, as in the paper.
    """

    n_memories: Count | None = None
    free_memories: bool | None = None

    module = nn.EQSAM

    def presets(self, data: Summary) -> dict[str, dict[str, Any]]:
        return {"paper": super().presets(data)["paper"] | {"n_memories": 4, "free_memories": False}}

    def tokens(self, data: Summary) -> TokenRequest:
        request = replace(super().tokens(data), most_tokens=64)
        if _suits_few_qubits(data):
            return request
        n_qubits = 6 if data.n_samples < defaults.LARGE else 8
        if math.prod(data.shape[:2]) >= _WIDE_TOKENS * n_qubits:  # pixels or columns enough to fill more tokens
            request = replace(request, default_tokens=_WIDE_TOKENS)
        return replace(request, default_width=n_qubits)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        sizes = super().sizes(data, n_tokens, width) | {"temperature": True}
        n_memories = 2 ** (data.readout_wires + 1)
        if _suits_few_qubits(data) and not defaults.is_tabular(data):  # the paper's circuits do as well here
            return sizes | {"n_memories": n_memories, "trainable_scale": data.kind != "text"}
        n_memories = max(n_memories, 8 if data.n_samples < defaults.LARGE else 32)
        return sizes | {"n_memories": n_memories, "free_memories": True, "n_layers": 1}

    def training(self, data: Summary) -> Training:
        training = replace(super().training(data), input_noise=0.2 * defaults.fading(data, 2000))
        if data.kind == "text":  # with words hidden, it can train for longer before it learns the texts by heart
            dropout, epochs = 0.5 * defaults.fading(data, defaults.SMALL), defaults.text_epochs(data, _TEXT_STEPS)
            training = replace(training, input_noise=0.0, word_dropout=dropout, epochs=epochs)
        calibrate = self.calibrate
        if calibrate is None and self.temperature is False and data.n_classes in (2, 3):
            calibrate = False  # there is no temperature to set
        return defaults.calibrating(training, data, calibrate)


def _suits_few_qubits(data: Summary) -> bool:
    return data.kind == "text" or (data.n_outputs <= 3 and data.n_samples < defaults.SMALL)
