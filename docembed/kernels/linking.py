"""Calls from compiled code to a kernel, through a symbol that is resolved when the caller is loaded.

numba would copy the kernel into each caller and optimize it again, which triples the compile time of a task.
"""

import zlib
from functools import partial
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import make_intrinsic_template


def create_call_type(kernel: Any) -> Any:
    """The numba type of `kernel`, a `jit.kernel`, as a callee."""

    def define_call(_typing: Any, *star_arguments: Any) -> Any:
        argument_types = tuple(map(types.unliteral, star_arguments))

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            library = context.active_code_library
            library._reload_init.add(partial(link_kernel, kernel, argument_types))  # runs after a cache load
            function_type = context.call_conv.get_function_type(signature.return_type, argument_types)
            function = cgutils.get_or_insert_function(builder.module, function_type, symbol)
            arguments = cgutils.unpack_tuple(builder, values[0])
            status, result = context.call_conv.call_function(
                builder, function, signature.return_type, argument_types, arguments
            )
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
            return result

        symbol, return_type = link_kernel(kernel, argument_types)
        return return_type(types.StarArgTuple.from_types(argument_types)), lower

    return types.Function(make_intrinsic_template(kernel, define_call, kernel.__name__))


def link_kernel(kernel: Any, argument_types: tuple[Any, ...]) -> tuple[str, Any]:
    """Compile or load `kernel`, and register its address. Returns the symbol and the return type."""
    kernel.compile(argument_types)
    result, function = kernel.overloads[argument_types], kernel.py_func
    symbol = f"{function.__module__}.{function.__qualname__}_{zlib.crc32(repr(argument_types).encode()):08x}"
    binding.add_symbol(symbol, result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
    return symbol, result.signature.return_type
