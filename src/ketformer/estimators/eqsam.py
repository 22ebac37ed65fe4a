"""EQSAM and its pairwise baseline as scikit-learn classifiers."""

from typing import Any, ClassVar

from numpy.typing import NDArray

from ketformer import nn
from ketformer.engine.qubits.evolve import check_qubits
from ketformer.estimators.classifier import Classifier
from ketformer.estimators.settings import count, settings
from ketformer.estimators.tokens import TokenRequest
from ketformer.nn.readout import n_readout_wires

_ANGLE_SPREAD = 0.5  # radians
_MAX_LAYERS = 1000


@settings
class _OverlapClassifier(Classifier):
    n_qubits: int | None = None
    n_layers: int = 3
    n_ffn_layers: int = 1
    trainable_scale: bool = True
    entangle: bool = True

    noises = frozenset({"shots", "depolarizing", "gate_error", "readout_error"})
    _parameter_constraints: ClassVar[dict[str, list]] = Classifier._parameter_constraints | {
        "n_qubits": [count(), None],
        "n_layers": [count(0, _MAX_LAYERS)],
        "n_ffn_layers": [count(0, _MAX_LAYERS)],
        "trainable_scale": ["boolean"],
        "entangle": ["boolean"],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        check_qubits(self.n_qubits or 1)
        n_classes = len(self.classes_)
        n_qubits = 4 if n_classes <= 3 else n_readout_wires(n_classes) + 2
        return TokenRequest(
            self.n_tokens, self.n_qubits, "n_qubits", n_qubits, n_qubits, _ANGLE_SPREAD, self.n_features
        )

    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        check_qubits(token_shape[1])
        return {
            "n_tokens": token_shape[0],
            "n_qubits": token_shape[1],
            "n_classes": len(self.classes_),
            "n_layers": self.n_layers,
            "n_ffn_layers": self.n_ffn_layers,
            "trainable_scale": self.trainable_scale,
            "entangle": self.entangle,
            "uniform_attention": self.uniform_attention,
        }


@settings
class EQSAMClassifier(_OverlapClassifier):
    """External quantum self-attention: each token's state attends to a few trainable memory states.

    Sizes left as None are chosen from the data. `Settings` describes the settings that all models share.

    Args:
        n_qubits: the qubits of a token's state, and so the features of a token.
        n_memories: the key and value states. With one, the output cannot depend on the input.
        n_layers: the layers of each embedding circuit.
        n_ffn_layers: the layers of the feed-forward circuit.
        trainable_scale: give each token's angles a trainable scale and offset. False is the paper's form.
        entangle: False is a control, without two-qubit gates in the embedding and feed-forward circuits.
    """

    n_memories: int | None = None

    _module = nn.EQSAM
    _parameter_constraints: ClassVar[dict[str, list]] = _OverlapClassifier._parameter_constraints | {
        "n_memories": [count(), None]
    }

    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        n_classes = len(self.classes_)
        n_memories = 4 if n_classes <= 3 else 2 ** (n_readout_wires(n_classes) + 1)
        return super()._sizes(token_shape, n_samples) | {"n_memories": self.n_memories or n_memories}


@settings
class PairwiseClassifier(_OverlapClassifier):
    """EQSAM's baseline, in which keys and values come from the tokens. It has no `n_memories`."""

    _module = nn.Pairwise
