"""Temporary arrays for helpers that run both interpreted and inside a kernel.

Kernels cannot use the heap. They take arrays from an arena, which is reset after each task. Interpreted
code passes None for the arena, and gets ordinary NumPy arrays.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import DTypeLike, NDArray

from docembed.kernels.jit import dual_helper
from docembed.kernels.rows import empty_rows
from docembed.kernels.simd import WIDTH
from docembed.utils.arrays import Floats

# Rows of one cache line. The first holds the number of rows in use.
Arena = Any

_LINE_BYTES = 64


class ArenaFullError(Exception):
    """The caller must replace the arena with `grow_arenas`, and repeat the task."""


def create_arena(size: int = 1 << 22) -> Arena:
    arena = empty_rows(size // _LINE_BYTES, WIDTH).view(np.int64)
    arena[0, 0] = 1
    return arena


def grow_arenas(arenas: list[Arena]) -> list[Arena]:
    """Arenas that all have room for the largest request so far."""
    required = max(int(arena[0, 0]) for arena in arenas)
    return [create_arena(2 * required * _LINE_BYTES) for _ in arenas] if required > len(arenas[0]) else arenas


@dual_helper(lambda _arena: None)
def reset_arena(arena: Arena) -> None:
    arena[0, 0] = 1


def allocate(arena: Arena, count: int, dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialized flat array."""
    return np.empty(count, dtype)


def allocate_zeros(arena: Arena, count: int, dtype: DTypeLike) -> NDArray[Any]:
    return np.zeros(count, dtype)


def allocate_rows(arena: Arena, count: int, width: int) -> Floats:
    """An uninitialized float32 matrix that starts on a cache line."""
    return empty_rows(count, width)


def _define_compiled_version(function: Callable[..., Any]) -> None:
    def infer_type(_arena: Any, _count: Any, last: Any) -> Any:
        return types.float32[:, ::1] if function is allocate_rows else last.instance_type[::1]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array_type, constant = signature.return_type, cgutils.intp_t
        shape = [
            context.cast(builder, values[i], signature.args[i], types.intp)
            for i in range(1, array_type.ndim + 1)
        ]
        strides = [constant(context.get_abi_sizeof(context.get_data_type(array_type.dtype)))]
        strides[:0] = [builder.mul(strides[0], width) for width in shape[1:]]
        size = builder.mul(shape[0], strides[0])
        arena = context.make_array(signature.args[0])(context, builder, values[0])
        start = builder.load(arena.data)
        stop = builder.add(start, builder.add(builder.udiv(size, constant(_LINE_BYTES)), constant(1)))
        builder.store(stop, arena.data)
        with cgutils.if_unlikely(
            builder, builder.icmp_unsigned(">", stop, builder.extract_value(arena.shape, 0))
        ):
            context.call_conv.return_user_exc(builder, ArenaFullError)
        array = context.make_array(array_type)(context, builder)
        data = cgutils.pointer_add(
            builder, arena.data, builder.mul(start, constant(_LINE_BYTES)), array.data.type
        )
        if function is allocate_zeros:
            cgutils.memset(builder, data, size, 0)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    type_callable(function)(lambda _context: infer_type)
    lower_builtin(function, types.Array, types.Integer, types.Any)(lower)


for _function in (allocate, allocate_zeros, allocate_rows):
    _define_compiled_version(_function)
