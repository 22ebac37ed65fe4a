import errno
import gzip
import hashlib
import struct
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import ketformer as kf
from ketformer.data import download
from ketformer.data.atomic import write_atomically
from ketformer.data.sources import SOURCES


def idx(array):
    return gzip.compress(struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes(), mtime=0)


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.agents.append(self.headers["User-Agent"])
        if self.server.refusals:
            return self.send_error(self.server.refusals.pop())
        return super().do_GET()

    def copyfile(self, source, target):
        content = source.read()
        target.write(content[:10] if self.server.cuts_short else content)


@pytest.fixture
def mirror(tmp_path, monkeypatch, images):
    """A loopback server that stands in for MNIST's."""
    (served := tmp_path / "served").mkdir()
    files = dict(zip(SOURCES["mnist"].files, [idx(images[0]), idx(images[1].astype(np.uint8))] * 2, strict=True))
    for name, content in files.items():
        (served / name).write_bytes(content)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        server.cuts_short, server.folder, server.agents, server.refusals = False, served, [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        source = SOURCES["mnist"]._replace(url=f"http://127.0.0.1:{server.server_port}/{{}}", files=checksums)
        monkeypatch.setitem(SOURCES, "mnist", source)
        monkeypatch.setenv("KETFORMER_DATA", str(tmp_path / "data"))
        monkeypatch.setattr(download, "RETRY_WAITS", (0, 0))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_a_missing_file_is_downloaded_once(mirror, images):
    np.testing.assert_array_equal(kf.load_dataset("mnist").x_train, images[0])
    mirror.cuts_short = True
    np.testing.assert_array_equal(kf.load_dataset("MNIST").y_test, images[1])


def test_a_download_names_us_shows_progress_and_outlasts_a_busy_server(mirror, images, capsys):
    mirror.refusals = [429, 503]
    np.testing.assert_array_equal(kf.load_dataset("mnist").x_train, images[0])
    assert [agent.split("/")[0] for agent in mirror.agents] == ["ketformer"] * 6
    assert "downloaded 100%" in capsys.readouterr().err


def test_a_failed_write_names_its_file_and_keeps_the_old_one(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "model", b"old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"Cannot write .*model: No space left"):
        write_atomically(tmp_path / "model", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_file_inside_an_archive_is_checked_and_kept_alone(mirror, tmp_path, monkeypatch):
    content = b'"Good \xc2\x85 food\t1\nBad\t0\n' * 5
    with zipfile.ZipFile(mirror.folder / "reviews.zip", "w") as archive:
        archive.writestr("inner folder/yelp.txt", content)
    source = SOURCES["yelp"]._replace(url=f"http://127.0.0.1:{mirror.server_port}/reviews.zip#inner folder/{{}}")
    monkeypatch.setitem(SOURCES, "yelp", source._replace(files={"yelp.txt": "0" * 64}))
    with pytest.raises(OSError, match="checksum"):
        kf.load_dataset("yelp")
    monkeypatch.setitem(SOURCES, "yelp", source._replace(files={"yelp.txt": hashlib.sha256(content).hexdigest()}))
    assert kf.load_dataset("yelp").x_test.tolist() == ['"Good \x85 food', "Bad"]
    assert [path.name for path in (tmp_path / "data").rglob("*")] == ["sentiment", "yelp.txt"]


@pytest.mark.parametrize("fault", ["missing", "altered", "cut short"])
def test_a_failed_download_gives_advice_and_leaves_nothing(mirror, tmp_path, fault):
    first = mirror.folder / "train-images-idx3-ubyte.gz"
    if fault == "missing":
        first.unlink()
    elif fault == "altered":
        first.write_bytes(b"something else")
    mirror.cuts_short = fault == "cut short"
    with pytest.raises(OSError, match=r"Could not download http://127\.0\.0\.1") as error:
        kf.load_dataset("mnist")
    assert f"save it as {first.name} in {tmp_path / 'data' / 'mnist'}" in str(error.value)
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
    assert len(mirror.agents) == (1 if fault == "missing" else 3)


@pytest.mark.parametrize(
    "content", [b"", b"text", gzip.compress(b"text", mtime=0), idx(np.zeros((9, 9), np.uint8))[:-12]]
)
def test_a_damaged_file_is_named(mirror, tmp_path, content):
    kf.load_dataset("mnist")
    (tmp_path / "data/mnist/t10k-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(ValueError, match=r"t10k-images-idx3-ubyte\.gz is damaged"):
        kf.load_dataset("mnist")


def test_subsets_are_balanced_seeded_and_keep_their_labels():
    first, again, other = (
        kf.load_dataset("digits", classes=[8, 6], train_per_class=count, test_per_class=5, random_state=seed)
        for count, seed in [(20, 0), (30, 0), (20, 1)]
    )
    assert np.sort(first.y_train).tolist() == [6] * 20 + [8] * 20
    np.testing.assert_array_equal(first.x_test, again.x_test)
    assert (first.x_train != other.x_train).any()


def test_no_digit_is_in_both_splits():
    data = kf.load_dataset("digits")
    assert len(data.x_train) + len(data.x_test) == 1797
    assert not {image.tobytes() for image in data.x_train} & {image.tobytes() for image in data.x_test}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mnits", {}, "Unknown data set 'mnits'. The data sets are: digits, diabetes, recall, needle, mnist"),
        ("digits", {"classes": [0, 12]}, r"classes=\[0, 12\]"),
        ("digits", {"test_per_class": 500}, "class 0 has 35 test samples"),
    ],
)
def test_bad_requests_name_the_cause(name, options, message):
    with pytest.raises(ValueError, match=message):
        kf.load_dataset(name, **options)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [
        ("mnist", (28, 28), 10),
        ("cifar10", (32, 32, 3), 10),
        ("bloodmnist", (28, 28, 3), 8),
        ("organamnist", (28, 28), 11),
    ],
)
def test_official_formats_are_read(name, shape, n_classes):
    data = kf.load_dataset(name)
    assert data.x_train.shape[1:] == shape
    assert data.y_test.shape == (len(data.x_test),)
    assert len(set(data.y_train)) == n_classes
    pixels = data.x_train[:200].astype(float)  # a wrong layout would not put like pixels side by side
    assert np.corrcoef(pixels[:, 1:].ravel(), pixels[:, :-1].ravel())[0, 1] > 0.7
