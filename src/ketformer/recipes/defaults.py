"""Rules by which defaults follow the size of the data."""

from ketformer.recipes.spec import Summary

SMALL, LARGE = 1000, 10_000  # numbers of training samples at which defaults change
_STEPS = 5000
_TEXT_EPOCHS, _TEXT_STEPS = 5, 125


def batch_size(data: Summary) -> int:
    return 32 if data.n_samples < LARGE else 128


def epochs(data: Summary) -> int:
    """Word vectors soon learn the training texts by heart, so texts stop early, but not before the vectors move."""
    per_epoch = -(-data.n_samples // batch_size(data))
    if data.kind == "text":
        return max(_TEXT_EPOCHS, _TEXT_STEPS // per_epoch)
    return min(max(_STEPS // per_epoch, 5), 200)


def fading(data: Summary, past: int) -> float:
    """The share of a regulariser that is still needed: all of it up to `past` samples, and then less and less."""
    return min(1, past / data.n_samples) ** 0.4
