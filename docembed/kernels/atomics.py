"""Atomic operations on int64 arrays, and the two ways in which a kernel can wait."""

import ctypes
import platform
import sys
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32 = ir.IntType(32)
_SLEEP_SYMBOL = "docembed_sleep"
if sys.platform == "win32":  # its timer is too coarse to sleep for microseconds, so the thread only yields
    _sleep_function = ctypes.windll.kernel32.SwitchToThread
else:
    _sleep_function = ctypes.CDLL(None).usleep
binding.add_symbol(_SLEEP_SYMBOL, ctypes.cast(_sleep_function, ctypes.c_void_p).value)


def _get_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


def _call_function(builder: Any, name: str, *arguments: Any) -> None:
    function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _define_fetch_add(_typing: Any, array: Any, _index: Any, _value: Any) -> Any:
    """Add `value` to `array[index]`, and return the previous value."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw(
            "add", _get_pointer(context, builder, signature, values), values[2], "acq_rel"
        )

    return types.int64(array, types.int64, types.int64), lower


def _define_load(_typing: Any, array: Any, _index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_get_pointer(context, builder, signature, values), "acquire", 8)

    return types.int64(array, types.int64), lower


def _define_pause(_typing: Any) -> Any:
    """Hint that this is a spin loop, which frees the core for a sibling hardware thread."""

    def lower(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        if platform.machine().lower() in ("x86_64", "amd64"):
            _call_function(builder, "llvm.x86.sse2.pause")
        return context.get_dummy_value()

    return types.void(), lower


def _define_sleep(_typing: Any, _microseconds: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        _call_function(builder, _SLEEP_SYMBOL, builder.trunc(values[0], _INT32))
        return context.get_dummy_value()

    return types.void(types.int64), lower


fetch_add, load, pause, sleep = map(
    intrinsic, (_define_fetch_add, _define_load, _define_pause, _define_sleep)
)
