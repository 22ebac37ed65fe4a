"""Compile a Numba function once per machine, and call it from JAX."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, ArrayLike
from llvmlite import binding

from ketformer.engine.machine import n_cores
from ketformer.engine.native import ffi
from ketformer.engine.native.bounds import CHECKED
from ketformer.engine.native.cache import c_function, source_digest
from ketformer.engine.native.memory import address_of, as_number, inlined, integers, region, skip, skip_bytes, words
from ketformer.engine.native.simd import LANES, VECTOR_BYTES, splat, vectors

_CHUNK_CYCLES = 100_000  # some 30 us of work, enough to wake a thread for
_MAX_CHUNKS = 64
_N_OWN_SIZES = 4  # workers, chunks, scratch vectors a worker, and the scratch buffer's position

# What the cached C functions call. Numba's cache cannot key on these, so `_register` swaps them in as globals.
_work: Any = None
_worker_address: Any = None
_registration = threading.Lock()


@inlined
def _scratch(buffers: Any, worker: int) -> Any:
    """In the checked mode it starts as NaN, so that a read of what was never written shows."""
    sizes = integers(buffers[0])
    start = vectors(buffers[sizes[3]])
    scratch = region(skip_bytes(start, -as_number(start) % VECTOR_BYTES), worker * sizes[2], sizes[2])
    for index in range(sizes[2] if CHECKED else 0):
        scratch[index] = splat(np.nan)
    return scratch


@cache
def _register(work: Callable[..., None]) -> str:
    global _work, _worker_address
    name = f"{work.__module__}.{work.__name__}".replace(".", "_") + "_checked" * CHECKED
    cache_key = f"{name} {LANES} {source_digest(__name__, work.__module__)}"

    def worker(job: int) -> int:
        cache_key  # noqa: B018 - Numba keys its cache on a function's closure
        buffers = skip(words(job), ffi.BUFFERS)
        sizes, scratch = skip(integers(buffers[0]), _N_OWN_SIZES), _scratch(buffers, ffi.join_job(job))
        chunk = ffi.claim_chunk(job)
        while chunk >= 0:
            _work(sizes, region(buffers, 1, integers(buffers[0])[3] - 1), scratch, chunk)
            chunk = ffi.claim_chunk(job)
        ffi.leave_job(job)
        return 0

    def handler(frame: int) -> int:
        cache_key  # noqa: B018
        ffi.start_job(frame, _worker_address())
        return 0

    # Processes that fill the cache at once must not share an index, which Numba names after the function.
    worker.__qualname__, handler.__qualname__ = f"{name}_worker", f"{name}_handler"
    _work, _worker_address = work, address_of(name)
    binding.add_symbol(name, c_function(worker).address)
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(c_function(handler).ctypes), platform="cpu")
    return name


def share_out(n_items: int, cycles: float, at_most: int | None = None) -> tuple[int, int]:
    """Items in a chunk, and chunks, for items that each take about `cycles`. The number of cores plays no part."""
    wanted = int(np.clip(n_items * cycles // _CHUNK_CYCLES, 1, min(n_items, _MAX_CHUNKS)))
    per_chunk = -(-n_items // (1 << wanted.bit_length() - 1))  # a power of two shares out evenly among cores
    per_chunk = min(per_chunk, at_most or per_chunk)
    return per_chunk, -(-n_items // per_chunk)


def launch(
    work: Callable[..., None],
    sizes: Sequence[int],
    arguments: Sequence[ArrayLike],
    results: Sequence[tuple[int, ...]],
    *,
    n_chunks: int,
    scratch: int,
    in_place: int = 0,
) -> list[Array]:
    """Run `work(sizes, buffers, scratch, chunk)` for every chunk, in parallel, inside an XLA computation.

    `buffers` holds the addresses of the `arguments`, then those of the float32 `results`, whose shapes are given.
    Each worker has `scratch` vectors of its own. Kernels check nothing and cannot raise: callers vouch for shapes.
    The first `in_place` results start as the last `in_place` arguments, whose memory XLA reuses where it can.
    """
    if any(jax.typeof(argument).dtype not in (np.float32, np.int32) for argument in arguments):
        raise TypeError(f"CPU kernels take float32 and int32, but got {[*map(jax.typeof, arguments)]}.")
    with _registration:
        name = _register(work)
    n_workers, n_buffers = min(n_chunks, n_cores()), 1 + len(arguments) + len(results) + 2
    outputs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in (*results, (n_workers * scratch + 1, LANES))]
    job = jax.ShapeDtypeStruct((ffi.job_words(n_buffers), 2), np.int32)
    header = np.array([n_workers, n_chunks, scratch, n_buffers - 2, *sizes], np.int32)
    aliases = {1 + len(arguments) - in_place + index: index for index in range(in_place)}
    call = jax.ffi.ffi_call(name, [*outputs, job], vmap_method="sequential", input_output_aliases=aliases)
    return list(call(header, *arguments)[:-2])
