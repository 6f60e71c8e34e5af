import errno
import importlib
import sys

import numba
import numpy as np
import pytest
from numba.core import caching, config

from docembed.kernels import jit, kernel_cache

HELPER_SOURCE = """
from docembed.kernels.jit import helper

@helper
def scale(value):
    return {} * value
"""
KERNEL_SOURCE = """
import sample_helpers
from docembed.kernels.jit import helper, tiered_kernel
from sample_constants import OFFSET

@helper
def transform(value):
    return sample_helpers.scale(value) + OFFSET

@tiered_kernel(max_size=2)
def sum_values(values):
    total = 0
    for index in range(len(values)):
        total += transform(values[index])
    return total
"""
SMALL, LARGE = np.ones(2, np.int64), np.ones(10, np.int64)


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Import a kernel as a new process would. Its helper and its constant are in other directories."""
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(jit._TieredKernel, "_interpreted_seconds", 1.0)

    def load(factor=2, offset=0):
        sources = {
            "sample_constants": f"OFFSET = {offset}",
            "sample_helpers": HELPER_SOURCE.format(factor),
            "sample_kernels": KERNEL_SOURCE,
        }
        for name, source in sources.items():
            path = tmp_path / f"{name}_directory" / f"{name}.py"
            path.parent.mkdir(exist_ok=True)
            if not path.exists() or path.read_text() != source:
                path.write_text(source)
            monkeypatch.syspath_prepend(path.parent)
            sys.modules.pop(name, None)
        kernel_cache._hash_directory.cache_clear()
        return importlib.import_module("sample_kernels").sum_values

    return load


def count_compilations(kernel):
    return kernel.stats.cache_misses.total()


def test_cache_is_invalidated_by_helpers_and_constants_in_other_directories(load_kernel):
    for arguments, expected in [((2, 0), (20, 1)), ((2, 0), (20, 0)), ((3, 0), (30, 1)), ((3, 1), (40, 1))]:
        kernel = load_kernel(*arguments)
        assert (kernel(LARGE), count_compilations(kernel)) == expected


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("fraction", [0, 0.5])
def test_truncated_cache_file_is_replaced(load_kernel, tmp_path, pattern, fraction):
    load_kernel()(LARGE)
    [path] = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    for expected_count in (1, 0):
        kernel = load_kernel()
        assert (kernel(LARGE), count_compilations(kernel)) == (20, expected_count)


def test_data_file_of_another_signature_is_ignored(load_kernel, tmp_path):
    kernel = load_kernel()
    assert kernel(LARGE) == kernel(LARGE.astype(np.int8)) == 20
    first, second = sorted(tmp_path.rglob("*.nbc"))
    first.write_bytes(second.read_bytes())
    assert load_kernel()(LARGE) == 20


@pytest.mark.parametrize(
    ("method", "code"), [("_open_for_write", errno.ENOSPC), ("_load_index", errno.EACCES)]
)
def test_kernel_runs_despite_cache_io_error(load_kernel, monkeypatch, method, code):
    def raise_error(*arguments):
        raise OSError(code, "injected")

    monkeypatch.setattr(caching.IndexDataCacheFile, method, raise_error)
    assert load_kernel()(LARGE) == 20


def test_small_input_is_interpreted_until_its_signature_is_cached(load_kernel):
    kernel = load_kernel()
    assert (kernel(SMALL), len(kernel.signatures)) == (4, 0)
    kernel(LARGE)
    kernel = load_kernel()
    assert (kernel(SMALL), len(kernel.signatures)) == (4, 1)
    assert (kernel(SMALL.astype(np.int8)), count_compilations(kernel)) == (4, 0)


def test_small_input_is_compiled_after_long_interpretation(load_kernel, monkeypatch):
    monkeypatch.setattr(jit._TieredKernel, "_interpreted_seconds", 60.0)
    kernel = load_kernel()
    assert (kernel(SMALL), count_compilations(kernel)) == (4, 1)


def test_kernels_compile_without_writable_cache(python, tmp_path):
    (tmp_path / "file").touch()
    script = """
from docembed.text.tokenizer import Tokenizer
print(Tokenizer()(["Red fox"]).words)
"""
    unwritable_cache = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": "file/cache",
    }
    assert python(script, **unwritable_cache) == "['red', 'fox']\n"


def test_helper_is_specialized_only_for_constants_that_it_needs():
    @jit.helper
    def add(first, second):
        return first + second

    @jit.helper
    def get_element(values, index):
        return values[index]

    @numba.njit
    def compute_sum(value):
        return add(value, 1) + add(2, value) + get_element((SMALL, value), 1)

    assert (compute_sum(10), len(add.signatures)) == (33, 1)
