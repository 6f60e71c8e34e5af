"""The decorators that compile Python functions with numba, which is imported on the first compiled call."""

import time
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from types import FunctionType
from typing import Any, ClassVar, cast

import numpy as np

from docembed.kernels.kernel_cache import (
    CacheMissError,
    create_cached_dispatcher,
    hash_source_directory,
    is_cache_only,
)

# Without numba's runtime, compiled code cannot allocate arrays. In return, taking a slice costs no
# atomic reference count, for which threads would compete.
_OPTIONS: dict[str, bool | str] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
# Total seconds of interpretation after which tiered kernels are loaded from the cache, and are compiled.
_LOAD_THRESHOLD, _COMPILE_THRESHOLD = 0.05, 10.0


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, run without the GIL, and cache the machine code on disk."""
    return cast(Function, _Kernel(function))


def brief_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel of a few microseconds. It holds the GIL, since reacquiring that can take far longer."""
    return cast(Function, _Kernel(function, nogil=False))


def tiered_kernel[Function: Callable[..., Any]](max_size: int) -> Callable[[Function], Function]:
    """A kernel that is interpreted, not compiled, while its first argument's length is at most `max_size`.

    The first small calls of a process do not import numba. Later ones use machine code that is loaded or
    cached, and compile only after interpretation has cost more than compilation does.

    The function and its helpers must give the same result in Python: plain loops, no `simd` or `blas`,
    and explicit casts wherever NumPy's scalar types would be narrower than numba's. Integers wrap silently.
    """

    def decorate(function: Function) -> Function:
        return cast(Function, _TieredKernel(function, max_size))

    return decorate


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, _Helper(function, forceinline=True, no_cpython_wrapper=True))


def dual_helper[Function: Callable[..., Any]](
    interpreted: Callable[..., Any],
) -> Callable[[Function], Function]:
    """A helper in whose place the interpreter calls `interpreted`."""

    def decorate(function: Function) -> Function:
        compiled: Any = helper(function)
        compiled.interpreted = interpreted
        return cast(Function, compiled)

    return decorate


@cache
def bind_callees[Function: Callable[..., Any]](function: Function, **callees: Any) -> Function:
    """A copy of a plain function in which the globals named by `callees` have these values.

    Unlike a closure or a function argument, this composes helpers into a kernel that numba can cache.
    """
    return cast(Function, FunctionType(function.__code__, function.__globals__ | callees))


def template[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that takes another helper or returns a new array. It is inlined into its caller."""
    return cast(Function, _LazyFunction(function, inline="always"))


class _LazyFunction:
    """A proxy that creates numba's dispatcher when it is first needed. A call from Python is interpreted."""

    def __init__(self, function: Callable[..., Any], **options: bool | str) -> None:
        self.py_func, self._options = function, _OPTIONS | options
        self.interpreted = function
        self._dispatcher: Any = None
        update_wrapper(self, function)
        hash_source_directory(function)  # now, since the files may change before the first call

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.interpreted(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        """numba recognizes a compiled callee by its dispatcher's attributes."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._get_dispatcher(), name)

    def __reduce__(self) -> str:
        return self.py_func.__name__

    def _get_dispatcher(self) -> Any:
        if self._dispatcher is None:
            # No lock, which a fork could leave held: if threads race, all but one dispatcher are discarded.
            dispatcher = self._create_dispatcher()
            self._dispatcher = self._dispatcher or dispatcher
        return self._dispatcher

    def _create_dispatcher(self) -> Any:
        import numba

        return numba.njit(**self._options)(self.py_func)


class _Helper(_LazyFunction):
    def _create_dispatcher(self) -> Any:
        """numba would compile the helper again for each constant argument, which inlining folds anyway."""
        from numba import TypingError, types

        dispatcher = super()._create_dispatcher()
        resolve_call = dispatcher.get_call_template

        def resolve_generic_call(arguments: Any, keywords: Any) -> Any:
            try:
                return resolve_call(tuple(map(types.unliteral, arguments)), keywords)
            except TypingError:  # the helper may need a constant, such as an index into a mixed tuple
                return resolve_call(arguments, keywords)

        dispatcher.get_call_template = resolve_generic_call
        return dispatcher


class _Kernel(_LazyFunction):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return (self._dispatcher or self._get_dispatcher())(*arguments, **keywords)

    def _create_dispatcher(self) -> Any:
        return create_cached_dispatcher(self.py_func, self._options)

    @cached_property
    def _numba_type_(self) -> Any:
        from docembed.kernels.linking import create_call_type

        return create_call_type(self)


class _TieredKernel(_Kernel):
    _interpreted_seconds: ClassVar[float] = 0.0

    def __init__(self, function: Callable[..., Any], max_size: int) -> None:
        super().__init__(function)
        self._max_size = max_size

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments[0]) > self._max_size or self._interpreted_seconds > _COMPILE_THRESHOLD:
            return super().__call__(*arguments)
        if self._dispatcher or self._interpreted_seconds > _LOAD_THRESHOLD:
            try:
                with is_cache_only.set(True):
                    return (self._dispatcher or self._get_dispatcher())(*arguments)
            except CacheMissError:
                pass
        start = time.perf_counter()
        with np.errstate(over="ignore"):
            result = self.py_func(*arguments)
        _TieredKernel._interpreted_seconds += time.perf_counter() - start
        return result
