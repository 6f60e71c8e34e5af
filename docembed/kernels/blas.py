"""Matrix products inside kernels, by SciPy's BLAS unless they are thin.

numba's `np.dot` can neither add to its output nor run without numba's runtime, and takes seconds to compile.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from docembed.kernels import simd
from docembed.kernels.jit import helper
from docembed.kernels.simd import WIDTH, read, write
from docembed.utils.arrays import Floats

# Cached kernels resolve the routine by this symbol, since its address differs between processes.
_SYMBOL = "docembed_sgemm"
binding.add_symbol(_SYMBOL, get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))


def _define_sgemm(_typing: Any, arguments: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        # Fortran takes every argument by address. numba's platforms are little-endian, so the address of
        # an int64 is valid for a BLAS with either 32-bit or 64-bit integers, and for a character.
        pointers = []
        for numba_type, value in zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True):
            if isinstance(numba_type, types.Array):
                pointer = context.make_array(numba_type)(context, builder, value).data
            else:
                fortran_type = types.float32 if isinstance(numba_type, types.Float) else types.int64
                pointer = cgutils.alloca_once_value(
                    builder, context.cast(builder, value, numba_type, fortran_type)
                )
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, _SYMBOL), pointers)
        return context.get_dummy_value()

    return types.void(arguments), lower


_sgemm = intrinsic(_define_sgemm)
_NOT_TRANSPOSED, _TRANSPOSED = ord("N"), ord("T")


@helper
def multiply(out: Floats, keep: float, a: Floats, transpose_a: bool, b: Floats, transpose_b: bool) -> None:
    """out = keep * out + a @ b, with either factor transposed on request. No matrix may be empty."""
    inner = a.shape[0] if transpose_a else a.shape[1]
    flag_a, flag_b = (
        _TRANSPOSED if transpose_a else _NOT_TRANSPOSED,
        _TRANSPOSED if transpose_b else _NOT_TRANSPOSED,
    )
    rows, columns = out.shape
    # BLAS is column-major, so it computes the transposed product.
    _sgemm((flag_b, flag_a, columns, rows, inner, 1.0, b, b.shape[1], a, a.shape[1], keep, out, columns))


@helper
def multiply_thin(out: Floats, keep: float, a: Floats, transpose_a: bool, b: Floats) -> None:
    """As `multiply`, for `b` with a width that is a multiple of WIDTH. `keep` is 0 or 1.

    BLAS first repacks both factors, which takes as long as the product if one side is only 16 or 32.
    """
    last = len(out) - 1
    for i0 in range(0, len(out), 4):  # four rows share each load of `b`; past the end, the last one repeats
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        for column in range(0, b.shape[1], WIDTH):
            s0 = s1 = s2 = s3 = simd.splat(0.0)
            if keep:
                s0, s1 = read(out, i0, column), read(out, i1, column)
                s2, s3 = read(out, i2, column), read(out, i3, column)
            for k in range(len(b)):
                factor = read(b, k, column)
                s0 += _get_element(a, transpose_a, i0, k) * factor
                s1 += _get_element(a, transpose_a, i1, k) * factor
                s2 += _get_element(a, transpose_a, i2, k) * factor
                s3 += _get_element(a, transpose_a, i3, k) * factor
            write(out, i0, column, s0)
            write(out, i1, column, s1)
            write(out, i2, column, s2)
            write(out, i3, column, s3)


@helper
def _get_element(matrix: Floats, transposed: bool, row: int, column: int) -> float:
    i, j = np.uintp(row), np.uintp(column)
    value: float = matrix[j, i] if transposed else matrix[i, j]
    return value
