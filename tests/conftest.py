import os

import numpy as np
import pytest


def pytest_collection_modifyitems(items):
    if not os.environ.get("KETFORMER_DATA"):
        for item in items:
            if item.get_closest_marker("real_data"):
                item.add_marker(
                    pytest.mark.skip(reason="needs the large data sets: set KETFORMER_DATA to their folder")
                )


@pytest.fixture
def images():
    """Three classes of 6 x 6 images, each bright in its own rows."""
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    bright = np.arange(6)[None, :, None] // 2 == labels[:, None, None]
    return (rng.integers(100, size=(60, 6, 6)) + 155 * bright).astype(np.uint8), labels


@pytest.fixture
def run(capsys):
    """Run the command line in this process, and return its exit status, output and messages."""
    from ketformer.cli import run_command

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            run_command([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
