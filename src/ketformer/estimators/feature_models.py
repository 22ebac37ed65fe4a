"""The models of EQSAM's Table 3, and GQHAN. Each reads a fixed set of features, scaled to [0, 1]."""

from typing import Any, ClassVar, get_args

from numpy.typing import NDArray
from sklearn.utils._param_validation import StrOptions

from ketformer import nn
from ketformer.circuit.templates.multiplexing import index_wires
from ketformer.engine.qubits.evolve import MAX_QUBITS
from ketformer.estimators.comparison import ComparisonClassifier
from ketformer.estimators.settings import count, settings
from ketformer.estimators.tokens import TokenRequest
from ketformer.nn import qcnn, qksan

_MAX_LAYERS = 100
_MAX_RING_QUBITS = 64


@settings
class _FeatureClassifier(ComparisonClassifier):
    takes_text = False
    _default_rate = 0.05

    def _features(self, width: int | None, name: str, default_width: int = 1, **choices: Any) -> TokenRequest:
        if self.n_tokens not in (None, 1):
            raise ValueError(f"{type(self).__name__} reads one token, but got n_tokens={self.n_tokens}.")
        if width and (self.n_features or 0) > width:
            raise ValueError(f"n_features is {self.n_features}, but {name} is {width}.")
        choices = {"min_max": "each"} | choices
        return TokenRequest(1, width, name, default_width, default_width, 1.0, self.n_features, **choices)


@settings
class QCNNClassifier(_FeatureClassifier):
    """A quantum convolutional network on 8 qubits.

    Args:
        encoding: "angle" takes 8 PCA features and "dense" 16. "amplitude" takes an image resized to 16 x 16.
    """

    encoding: qcnn.Encoding = "angle"

    _module = nn.QCNN
    _parameter_constraints: ClassVar[dict[str, list]] = {"encoding": [StrOptions(set(qcnn.N_FEATURES))]}

    def _token_request(self, samples: NDArray) -> TokenRequest:
        width = qcnn.N_FEATURES[self.encoding]
        return self._features(width, "the encoding's width", pixels=self.encoding == "amplitude", min_max="together")


@settings
class SQNNClassifier(_FeatureClassifier):
    """A small circuit for each of `n_tokens` resized patches, and one more that reads their results.

    Args:
        n_qubits: an extractor's data qubits, and so the pixels of a resized patch. 4 by default.
        couplings: an extractor's layers. The authors' code labels them "XYZ", but runs "XYY".
    """

    n_qubits: int | None = None
    couplings: str = "XYZ"

    _module = nn.SQNN
    _default_rate = 0.02
    _parameter_constraints: ClassVar[dict[str, list]] = {
        # A block with one data qubit gives the same output for every input.
        "n_tokens": [count(2, MAX_QUBITS - 1), None],
        "n_qubits": [count(2, MAX_QUBITS - 1), None],
        "couplings": [StrOptions({"XYZ", "XYY"})],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        return TokenRequest(
            self.n_tokens, self.n_qubits, "n_qubits", 4, 4, 1.0, self.n_features, pixels=True, min_max="each"
        )

    def _shape_sizes(self, n_tokens: int, width: int) -> dict[str, int]:
        return {"n_tokens": n_tokens, "n_qubits": width}


@settings
class TRVQCClassifier(_FeatureClassifier):
    """A variational classifier that is simulated as a tensor ring.

    Args:
        n_qubits: one for each PCA feature. By default 4, or more for many classes.
        bond: the singular values kept between neighbours. From 2 ** n_layers on, nothing is lost.
    """

    n_qubits: int | None = None
    n_layers: int = 3
    bond: int = 8

    _module = nn.TRVQC
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_qubits": [count(1, _MAX_RING_QUBITS), None],
        "n_layers": [count(1, _MAX_LAYERS)],
        "bond": [count()],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        return self._features(self.n_qubits, "n_qubits", max(4, 2 * index_wires(len(self.classes_))))

    def _shape_sizes(self, n_tokens: int, width: int) -> dict[str, int]:
        return {"n_qubits": width}


@settings
class _AmplitudeClassifier(_FeatureClassifier):
    n_qubits: int = 2

    def _token_request(self, samples: NDArray) -> TokenRequest:
        return self._features(2**self.n_qubits, "2 ** n_qubits", min_max="amplitudes")


@settings
class QSANClassifier(_AmplitudeClassifier):
    """Self-attention by reversible logic, with no measurement until the end. A reconstruction.

    Args:
        n_qubits: of each of four registers, which hold 2 ** n_qubits PCA features.
    """

    n_layers: int = 2

    _module = nn.QSAN
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_qubits": [count(1, MAX_QUBITS // 4)],
        "n_layers": [count(1, _MAX_LAYERS)],
    }


@settings
class QKSANClassifier(_AmplitudeClassifier):
    """A quantum kernel decides whether a gate acts on the value. A reconstruction.

    Args:
        n_qubits: of each of two registers.
        encoding: "amplitude" takes 2 ** n_qubits PCA features, and "angle" takes n_qubits.
        ansatz: "hardware-efficient" or "qaoa".
    """

    encoding: qksan.Encoding = "amplitude"
    ansatz: qksan.Ansatz = "hardware-efficient"

    _module = nn.QKSAN
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_qubits": [count(1, MAX_QUBITS // 2)],
        "encoding": [StrOptions(set(get_args(qksan.Encoding)))],
        "ansatz": [StrOptions(set(get_args(qksan.Ansatz)))],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        return (
            self._features(self.n_qubits, "n_qubits") if self.encoding == "angle" else super()._token_request(samples)
        )


@settings
class GQHANClassifier(_AmplitudeClassifier):
    """Hard attention after Grover's search: an oracle selects features. A reconstruction.

    Args:
        n_qubits: the data qubits, which hold 2 ** n_qubits PCA features.
        n_rounds: of oracle and diffusion, all with the same angles.
    """

    n_qubits: int = 3
    n_rounds: int = 1

    _module = nn.GQHAN
    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_qubits": [count(2, 8)],
        "n_rounds": [count(1, _MAX_LAYERS)],
    }
