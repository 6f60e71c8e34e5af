"""Invalidation and error handling for numba's disk cache.

If numba renames a private attribute used here, kernels give the same results, and only start more slowly.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from numbers import Number
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# While this is set, a kernel raises CacheMissError instead of compiling.
is_cache_only = ContextVar("is_cache_only", default=False)


class CacheMissError(Exception):
    """The cache has no machine code for the arguments' types."""


def create_cached_dispatcher(function: Callable[..., Any], options: dict[str, bool | str]) -> Any:
    import numba

    # numba detects changes only in the kernel's own file. A digest in the cache key covers the others.
    function.__qualname__ = f"{function.__code__.co_qualname}_{compute_digest(function):08x}"
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the installation nor the home directory is writable
        dispatcher = numba.njit(**options)(function)
    if hasattr(dispatcher, "_cache"):
        dispatcher._cache = _FaultTolerantCache(dispatcher._cache)
    return dispatcher


def compute_digest(function: Callable[..., Any]) -> int:
    """Hash the source directories of `function` and of all that it inlines, and the constants they read."""
    functions, parts = [function], [repr(_hash_directory(Path(__file__).parent))]
    for current in functions:
        parts.append(f"{current.__module__}.{current.__name__}:{hash_source_directory(current)}")
        for value in _iterate_globals(current.__code__, current.__globals__):
            if isinstance(value, Number):
                parts.append(repr(value))
            elif type(value).__module__.startswith(("numba.", "docembed.kernels.")):
                callee = getattr(value, "__wrapped__", None)
                if hasattr(callee, "__code__") and callee not in functions:
                    functions.append(callee)  # type: ignore[arg-type]
    return zlib.crc32(" ".join(parts).encode())


def hash_source_directory(function: Callable[..., Any]) -> int:
    return _hash_directory(Path(function.__code__.co_filename).parent)


@cache
def _hash_directory(directory: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(directory.glob("*.py"))))


def _iterate_globals(code: CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    """The values that `code` may read from `namespace`, directly or as attributes of modules."""
    namespaces = [namespace]
    for current in namespaces:
        for value in (current[name] for name in code.co_names if name in current):
            if not isinstance(value, ModuleType):
                yield value
            elif all(vars(value) is not visited for visited in namespaces):
                namespaces.append(vars(value))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_globals(constant, namespace)


class _FaultTolerantCache:
    """Treats a corrupt or inaccessible file as a cache miss, and ignores a failure to save."""

    def __init__(self, numba_cache: Any) -> None:
        self._numba_cache = numba_cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._numba_cache, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own `load_overload` first imports its whole compiler, which would be a third of a search's
        # time. Kernels without its runtime need none of that.
        load = getattr(self._numba_cache, "_load_overload", self._numba_cache.load_overload)
        try:
            result = load(signature, context)
        except Exception:  # unpickling a corrupt file can raise any type
            result = None
            with suppress(OSError):
                self._numba_cache.flush()  # saving would fail on a corrupt index
        # After an interrupted save, the index can name the data file of another signature.
        if result is not None and result.signature.args == getattr(signature, "args", signature):
            return result
        if is_cache_only.get():
            raise CacheMissError
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # a full disk, or a corrupt index that cannot be replaced
            self._numba_cache.save_overload(signature, result)
