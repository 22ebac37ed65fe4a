"""Rules by which defaults follow the size of the data."""

from dataclasses import replace

from ketformer.recipes.spec import Summary, Training

SMALL, LARGE = 1000, 10_000  # numbers of training samples at which defaults change
_STEPS = 5000
_TEXT_EPOCHS, _TEXT_STEPS = 5, 125
_TABLE_STEPS = 1000  # or two for each row, up to `_STEPS`
_TABLE_NOISES, _MIDDLING_NOISE = (0.9, 0.4, 0.1), 0.3
_FEWEST_TO_CALIBRATE = 64


def batch_size(data: Summary) -> int:
    return 32 if data.n_samples < LARGE else 128


def _steps_per_epoch(data: Summary) -> int:
    return -(-data.n_samples // batch_size(data))


def text_epochs(data: Summary, steps: int = _TEXT_STEPS) -> int:
    """Word vectors soon learn the training texts by heart, so texts stop early, but not before the vectors move."""
    return max(_TEXT_EPOCHS, steps // _steps_per_epoch(data))


def epochs(data: Summary, steps: int = _STEPS) -> int:
    return text_epochs(data) if data.kind == "text" else min(max(steps // _steps_per_epoch(data), 5), 200)


def fading(data: Summary, past: int) -> float:
    """The share of a regulariser that is still needed: all of it up to `past` samples, and then less and less."""
    return min(1, past / data.n_samples) ** 0.4


def is_tabular(data: Summary) -> bool:
    return data.kind in ("table", "series")


def calibrating(training: Training, data: Summary, calibrate: bool | None) -> Training:
    """Add the cross-validation that sets the temperature, and on tables and series also the input noise.

    Large sets of images or texts are well calibrated without it. Ready tokens are left as the user made them.
    """
    if calibrate is None:
        is_wanted = is_tabular(data) or (data.kind in ("image", "text") and data.n_samples < LARGE)
        calibrate = is_wanted and data.n_samples >= _FEWEST_TO_CALIBRATE
    if not is_tabular(data):
        return replace(training, calibrate=calibrate)
    steps = min(max(2 * data.n_samples, _TABLE_STEPS), _STEPS)
    noise = _TABLE_NOISES if calibrate else _MIDDLING_NOISE * fading(data, past=SMALL)
    return replace(training, calibrate=calibrate, input_noise=noise, epochs=epochs(data, steps))
