"""PGKET and its classical twin as scikit-learn classifiers."""

from typing import Any, ClassVar

from numpy.typing import NDArray

from ketformer import nn
from ketformer.estimators.attending import AttendingClassifier
from ketformer.estimators.classifier import LARGE, SMALL
from ketformer.estimators.defaults import fading, text_epochs
from ketformer.estimators.settings import count, settings
from ketformer.estimators.tokens import TokenRequest

_MAX_MODES, _MAX_HEADS, _MAX_LAYERS = 1024, 64, 100


@settings
class EncoderDecoderClassifier(AttendingClassifier):
    """PGKET's transformer, whatever the attention in its encoder."""

    n_modes: int | None = None
    n_heads: int = 1
    n_layers: int = 1
    n_decoder_layers: int = 1
    n_memories: int | None = None
    token_width: int | None = None

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_modes": [count(2, _MAX_MODES), None],
        "n_heads": [count(1, _MAX_HEADS)],
        "n_layers": [count(1, _MAX_LAYERS)],
        "n_decoder_layers": [count(1, _MAX_LAYERS)],
        "n_memories": [count(), None],
        "token_width": [count(), None],
    }

    def _token_request(self, samples: NDArray) -> TokenRequest:
        width = 8 if len(samples) < SMALL else 16
        return TokenRequest(self.n_tokens, self.token_width, "token_width", width, 1, 1.0, self.n_features)

    def _training_defaults(self, n_samples: int) -> dict[str, Any]:
        """Noise and decay keep 150 samples from being learned by heart, and fade as there are more."""
        defaults: dict[str, Any] = super()._training_defaults(n_samples) | {
            "learning_rate": 0.005,
            "weight_decay": 0.5 * fading(n_samples, past=150),
            "input_noise": 0.15 * fading(n_samples, past=2000),
        }
        if self._reads_text:  # words take no noise, so decay works alone: as much over the run, however long that is
            defaults["epochs"] = text_epochs(n_samples, defaults["batch_size"])
            defaults["weight_decay"] = 5 * min(1, 800 / n_samples)
        return defaults

    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        n_modes = 16 if n_samples < SMALL else 32 if n_samples < LARGE else 64
        return {
            "n_tokens": token_shape[0],
            "token_width": token_shape[1],
            "n_classes": len(self.classes_),
            "n_modes": self.n_modes or self.n_heads * -(-n_modes // self.n_heads),
            "n_heads": self.n_heads,
            "n_layers": self.n_layers,
            "n_decoder_layers": self.n_decoder_layers,
            "n_memories": self.n_memories,
            "shared_embedding": self._reads_text,
            "uniform_attention": self.uniform_attention,
        }


@settings
class PGKETClassifier(EncoderDecoderClassifier):
    """A transformer whose encoder scores pairs of tokens with a photonic circuit.

    Settings left as None are chosen from the data. `Settings` describes those that all models share.

    Args:
        n_modes: the optical modes, which are the width inside the transformer.
        n_heads: in every attention layer. Each photonic head has a mesh of its own.
        n_layers, n_decoder_layers: the encoder's and the decoder's blocks.
        n_memories: let the encoder attend to this many trainable memories, in linear time, not to other tokens.
        token_width: the features of a token, before it is embedded.
    """

    _module = nn.PGKET
    noises = frozenset({"shots", "photon_loss", "dark_counts", "phase_error"})


@settings
class GKSAMClassifier(EncoderDecoderClassifier):
    """`PGKETClassifier` with a free matrix in place of the optical circuit. It ignores the backend."""

    _module = nn.GKSAM
