"""Decode image files into one array, with values from 0 to 255."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from ketformer.data import limits
from ketformer.data.notes import tell

LONGEST_SIDE = 64  # a model sees a few features of each patch, which more pixels would not change

# Pillow opens more formats, but it would hand PostScript to a program that runs it.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_WHITE = {"I": 65_535, "F": 1}  # by the first letter of a mode that has more than 8 bits
_ORIENTATION, _ON_ITS_SIDE = 0x0112, (5, 6, 7, 8)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        # Pillow warns of flaws in metadata, and of sizes that our own limit judges.
        # Given a path, it would map a rotated TIFF into memory with its sides swapped.
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            Image.open(file, formats=_FORMATS) as image,
        ):
            limits.PIXELS.check(image.width * image.height, "it")
            if getattr(image, "is_animated", False) and image.format != "MPO":  # a phone's photo, with a preview
                raise ValueError("it holds several frames, and a sample is one image.")
            yield image
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path} is past the limit of {limits.PIXELS.most:,} pixels.") from error
    except UnidentifiedImageError as error:
        raise ValueError(f"{path} cannot be read as an image: it is damaged, or of an unknown format.") from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError, IndexError, RuntimeError) as error:
        raise ValueError(f"{path} cannot be read as an image: {error}") from error


def _outline(path: Path) -> tuple[int, int, bool]:
    """Upright height and width, and whether it may hold colour."""
    with _opened(path) as image:
        # A PNG's `getexif` decodes all of it, to look for metadata after the pixels.
        has_metadata = image.format != "PNG" or "exif" in image.info
        # Pillow gives a TIFF's size as it stands upright.
        is_turned = has_metadata and image.format != "TIFF" and image.getexif().get(_ORIENTATION) in _ON_ITS_SIDE
        height, width = image.size if is_turned else image.size[::-1]
        return height, width, image.mode == "P" or Image.getmodebase(image.mode) != "L"


def _decoded(path: Path, shape: tuple[int, ...]) -> NDArray:
    (height, width), mode = shape[:2], "RGB" if shape[2:] == (3,) else "L"
    image: Image.Image
    with _opened(path) as image:
        image.draft(None, (4 * max(height, width),) * 2)  # a JPEG decodes much faster at a fraction of its size
        ImageOps.exif_transpose(image, in_place=True)
        if white := _WHITE.get(image.mode[0]):  # Pillow would clip these at 255
            image = Image.fromarray(np.asarray(image, np.float32) * np.float32(255) / np.float32(white))
        elif image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(mode)
        else:
            image = image.convert(mode)
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        if white and not np.isfinite(pixels).all():
            raise ValueError("it holds NaN or infinity.")
    return pixels[..., None] if pixels.ndim < len(shape) else pixels


def read_images(paths: Sequence[Path], shape: tuple[int, ...]) -> NDArray:
    """Bytes, or floats if some image has more than 8 bits."""
    limits.ARRAY_BYTES.check(len(paths) * math.prod(shape))
    images = np.empty((len(paths), *shape), np.uint8)
    for number, path in enumerate(paths):
        if (pixels := _decoded(path, shape)).itemsize > images.itemsize:
            limits.ARRAY_BYTES.check(images.size * pixels.itemsize)
            images = images.astype(pixels.dtype)
        images[number] = pixels
    return images


def choose_shape(paths: Sequence[Path]) -> tuple[int, ...]:
    """The median size, within `LONGEST_SIDE`, and colour if any image may have it."""
    outlines = np.array(list(map(_outline, paths)))
    median = np.median(outlines[:, :2], axis=0)
    height, width = (max(1, round(side)) for side in median * min(1, LONGEST_SIDE / median.max()))
    if n_resized := (outlines[:, :2] != (height, width)).any(1).sum():
        tell(f"resizing {n_resized:,} of {len(paths):,} images to {width} x {height} pixels.")
    return (height, width, 3) if outlines[:, 2].any() else (height, width)


def without_unused_colour(images: NDArray) -> NDArray:
    """Grey pictures are often saved in a colour mode."""
    is_grey = images.ndim == 4 and all((image == image[..., :1]).all() for image in images)
    return images[..., 0].copy() if is_grey else images
