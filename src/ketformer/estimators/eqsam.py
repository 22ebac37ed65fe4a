"""EQSAM and its pairwise baseline as scikit-learn classifiers."""

import math
from dataclasses import replace
from typing import Any, ClassVar

from numpy.typing import NDArray

from ketformer import nn
from ketformer.engine.qubits.evolve import check_qubits
from ketformer.estimators.attending import AttendingClassifier
from ketformer.estimators.classifier import LARGE, QUBIT_NOISES, SMALL
from ketformer.estimators.defaults import fading, text_epochs
from ketformer.estimators.settings import count, settings
from ketformer.estimators.tokens import ANGLE_SPREAD, TokenRequest
from ketformer.nn.readout import n_readout_wires

_FREE_TOKENS = 6
_MAX_LAYERS = 1000


@settings
class _OverlapClassifier(AttendingClassifier):
    n_qubits: int | None = None
    n_layers: int | None = None
    n_ffn_layers: int = 1
    trainable_scale: bool = True
    entangle: bool = True

    noises = QUBIT_NOISES
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_qubits": [count(), None],
        "n_layers": [count(0, _MAX_LAYERS), None],
        "n_ffn_layers": [count(0, _MAX_LAYERS)],
        "trainable_scale": ["boolean"],
        "entangle": ["boolean"],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        check_qubits(self.n_qubits or 1)
        n_classes = len(self.classes_)
        n_qubits = 4 if n_classes <= 3 else n_readout_wires(n_classes) + 2
        return TokenRequest(self.n_tokens, self.n_qubits, "n_qubits", n_qubits, n_qubits, ANGLE_SPREAD, self.n_features)

    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        check_qubits(token_shape[1])
        return {
            "n_tokens": token_shape[0],
            "n_qubits": token_shape[1],
            "n_classes": len(self.classes_),
            "n_layers": 3 if self.n_layers is None else self.n_layers,
            "n_ffn_layers": self.n_ffn_layers,
            "trainable_scale": self.trainable_scale,
            "entangle": self.entangle,
            "uniform_attention": self.uniform_attention,
        }

    def _training_defaults(self, n_samples: int) -> dict[str, Any]:
        defaults = super()._training_defaults(n_samples)
        return defaults | {"epochs": text_epochs(n_samples, defaults["batch_size"])} if self._reads_text else defaults


@settings
class EQSAMClassifier(_OverlapClassifier):
    """External quantum self-attention: each token's state attends to a few trainable memory states.

    Settings left as None are chosen from the data. `Settings` describes those that all models share.
    Giving `n_layers`, or `trainable_scale=False`, asks for the paper's memories, readout and noiseless inputs.

    Args:
        n_qubits: the qubits of a token's state, and so the features of a token.
        n_memories: the key and value states. With one, the output cannot depend on the input.
        free_memories: train the memories' amplitudes. False makes them embedding circuits, as in the paper.
        n_layers: the layers of each embedding circuit.
        n_ffn_layers: the layers of the feed-forward circuit.
        trainable_scale: give each token's angles a trainable scale and offset. False is the paper's form.
        entangle: False is a control, without two-qubit gates in the queries, memories and feed-forward circuit.
    """

    n_memories: int | None = None
    free_memories: bool | None = None

    _module = nn.EQSAM
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_memories": [count(), None],
        "free_memories": ["boolean", None],
    }

    @property
    def _follows_paper(self) -> bool:
        return not self.free_memories and (self.n_layers is not None or not self.trainable_scale)

    def _frees_memories(self, n_samples: int, reads_text: bool) -> bool:
        """On text, and on small data with few classes, the paper's small circuits do as well."""
        if self.free_memories is not None:
            return bool(self.free_memories)
        return not (self._follows_paper or reads_text or (len(self.classes_) <= 3 and n_samples < SMALL))

    def _token_request(self, samples: NDArray) -> TokenRequest:
        request = super()._token_request(samples)
        if not self._frees_memories(len(samples), samples.ndim == 1 and self.tokenizer is None):
            return request
        n_qubits = 6 if len(samples) < LARGE else 8
        if math.prod(samples.shape[1:3]) >= _FREE_TOKENS * n_qubits:  # pixels or columns enough to fill more tokens
            request = replace(request, default_tokens=_FREE_TOKENS)
        return replace(request, default_width=n_qubits, narrowest=n_qubits)

    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        sizes, n_memories = super()._sizes(token_shape, n_samples), 2 ** (n_readout_wires(len(self.classes_)) + 1)
        if is_free := self._frees_memories(n_samples, self._reads_text):
            n_memories = max(n_memories, 8 if n_samples < LARGE else 32)
            sizes["n_layers"] = 1 if self.n_layers is None else self.n_layers
        return sizes | {
            "n_memories": self.n_memories or n_memories,
            "free_memories": is_free,
            "temperature": not self._follows_paper,
        }

    def _training_defaults(self, n_samples: int) -> dict[str, Any]:
        defaults = super()._training_defaults(n_samples)
        if not (self._follows_paper or self._reads_text):
            defaults["input_noise"] = 0.2 * fading(n_samples, past=2000)
        return defaults


@settings
class PairwiseClassifier(_OverlapClassifier):
    """EQSAM's baseline, in which keys and values come from the tokens. It has no memories."""

    _module = nn.Pairwise
