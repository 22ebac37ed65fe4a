"""Choose between the CPU, with its kernels, and an accelerator, with plain XLA.

Speed on accelerators is unmeasured. Each of a circuit's steps is a launch of its own there, which small states cannot
repay, so a small program stays on the CPU. A user overrules that with `jax.default_device`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import jax
from jax.stages import Compiled

SMALL_BYTES = 2**28  # of working memory on the CPU


def on_cpu() -> bool:
    """Whether what is traced now will run on the CPU. JAX traces anew for each default device."""
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) == "cpu"


class Program(NamedTuple):
    run: Callable[..., Any]
    n_bytes: int  # that a run allocates


def _program(compiled: Compiled) -> Program:
    usage = compiled.memory_analysis()
    return Program(compiled, usage.temp_size_in_bytes + usage.output_size_in_bytes if usage else 0)


def _cpu_beside_accelerator() -> Any:
    """Nothing if the user chose a device, or float64, which no kernel serves."""
    if not (on_cpu() or jax.default_device.value or jax.enable_x64.value):
        with suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out
            return jax.devices("cpu")[0]
    return None


def placed(build: Callable[[], Compiled]) -> Program:
    """The program on the device that suits it. `build` traces and compiles it for the default device."""
    if cpu := _cpu_beside_accelerator():
        with jax.default_device(cpu):
            small = _program(build())
        if small.n_bytes <= SMALL_BYTES:
            return small._replace(run=lambda *arrays: small.run(*jax.device_put(arrays, cpu)))
    return _program(build())
