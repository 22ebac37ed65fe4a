"""What the defaults of EQSAM and the transformers share on large sets of images. See benchmarks/image_defaults.py."""

import math
from dataclasses import replace
from typing import Annotated

from ketformer.data.tokenizers.request import TokenRequest
from ketformer.recipes import defaults
from ketformer.recipes.constraints import Between
from ketformer.recipes.spec import Summary, Training

Pixels = Annotated[int, Between(0)]

_SHIFT = 0.5  # pixels: about half of the images move
_LARGEST_SHIFTED = 64  # pixels a side. Past this, a shift by one changes little, and tokenizing afresh is slow.
_STEPS, _MOST_EPOCHS = 14_100, 40


def are_many(data: Summary) -> bool:
    return data.is_smooth and data.n_samples >= defaults.LARGE


def overlapping(request: TokenRequest, data: Summary, pixels: int | None) -> TokenRequest:
    """By default, on many images, a patch reaches into each neighbour by nearly a quarter of its side."""
    if pixels and (data.kind != "image" or request.n_features):
        raise ValueError("patch_overlap needs patches: the samples must be images, and n_features must be unset.")
    if pixels is None and are_many(data):
        pixels = round(0.22 * min(data.shape[:2]) / math.sqrt(request.shape[0]))
    return replace(request, overlap=pixels or 0)


def training(base: Training, data: Summary) -> Training:
    """Shifts take the place of input noise, and let a longer run go on gaining."""
    longer = replace(base, epochs=min(defaults.epochs(data, _STEPS), _MOST_EPOCHS))
    return longer if max(data.shape[:2]) > _LARGEST_SHIFTED else replace(longer, image_shift=_SHIFT, input_noise=0.0)
