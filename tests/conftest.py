import gc
import os
from importlib.metadata import version

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

# Most tests run a program for less time than XLA takes to optimise it. The CPU kernels are not affected.
# Each flag has its value for a quick compile, and then the default that users get.
XLA_FLAGS = {"xla_backend_optimization_level": (0, 3), "xla_llvm_disable_expensive_passes": (True, False)}
if version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it has dropped
    XLA_FLAGS["xla_cpu_use_fusion_emitters"] = (False, True)
_quick = " ".join(f"--{name}={str(quick).lower()}" for name, (quick, _) in XLA_FLAGS.items())
os.environ.setdefault("XLA_FLAGS", _quick)  # so `XLA_FLAGS= pytest` runs every test as users compile

# Parallel workers finish sooner on a core each. `.ci/run` also runs the tests of threads without them.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores, n_workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cores[int(worker.removeprefix("gw")) % len(cores) :: n_workers])
    threadpool_limits(1)

gc.set_threshold(100_000)  # importing and tracing make many objects that all live on


def pytest_collection_modifyitems(items):
    if not os.environ.get("KETFORMER_DATA"):
        for item in items:
            if item.get_closest_marker("real_data"):
                item.add_marker(
                    pytest.mark.skip(reason="needs the large data sets: set KETFORMER_DATA to their folder")
                )


@pytest.fixture(autouse=True)
def _compile_long_runs_as_users_do(request, monkeypatch):
    """Tests marked `optimised` or `real_data` train and predict with XLA's defaults."""
    if request.node.get_closest_marker("optimised") or request.node.get_closest_marker("real_data"):
        from ketformer.training import resources

        defaults = {name: default for name, (_, default) in XLA_FLAGS.items()}
        monkeypatch.setattr(resources, "_CPU_OPTIONS", defaults | resources._CPU_OPTIONS)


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
