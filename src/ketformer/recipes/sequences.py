"""What EQSAM's and the transformers' defaults share on sequences, in which each step is a token."""

from dataclasses import replace

from ketformer.data.limits import TOKENS
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.recipes import defaults
from ketformer.recipes.spec import Summary, Training

_STEPS = 2000
_SHORT = 32  # tokens. Longer sequences get fewer steps, since each costs more, and smaller batches.


def step_by_step(request: TokenRequest, data: Summary, widest: int) -> TokenRequest:
    length, width = data.shape[0], min(data.shape[1], widest)
    return replace(request, default_width=width, widest=width, most_tokens=min(length, TOKENS.most))


def training(base: Training, data: Summary) -> Training:
    """Noise on thousands of tokens would drown the one that matters."""
    length = data.shape[0]
    epochs = defaults.epochs(data, _STEPS * _SHORT // max(length, _SHORT))
    batch_size = base.batch_size if length <= _SHORT else 16
    return replace(base, epochs=epochs, batch_size=batch_size, learning_rate=0.01, weight_decay=0.0, input_noise=0.0)
