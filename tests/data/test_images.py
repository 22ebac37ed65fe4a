import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import ketformer as kf
from ketformer.data.files import Expected, read_for_model
from ketformer.data.images import choose_shape, read_images

PICTURE = (np.arange(24).reshape(4, 6) * 10).astype(np.uint8)


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.fromarray(PICTURE)).save(path, **options)
    return path


def fill(folder, classes=("cat", "dog"), count=5):
    for name in classes:
        for number in range(count):
            save(folder / name / f"{number}.png", Image.fromarray(PICTURE + number))


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "webp"])
def test_a_turned_photo_is_stood_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    options = {"jpg": {"quality": 100}, "webp": {"lossless": True}}.get(suffix, {})
    path = save(tmp_path / f"a.{suffix}", Image.fromarray(np.rot90(PICTURE)), exif=exif, **options)
    assert choose_shape([path])[:2] == (4, 6)
    np.testing.assert_allclose(read_images([path], (4, 6))[0], PICTURE, atol=2)


def test_every_mode_and_depth_gives_the_same_picture(tmp_path):
    grey, deep = Image.fromarray(PICTURE), PICTURE.astype(np.uint16) * 257
    images = {
        "palette.gif": grey.convert("P"),
        "colour.bmp": grey.convert("RGB"),
        "alpha.png": grey.convert("RGBA"),
        "cmyk.tif": grey.convert("CMYK"),
        "deep.png": Image.fromarray(deep),
        "deep.pgm": Image.fromarray(deep),
        "big-endian.tif": Image.fromarray(deep.astype(">u2")),
        "float.tif": Image.fromarray(PICTURE / np.float32(255)),
        "ink.png": Image.merge("LA", [Image.new("L", (6, 4)), Image.fromarray(255 - PICTURE)]),
    }
    paths = [save(tmp_path / name, image) for name, image in images.items()]
    np.testing.assert_allclose(read_images(paths, (4, 6)), [PICTURE] * len(paths), atol=1e-3)
    np.testing.assert_allclose(read_images(paths, (4, 6, 3))[..., 2], [PICTURE] * len(paths), atol=1e-3)


def test_a_folder_of_classes_is_read_past_its_stray_files(tmp_path, capsys):
    fill(tmp_path)
    save(tmp_path / "dog" / "more" / "large.JPG", Image.new("RGB", (60, 40), "grey"))
    for stray in (".DS_Store", "cat/._0.png", "cat/Thumbs.db", "cat/notes.txt"):
        (tmp_path / stray).write_text("stray")
    data = kf.load_dataset(tmp_path)
    assert (data.x_train.shape, data.y_test.tolist()) == ((9, 4, 6), ["cat", "dog"])
    told = capsys.readouterr().err
    assert "leaving out 1 files" in told
    assert "resizing 1 of 11 images" in told


def test_train_and_test_folders_are_the_split(tmp_path):
    fill(tmp_path / "Train", ["2", "10"], 3)
    fill(tmp_path / "test", ["2", "10"], 2)
    data = kf.load_dataset(tmp_path)
    assert (data.y_train.tolist(), data.y_test.tolist(), data.held_out) == ([2] * 3 + [10] * 3, [2, 2, 10, 10], False)
    part = read_for_model(tmp_path, Expected((2, 3), None, None, 255))
    assert (part.samples.shape, part.files[0], part.labels.tolist()) == ((4, 2, 3), "test/2/0.png", [2, 2, 10, 10])
    fill(tmp_path / "test", ["7"], 1)
    with pytest.raises(ValueError, match="training split lacks: 7"):
        kf.load_dataset(tmp_path)


def test_train_can_be_a_class(tmp_path):
    fill(tmp_path, ["car", "train"])
    assert kf.load_dataset(tmp_path).y_test.tolist() == ["car", "train"]


def claiming(content, side):
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:45], "cannot be read"),
        (lambda content: b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 6 4\n", "cannot be read"),
        (lambda content: claiming(content, 12_000), "the limit is 120,000,000"),
        (lambda content: claiming(content, 90_000), "limit of 120,000,000"),
    ],
)
def test_a_damaged_or_huge_image_is_named(tmp_path, spoil, message):
    fill(tmp_path)
    (path := tmp_path / "dog" / "3.png").write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=rf"3\.png.*{message}"):
        kf.load_dataset(tmp_path)


def test_images_on_another_scale_than_the_training_arrays_are_refused(tmp_path):
    with pytest.raises(ValueError, match="values up to 16, but these images reach 230"):
        read_for_model(save(tmp_path / "a.png"), Expected((4, 6), None, None, 16))
