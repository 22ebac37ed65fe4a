"""The settings, defaults and preset of EQSAM, and of its pairwise baseline."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Literal

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.engine.qubits.evolve import check_qubits
from ketformer.nn.eqsam import n_dense_angles
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.recipes import defaults, images, sequences, texts
from ketformer.recipes.comparison import angle_tokens
from ketformer.recipes.constraints import Amount, Count
from ketformer.recipes.recipe import CircuitRecipe, Layers, recipe
from ketformer.recipes.spec import Summary, Training

_PAPER = {
    "n_qubits": 4,
    "n_layers": 3,  # Table 1 has other counts for each task and number of memories
    "dense_encoding": False,
    "patch_overlap": 0,
    "pooling_sharpness": 0.0,
    "trainable_scale": False,
    "temperature": False,
    "epochs": 200,
    "batch_size": 32,
    "learning_rate": 0.01,  # the paper gives none
    "weight_decay": 0.0,
    "input_noise": 0.0,
    "word_dropout": 0.0,
    "image_shift": 0.0,
    "word_vectors": "random",
    "calibrate": False,
    "schedule": "constant",
}
_WIDE_TOKENS = 6
_DENSE_LAYERS, _DENSE_SPREAD = 2, 1.2  # most features vary far less than the widest
_IMAGE_QUBITS, _IMAGE_TOKENS, _IMAGE_WIDTH, _IMAGE_MEMORIES = 6, 9, 20, 128
_SEQUENCE_MEMORIES = 16


@recipe
class Pairwise(CircuitRecipe):
    """EQSAM's baseline, in which keys and values come from the tokens. It has no memories.

    Args:
        preset: "paper" gives the settings that you leave unset the paper's values, as `reproduce` does.
        n_qubits: the qubits of a token's state, and without `dense_encoding` also the features of a token.
        n_layers: the layers of each embedding circuit.
        n_ffn_layers: the layers of the feed-forward circuit.
        embedding: your own circuit for a token's state, such as a Qiskit `QuantumCircuit`. Its parameters in the
            vector "x" are a token's features, and the rest are weights. It sets `n_qubits`, and replaces `n_layers`.
        feed_forward: your own circuit before the readout. All its parameters are weights.
        dense_encoding: every Rx and Ry of the embedding reads a feature, in turn, where the paper has one feature for
            each qubit. It is the default on sequences, and EQSAM's on large sets of images.
        token_width: with `dense_encoding`, the features of a token: up to n_qubits * (2 * n_layers + 1).
        patch_overlap: the pixels by which an image's patches reach into their neighbours.
        pooling_sharpness: above 0, as on sequences, tokens are pooled by a softmax of their overlaps, which starts this
            sharp. With 0, each place has a trainable weight, as in the paper.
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
    dense_encoding: bool | None = None
    token_width: Count | None = None
    patch_overlap: images.Pixels | None = None
    pooling_sharpness: Amount | None = None
    trainable_scale: bool | None = None
    temperature: bool | None = None
    entangle: bool
    product_states: bool
    uniform_attention: bool

    module: ClassVar[Any] = nn.Pairwise

    def presets(self, data: Summary) -> dict[str, dict[str, Any]]:
        return {"paper": _PAPER | ({} if data.kind in ("text", "tokens") else {"n_tokens": 4})}

    def tokens(self, data: Summary) -> TokenRequest:
        check_qubits(self.n_qubits or 1)
        request = self._angle_tokens(data)
        if self._is_dense(data):
            n_angles = n_dense_angles(*self._dense_circuit(data))
            width = min(n_angles, _IMAGE_WIDTH)
            request = replace(request, width=self.token_width, width_name="token_width", spread=_DENSE_SPREAD)
            request = replace(request, default_width=width, widest=n_angles)
        elif self.token_width not in (None, request.shape[1]):
            raise ValueError("token_width needs dense_encoding=True. Otherwise the embedding circuit sets the width.")
        if data.kind == "sequence":
            request = sequences.step_by_step(request, data, request.widest or request.default_width)
        overlap = self.patch_overlap if self._suits_dense(data) else self.patch_overlap or 0
        return images.overlapping(request, data, overlap)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        sizes: dict[str, Any] = {"n_tokens": n_tokens, "n_qubits": self.n_qubits or width}
        if self._is_dense(data):
            n_qubits, n_layers = self._dense_circuit(data)
            sizes |= {"dense_encoding": True, "token_width": width, "n_qubits": n_qubits, "n_layers": n_layers}
        if data.kind == "sequence":
            sizes |= {"shared_embedding": True, "pooling_sharpness": 2 * math.sqrt(n_tokens), "temperature": True}
        check_qubits(sizes["n_qubits"])
        return sizes

    def training(self, data: Summary) -> Training:
        training = super().training(data)
        return sequences.training(training, data) if data.kind == "sequence" else training

    def _angle_tokens(self, data: Summary) -> TokenRequest:
        return angle_tokens(self, self.n_qubits, data)

    def _suits_dense(self, data: Summary) -> bool:
        return data.kind == "sequence"

    def _is_dense(self, data: Summary) -> bool:
        return self._suits_dense(data) and not self.embedding if self.dense_encoding is None else self.dense_encoding

    def _dense_circuit(self, data: Summary) -> tuple[int, int]:
        """Its qubits and layers."""
        n_qubits = self.n_qubits or max(_IMAGE_QUBITS if data.kind == "image" else 4, data.readout_wires)
        n_layers = _DENSE_LAYERS
        if data.kind == "sequence":  # enough for a step's channels
            n_layers = min(max(1, math.ceil((data.shape[1] / n_qubits - 1) / 2)), 4)
        return n_qubits, n_layers if self.n_layers is None else self.n_layers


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

    def _suits_dense(self, data: Summary) -> bool:
        return super()._suits_dense(data) or images.are_many(data)

    def _angle_tokens(self, data: Summary) -> TokenRequest:
        request = replace(super()._angle_tokens(data), most_tokens=64)
        if images.are_many(data):
            return replace(request, default_tokens=_IMAGE_TOKENS, default_width=_IMAGE_QUBITS)
        if _suits_few_qubits(data):
            return request
        n_qubits = 6 if data.n_samples < defaults.LARGE else 8
        if math.prod(data.shape[:2]) >= _WIDE_TOKENS * n_qubits:  # pixels or columns enough to fill more tokens
            request = replace(request, default_tokens=_WIDE_TOKENS)
        return replace(request, default_width=n_qubits)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        sizes = super().sizes(data, n_tokens, width) | {"temperature": True}
        n_memories = 2 ** (data.readout_wires + 1)
        if self._suits_dense(data):
            fewest = _SEQUENCE_MEMORIES if data.kind == "sequence" else _IMAGE_MEMORIES
        elif _suits_few_qubits(data) and not defaults.is_tabular(data):  # the paper's circuits do as well here
            return sizes | {"n_memories": n_memories, "trainable_scale": data.kind != "text"}
        else:
            fewest = 8 if data.n_samples < defaults.LARGE else 32
        return {"n_layers": 1} | sizes | {"n_memories": max(n_memories, fewest), "free_memories": True}

    def training(self, data: Summary) -> Training:
        noise = 0.2 * defaults.fading(data, 2000) * (data.kind not in ("text", "sequence"))
        training = replace(super().training(data), input_noise=noise)
        if images.are_many(data):
            training = replace(images.training(training, data), learning_rate=0.03)
        elif data.kind == "text":
            training = texts.for_circuit(training, data)
        calibrate = self.calibrate
        if calibrate is None and self.temperature is False and data.n_classes in (2, 3):
            calibrate = False  # there is no temperature to set
        return defaults.calibrating(training, data, calibrate)


def _suits_few_qubits(data: Summary) -> bool:
    return data.kind == "text" or (data.n_outputs <= 3 and data.n_samples < defaults.SMALL)
