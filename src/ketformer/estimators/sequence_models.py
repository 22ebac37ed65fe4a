"""The quantum models of a sequence that the papers compare with. They take text as well as patches and columns."""

from dataclasses import replace
from typing import Any, ClassVar, get_args

from numpy.typing import NDArray
from sklearn.utils._param_validation import StrOptions

from ketformer import nn
from ketformer.circuit.templates.layers import LAYOUTS, Layout
from ketformer.engine.qubits.evolve import MAX_QUBITS
from ketformer.estimators.attending import AttendingClassifier
from ketformer.estimators.comparison import ComparisonClassifier
from ketformer.estimators.settings import count, settings
from ketformer.estimators.tokens import ANGLE_SPREAD, TokenRequest
from ketformer.nn.hqvit import Pooling
from ketformer.nn.readout import n_readout_wires

_MAX_LAYERS = 100


def _blind_to_order(classifier: ComparisonClassifier, request: TokenRequest, samples: NDArray) -> TokenRequest:
    """Patches that each have their own PCA cannot be told apart without their order, so take the whole image's."""
    if request.n_features is not None or classifier.tokenizer is not None or samples.ndim < 3:
        return request
    n_places = (request.n_tokens or request.default_tokens) * (request.width or request.default_width)
    return replace(request, n_features=min(samples[0].size, n_places))


@settings
class QSANNClassifier(AttendingClassifier, ComparisonClassifier):
    """Quantum self-attention with Gaussian scores between measured queries and keys.

    It ignores the order of tokens, so an image's tokens are PCA features of the whole image.

    Args:
        n_encoder_layers: a token has n_qubits * (n_encoder_layers + 2) features.
        n_layers: of the query, key and value circuits.
    """

    n_qubits: int = 4
    n_encoder_layers: int = 1
    n_layers: int = 1

    _module = nn.QSANN
    _default_rate = 0.008
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_qubits": [count(1, MAX_QUBITS)],
        "n_encoder_layers": [count(0, 4)],
        "n_layers": [count(0, _MAX_LAYERS)],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        width, name = self.n_qubits * (self.n_encoder_layers + 2), "n_qubits * (n_encoder_layers + 2)"
        return _blind_to_order(
            self, TokenRequest(self.n_tokens, width, name, width, width, ANGLE_SPREAD, self.n_features), samples
        )


@settings
class _EmbeddingClassifier(AttendingClassifier, ComparisonClassifier):
    n_qubits: int | None = None
    n_layers: int = 1

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_qubits": [count(1, MAX_QUBITS), None],
        "n_layers": [count(0, _MAX_LAYERS)],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        width = max(4, n_readout_wires(len(self.classes_)) + 2)
        return TokenRequest(self.n_tokens, self.n_qubits, "n_qubits", width, width, ANGLE_SPREAD, self.n_features)


@settings
class QMSANClassifier(_EmbeddingClassifier):
    """Self-attention between mixed states, by SWAP tests. A reconstruction.

    It ends in a mean over tokens, so an image's tokens are PCA features of the whole image.

    Args:
        n_qubits: also the features of a token. By default 4, or more for many classes.
        layout: the pairs of qubits that the embedding couples: "all", "ring" or "chain".
        positions: end each circuit with fixed rotations that tell a token's place.
    """

    layout: Layout = "all"
    positions: bool = True

    _module = nn.QMSAN
    _default_rate = 0.03
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "layout": [StrOptions(set(LAYOUTS))],
        "positions": ["boolean"],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        return _blind_to_order(self, super()._token_request(samples), samples)

    def _shape_sizes(self, n_tokens: int, width: int) -> dict[str, int]:
        return {"n_qubits": width}


@settings
class QCSAMClassifier(_EmbeddingClassifier):
    """Self-attention with complex weights, by Hadamard tests and sums of states. A reconstruction.

    Args:
        n_qubits: also the features of a token. By default 4, or more for many classes.
        n_layers, n_ffn_layers: of each embedding, and of the feed-forward circuit.
    """

    n_layers: int = 3
    n_heads: int = 1
    n_ffn_layers: int = 1

    _module = nn.QCSAM
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_heads": [count(1, 16)],
        "n_ffn_layers": [count(0, _MAX_LAYERS)],
    }

    def _shape_sizes(self, n_tokens: int, width: int) -> dict[str, int]:
        return {"n_tokens": n_tokens, "n_qubits": width}


@settings
class _FreeWidthClassifier(ComparisonClassifier):
    token_width: int | None = None

    _default_rate = 0.009
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "token_width": [count(), None],
        "n_layers": [count(1, _MAX_LAYERS)],
    }

    def _shape_sizes(self, n_tokens: int, width: int) -> dict[str, int]:
        return {"n_tokens": n_tokens, "token_width": width}


@settings
class QuixerClassifier(_FreeWidthClassifier):
    """A polynomial in a weighted sum of the tokens' circuits, with a classical head.

    Args:
        token_width: the features of a token, which a linear map turns into angles. 8 by default.
        n_layers: of each token's circuit.
        degree: the polynomial's.
        head_width: the hidden layer of the head.
    """

    n_qubits: int = 6
    n_layers: int = 1
    degree: int = 3
    head_width: int = 32

    _module = nn.Quixer
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_qubits": [count(2, MAX_QUBITS)],
        "degree": [count(1, 16)],
        "head_width": [count()],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        return TokenRequest(self.n_tokens, self.token_width, "token_width", 8, 1, 1.0, self.n_features)


@settings
class HQViTClassifier(AttendingClassifier, _FreeWidthClassifier):
    """A vision transformer that holds a whole image in one state, and attends by one SWAP test.

    By default an image becomes 16 patches of 4 x 4 pixels, and other samples have tokens of 4 features.

    Args:
        n_layers: the transformer's blocks.
        depth: the layers of the query, key and value circuits.
        rescale: multiply scores by tokens ** 2 and values by tokens * width. False is the paper's form.
        pooling: the paper's "mean" of the tokens cannot see their order, and "flatten" can.
            By default texts get the first, and all else the second.
    """

    n_layers: int = 2
    depth: int = 2
    rescale: bool = True
    pooling: Pooling | None = None

    _module = nn.HQViT
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "depth": [count(0, _MAX_LAYERS)],
        "rescale": ["boolean"],
        "pooling": [StrOptions(set(get_args(Pooling))), None],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        size = 16 if samples.ndim > 2 and min(samples.shape[1:3]) >= 16 and self.n_features is None else 4
        return TokenRequest(
            self.n_tokens, self.token_width, "token_width", size, 4, 1.0, self.n_features, size, pixels=size == 16
        )

    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        pooling = self.pooling or ("mean" if self._reads_text else "flatten")
        return super()._sizes(token_shape, n_samples) | {"pooling": pooling}
