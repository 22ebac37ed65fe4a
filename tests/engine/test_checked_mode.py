import os
import subprocess
import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
READS_ONE_TOO_MANY = """
import numpy as np
from ketformer.engine.native.launch import launch
from ketformer.engine.native.memory import floats, kernel

@kernel
def copy(sizes, buffers, scratch, chunk):
    for index in range(sizes[0]):
        floats(buffers[1])[index] = floats(buffers[0])[index]

print(launch(copy, [2], [np.ones(3, "f4")], [(3,)], n_chunks=1, scratch=0)[0], flush=True)
print(launch(copy, [4], [np.ones(3, "f4")], [(4,)], n_chunks=1, scratch=0)[0], flush=True)
"""


def checked(*arguments, **variables):
    path = os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))
    # Unoptimised kernels compile sooner, and Numba warns that it cannot cache them.
    variables |= {"KETFORMER_CHECK_KERNELS": "1", "NUMBA_OPT": "0", "PYTHONWARNINGS": "ignore", "PYTHONPATH": path}
    return subprocess.run([sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True)


def test_random_circuits_and_shapes_stay_in_bounds_and_agree_at_every_width(tmp_path):
    """The other tests compare this machine's own width with independent simulators."""
    for lanes in "8", "16":
        run = checked(HERE / "random_shapes.py", "4", tmp_path / lanes, KETFORMER_LANES=lanes)
        assert run.returncode == 0, f"{lanes} lanes: {run.stdout[-40:]}{run.stderr}"
    with np.load(tmp_path / "8.npz") as narrow, np.load(tmp_path / "16.npz") as wide:
        for name, own in narrow.items():
            np.testing.assert_allclose(own, wide[name], atol=1e-4 * abs(own).max(initial=1), err_msg=name)


def test_an_unwritten_result_shows_and_a_read_past_the_end_stops_the_process(tmp_path):
    run = checked("-c", READS_ONE_TOO_MANY, NUMBA_CACHE_DIR=str(tmp_path))
    assert (run.returncode, run.stdout) == (1, "[ 1.  1. nan]\n")
    assert "touched bytes 12 to 16 of 12" in run.stderr
