import gzip
import struct

import numpy as np
import pytest

import ketformer as kf


@pytest.mark.parametrize("names", [("x", "y"), ("X", "Y"), ("images", "labels"), ("arr_0", "arr_1")])
def test_an_npz_file_without_a_split_gets_one(tmp_path, images, names):
    np.savez(tmp_path / "own.npz", **dict(zip(names, images, strict=True)))
    data = kf.load_dataset(tmp_path / "own.npz")
    assert (data.x_train.shape, np.bincount(data.y_test).tolist(), data.held_out) == ((48, 6, 6), [4, 4, 4], True)


@pytest.mark.parametrize(
    "names", ["x_train y_train x_test y_test", "train_images train_labels test_images test_labels"]
)
def test_an_npz_file_keeps_its_split_and_its_labels_may_be_columns(tmp_path, images, names):
    samples, labels = images
    arrays = samples[:40], labels[:40, None], samples[40:], np.eye(3)[labels[40:]]
    np.savez_compressed(tmp_path / "own.npz", **dict(zip(names.split(), arrays, strict=True)))
    data = kf.load_dataset(tmp_path / "own.npz")
    np.testing.assert_array_equal(data.x_test, samples[40:])
    np.testing.assert_array_equal([*data.y_train, *data.y_test], labels)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": [1], "b": [2]}, "Name them x and y"),
        ({"x": np.ones((4, 2))}, "no labels"),
        ({"x": np.ones((4, 2)), "y": [0, 1, 0]}, "4 samples, but labels of shape"),
        ({"x": np.ones((4, 2)), "y": [0.1, 0.2, 0.3, np.nan]}, "neither finite numbers"),
        ({"x": np.full((4, 2), np.nan), "y": [0, 1, 0, 1]}, "NaN"),
        ({"x": np.ones((4, 2)), "y": np.array([0, 1, 0, print], object)}, "allow_pickle"),
        ({"x": np.ones((2002, 2)), "y": np.arange(2002) // 2}, "1,001 classes"),
    ],
)
def test_unusable_arrays_are_refused_by_name(tmp_path, arrays, message):
    np.savez(tmp_path / "own.npz", **arrays)
    with pytest.raises(ValueError, match=rf"own\.npz.*{message}"):
        kf.load_dataset(tmp_path / "own.npz")


def idx(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def test_idx_files_are_found_from_their_folder_or_from_one_of_them(tmp_path, images):
    samples, labels = images[0], images[1].astype(np.uint8)
    (tmp_path / "train-images.idx3-ubyte").write_bytes(idx(samples.astype(">f4"), 13))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels)))
    assert kf.load_dataset(tmp_path).held_out
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx(samples[:9]))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx(labels[:9]))
    for path in (tmp_path, tmp_path / "train-images.idx3-ubyte"):
        data = kf.load_dataset(path)
        np.testing.assert_array_equal(data.x_train, samples)
        np.testing.assert_array_equal(data.y_test, labels[:9])


@pytest.mark.parametrize(("count", "message"), [(100, "damaged"), (2**31, "the limit is 2,000,000,000")])
def test_an_idx_header_that_promises_too_much_is_refused(tmp_path, count, message):
    (tmp_path / "images-idx3-ubyte").write_bytes(struct.pack(">HBB3I", 0, 8, 3, count, 28, 28))
    with pytest.raises(ValueError, match=f"images-idx3-ubyte.*{message}"):
        kf.load_dataset(tmp_path)
