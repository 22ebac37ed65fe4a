"""XLA's foreign function interface, by hand. Every offset here follows jaxlib's include/xla/ffi/api/c_api.h.

A call becomes a job: a block of words, allocated by XLA, that outlives the call frame. Workers on XLA's thread pool
claim the job's chunks one by one, and the last to finish tells XLA through a future. Nobody ever waits.
"""

import numpy as np
from numba import types

from ketformer.engine.native.bounds import CHECKED
from ketformer.engine.native.memory import (
    Pointer,
    call_address,
    fetch_add,
    floats,
    inlined,
    integers,
    kernel,
    pointer_to,
    skip,
    words,
)

API_VERSION = (0, 3)  # that of the oldest JAX we support

# Positions in XLA's structs, in 8-byte words.
_EXTENSION, _API, _CONTEXT, _N_ARGUMENTS, _ARGUMENTS, _N_RESULTS, _RESULTS, _FUTURE_OUT = 1, 2, 3, 7, 9, 12, 14, 21
_SCHEDULE, _CREATE_FUTURE, _SET_AVAILABLE = 17, 19, 20  # XLA_FFI_Api
_DATA, _RANK, _DIMENSIONS = 3, 4, 5  # XLA_FFI_Buffer
_EXTENSION_TYPE, _METADATA, _METADATA_TYPE, _VERSION = 1, 3, 1, 3  # XLA_FFI_Metadata_Extension, XLA_FFI_Metadata

# Positions in a job. It also holds the argument structs of our calls to XLA, and ends with each buffer's address.
_NEXT_CHUNK, _NEXT_WORKER, _UNFINISHED, _JOB_API, _SCHEDULE_ARGS, _FUTURE_ARGS, BUFFERS = 0, 1, 2, 3, 4, 9, 12
N_WORKERS, N_CHUNKS = 0, 1  # the first entries of a call's first argument

_fields = pointer_to(types.int32, in_job=False)


def job_words(n_buffers: int) -> int:
    """In the checked mode, each buffer's two bounds follow the addresses."""
    return BUFFERS + n_buffers * (3 if CHECKED else 1)


@inlined
def _answered_version_query(frame: Pointer) -> bool:
    """XLA first calls a handler with a metadata extension, to ask which interface it was written for."""
    extension = frame[_EXTENSION]
    if extension == 0 or _fields(extension + 8 * _EXTENSION_TYPE)[0] != _METADATA_TYPE:
        return False
    version = _fields(words(extension)[_METADATA] + 8 * _VERSION)
    version[0], version[1] = API_VERSION
    return True


@inlined
def _bound_buffer(address: int, index: int, n_buffers: int, buffer: Pointer, is_result: bool) -> None:
    """Also fill a result with NaN, so that an entry which the kernel never writes shows."""
    job, at, count = words(address), BUFFERS + n_buffers + 2 * index, 1
    for axis in range(buffer[_RANK]):
        count *= words(buffer[_DIMENSIONS])[axis]
    job[BUFFERS + index], job[at], job[at + 1] = address + 8 * at, buffer[_DATA], buffer[_DATA] + 4 * count
    for other in range(index):  # a result that is updated in place keeps its argument's entries
        bounds = skip(job, BUFFERS + n_buffers + 2 * other)
        is_result &= bounds[0] != job[at] or bounds[1] != job[at + 1]
    for entry in range(count if is_result else 0):
        floats(job[BUFFERS + index])[entry] = np.nan


@inlined
def _open_job(frame: Pointer) -> int:
    n_arguments, n_results = frame[_N_ARGUMENTS], frame[_N_RESULTS]
    address = words(words(frame[_RESULTS])[n_results - 1])[_DATA]
    job, n_buffers = words(address), n_arguments + n_results - 1  # the last result is the job itself
    for index in range(n_buffers):
        is_result = index >= n_arguments
        buffer = words(words(frame[_RESULTS])[index - n_arguments] if is_result else words(frame[_ARGUMENTS])[index])
        job[BUFFERS + index] = buffer[_DATA]
        if CHECKED:
            _bound_buffer(address, index, n_buffers, buffer, is_result)
    job[_NEXT_CHUNK], job[_NEXT_WORKER], job[_JOB_API] = 0, 0, frame[_API]
    job[_UNFINISHED], job[_FUTURE_ARGS + 2] = integers(job[BUFFERS])[N_WORKERS], 0
    return address


@kernel
def start_job(frame_address: int, worker: int) -> None:
    """Handle one call. `worker` is the address of the C function that works on a job."""
    frame = words(frame_address)
    if _answered_version_query(frame):
        return
    address = _open_job(frame)
    job, api = words(address), words(frame[_API])
    n_helpers = job[_UNFINISHED] - 1
    if n_helpers > 0:
        future, schedule = skip(job, _FUTURE_ARGS), skip(job, _SCHEDULE_ARGS)
        future[0], future[1] = 8 * 3, 0
        call_address(api[_CREATE_FUTURE], address + 8 * _FUTURE_ARGS)
        frame[_FUTURE_OUT] = future[2]
        schedule[0], schedule[1], schedule[2], schedule[3], schedule[4] = 8 * 5, 0, frame[_CONTEXT], worker, address
        for _ in range(n_helpers):
            if call_address(api[_SCHEDULE], address + 8 * _SCHEDULE_ARGS) != 0:  # XLA runs without a thread pool
                fetch_add(skip(job, _UNFINISHED), -1)
    call_address(worker, address)


@inlined
def join_job(address: int) -> int:
    """Return this worker's number."""
    return fetch_add(skip(words(address), _NEXT_WORKER), 1)


@inlined
def claim_chunk(address: int) -> int:
    """Return the number of a chunk that nobody has, or -1."""
    job = words(address)
    chunk = fetch_add(skip(job, _NEXT_CHUNK), 1)
    return chunk if chunk < integers(job[BUFFERS])[N_CHUNKS] else -1


@inlined
def leave_job(address: int) -> None:
    job = words(address)
    if fetch_add(skip(job, _UNFINISHED), -1) == 1 and job[_FUTURE_ARGS + 2] != 0:
        call_address(words(job[_JOB_API])[_SET_AVAILABLE], address + 8 * _FUTURE_ARGS)
