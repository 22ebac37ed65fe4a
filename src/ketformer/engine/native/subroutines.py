"""Large functions that kernels share. Numba would compile one again into each caller, and into each of its callers."""

import threading
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ketformer.engine.native.bounds import CHECKED, WORD
from ketformer.engine.native.cache import c_function, source_digest
from ketformer.engine.native.memory import inlined
from ketformer.engine.native.simd import LANES

# What the cached C function calls. Numba's cache cannot key on these, so `subroutine` swaps them in as globals.
_body: Any = None
_arguments_at: Any = None
_registration = threading.Lock()


def subroutine(name: str, body: Callable[..., None], *argument_types: Any) -> Any:
    """Compile `body` now, or load it from the cache, and return the function with which kernels call it."""
    global _body, _arguments_at
    symbol, packed = f"ketformer_{name}" + "_checked" * CHECKED, types.StarArgTuple.from_types(argument_types)
    cache_key = f"{symbol} {LANES} {source_digest(__name__, body.__module__)}"

    def unpack(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], context.get_value_type(packed).as_pointer()))

    def call(context: Any, builder: Any, _: Any, args: Any) -> Any:
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(WORD, [WORD]), symbol)
        builder.call(function, [builder.ptrtoint(cgutils.alloca_once_value(builder, args[0]), WORD)])
        return context.get_dummy_value()

    def entry(address: int) -> int:
        cache_key  # noqa: B018 - Numba keys its cache on a function's closure
        _body(*_arguments_at(address))
        return 0

    entry.__qualname__ = symbol + "_entry"
    with _registration:
        _body = inlined(body)
        _arguments_at = intrinsic(lambda _, address: (types.Tuple(argument_types)(address), unpack))
        binding.add_symbol(symbol, c_function(entry).address)
    return intrinsic(lambda _, *arguments: (types.none(packed), call))
