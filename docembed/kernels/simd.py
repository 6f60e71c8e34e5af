"""`Lanes`, sixteen float32 values that kernels handle as one.

LLVM maps them to one AVX-512 register, two AVX2 registers or four NEON registers. Loops written with
them need no remainder loop and no `fastmath`, and they add in the same order on every run.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes = Any  # exists only inside compiled code

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_INT, WIDTH)
_LANE_INDICES = ir.Constant(_INTS, list(range(WIDTH)))


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, value_type: models.PrimitiveModel(manager, value_type, _FLOATS))


def _broadcast(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(vector, vector, _INTS(None))


def _call_intrinsic(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    value_type = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, value_type, name), arguments, **options
    )


def _convert_argument(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    """Numbers become lanes, integers stay indices, and arrays expose their fields."""
    if isinstance(value_type, types.Array):
        return context.make_array(value_type)(context, builder, value)
    if isinstance(value_type, types.Integer):
        return context.cast(builder, value, value_type, types.int64)
    if isinstance(value_type, types.Float):
        return _broadcast(builder, context.cast(builder, value, value_type, types.float32))
    return value


def _make_lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        result = emit(
            builder, *(_convert_argument(context, builder, value_type, value) for value_type, value in pairs)
        )
        return context.get_dummy_value() if signature.return_type == types.void else result

    return lower


def _define_instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits LLVM instructions into one that kernels can call."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def resolve_signature(*value_types: Any) -> Any:
            arrays = (value_type for value_type in value_types if isinstance(value_type, types.Array))
            if all(value_type.layout == "C" and value_type.dtype == types.float32 for value_type in arrays):
                return result(*value_types), _make_lowering(emit)
            return None

        by_arity = (
            lambda _, a: resolve_signature(a),
            lambda _, a, b: resolve_signature(a, b),
            lambda _, a, b, c: resolve_signature(a, b, c),
            lambda _, a, b, c, d: resolve_signature(a, b, c, d),
        )
        define_types = by_arity[emit.__code__.co_argcount - 2]
        define_types.__name__ = emit.__name__
        compiled: Callable[..., Any] = intrinsic(define_types)
        return compiled

    return define


def _get_element_pointer(builder: Any, array: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [offset]), _FLOATS.as_pointer())


def _get_matrix_pointer(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    start = builder.mul(row, builder.extract_value(matrix.shape, 1))
    return _get_element_pointer(builder, matrix, builder.add(start, column))


def _build_bounds_mask(builder: Any, array: Any, start: Any) -> Any:
    remaining = _call_intrinsic(
        builder, "llvm.smin.i64", _LONG, builder.sub(array.nitems, start), _LONG(WIDTH)
    )
    return builder.icmp_signed("<", _LANE_INDICES, _broadcast(builder, builder.trunc(remaining, _INT)))


@_define_instruction(_lanes)
def splat(builder: Any, number: Any) -> Any:
    """The same float in every lane."""
    return number


@_define_instruction(_lanes)
def load(builder: Any, array: Any, start: Any, fill: Any) -> Any:
    """`array[start : start + WIDTH]`, with the float `fill` past the array's end."""
    pointer, mask = _get_element_pointer(builder, array, start), _build_bounds_mask(builder, array, start)
    return _call_intrinsic(builder, "llvm.masked.load.v16f32.p0", _FLOATS, pointer, _INT(4), mask, fill)


@_define_instruction(types.void)
def store(builder: Any, array: Any, start: Any, values: Any) -> None:
    """`array[start : start + WIDTH] = values`, stopping at the array's end."""
    pointer, remaining = _get_element_pointer(builder, array, start), builder.sub(array.nitems, start)
    # On AMD's processors without AVX-512, a masked store takes some twenty times longer than a plain one.
    with builder.if_else(builder.icmp_signed(">=", remaining, _LONG(WIDTH))) as (full, partial):
        with full:
            builder.store(values, pointer, align=4)
        with partial:
            mask = _build_bounds_mask(builder, array, start)
            _call_intrinsic(
                builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), values, pointer, _INT(4), mask
            )


@_define_instruction(_lanes)
def read(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + WIDTH]` of a matrix whose rows are padded to a multiple of WIDTH."""
    return builder.load(_get_matrix_pointer(builder, matrix, row, column), align=4)


@_define_instruction(types.void)
def write(builder: Any, matrix: Any, row: Any, column: Any, values: Any) -> None:
    """`matrix[row, column : column + WIDTH] = values`."""
    builder.store(values, _get_matrix_pointer(builder, matrix, row, column), align=4)


@_define_instruction(types.void)
def prefetch(builder: Any, matrix: Any, row: Any, column: Any) -> None:
    """Prefetch the cache line that `read` loads for the same arguments."""
    pointer = builder.bitcast(_get_matrix_pointer(builder, matrix, row, column), cgutils.voidptr_t)
    _call_intrinsic(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(3), _INT(1))


def _reduce_lanes(builder: Any, values: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for step in (8, 4, 2, 1):
        lower, upper = (ir.VectorType(_INT, step)(list(range(start, start + step))) for start in (0, step))
        halves = (builder.shuffle_vector(values, values, half) for half in (lower, upper))
        values = combine(*halves)
    return builder.extract_element(values, _INT(0))


def _select_maximum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@_define_instruction(types.float32)
def total(builder: Any, values: Any) -> Any:
    """The sum of the lanes."""
    return _reduce_lanes(builder, values, builder.fadd)


@_define_instruction(types.float32)
def largest(builder: Any, values: Any) -> Any:
    """The largest lane."""
    return _reduce_lanes(builder, values, lambda first, second: _select_maximum(builder, first, second))


@_define_instruction(_lanes)
def maximum(builder: Any, first: Any, second: Any) -> Any:
    return _select_maximum(builder, first, second)


@_define_instruction(_lanes)
def where_positive(builder: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", condition, _FLOATS(None)), then, otherwise)


@_define_instruction(_lanes)
def nearest_whole(builder: Any, values: Any) -> Any:
    """Round each lane to the nearest integer."""
    return _call_intrinsic(builder, "llvm.rint.v16f32", _FLOATS, values)


@_define_instruction(_lanes)
def power_of_two(builder: Any, exponents: Any) -> Any:
    """2 ** exponents, for integral exponents from -126 to 127, by writing a float's exponent field."""
    biased = builder.add(builder.fptosi(exponents, _INTS), _INTS(127))
    return builder.bitcast(builder.shl(biased, _INTS(23)), _FLOATS)


def _define_operator(function: Any, instruction: str) -> None:
    def infer(first: Any, second: Any) -> Any:
        supported = all(isinstance(value_type, _LanesType | types.Float) for value_type in (first, second))
        return _lanes if supported and _lanes in (first, second) else None

    # "contract" lets LLVM fuse a multiplication with an addition, and nothing more.
    lower = _make_lowering(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
    type_callable(function)(lambda _context: infer)
    for value_types in ((_lanes, _lanes), (_lanes, types.Float), (types.Float, _lanes)):
        lower_builtin(function, *value_types)(lower)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _opcode)
    _define_operator(getattr(operator, f"i{_name}"), _opcode)
