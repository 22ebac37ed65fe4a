"""Rules by which training follows the size of the data."""

_TEXT_EPOCHS, _TEXT_STEPS = 5, 125


def fading(n_samples: int, past: int) -> float:
    """The share of a regulariser that is still needed: all of it up to `past` samples, and then less and less."""
    return min(1, past / n_samples) ** 0.4


def text_epochs(n_samples: int, batch_size: int) -> int:
    """Word vectors soon learn the training texts by heart, so stop early, but not before they have moved."""
    return max(_TEXT_EPOCHS, _TEXT_STEPS // -(-n_samples // batch_size))
