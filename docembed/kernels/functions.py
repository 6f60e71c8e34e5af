"""Elementary functions for kernels: on lanes, on short arrays, and for random numbers."""

import math

import numpy as np

from docembed.kernels import simd
from docembed.kernels.jit import helper
from docembed.kernels.simd import WIDTH, Lanes
from docembed.utils.arrays import Floats

_LN2 = math.log(2)
# exp(-60) is negligible relative to 1, and far above the subnormal floats, on which arithmetic is slow.
_MIN_EXPONENT = -60.0


@helper
def exp(x: Lanes) -> Lanes:
    """e ** x for x <= 0, as 2 ** n times a short series in the remainder."""
    x = simd.maximum(x, _MIN_EXPONENT)
    n = simd.nearest_whole(x * (1 / _LN2))
    r = x - n * _LN2
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * simd.power_of_two(n)


@helper
def logistic(x: Lanes) -> tuple[Lanes, Lanes]:
    """sigmoid(x), and softplus(x) = log(1 + e ** x) = -log sigmoid(-x). Neither overflows."""
    exponential = exp(0.0 - simd.maximum(x, 0.0 - x))
    z = exponential / (2.0 + exponential)  # log(1 + small) = 2 atanh(z)
    zz = z * z
    log1p = z * (2.0 + zz * (2 / 3 + zz * (2 / 5 + zz * (2 / 7 + zz * (2 / 9 + zz * (2 / 11))))))
    return simd.where_positive(x, 1.0, exponential) / (1.0 + exponential), simd.maximum(x, 0.0) + log1p


@helper
def largest(values: Floats) -> float:
    maximum = simd.splat(-np.inf)
    for offset in range(0, len(values), WIDTH):
        maximum = simd.maximum(maximum, simd.load(values, offset, -np.inf))
    result: float = simd.largest(maximum)
    return result


@helper
def exponentiate(values: Floats, shift: float) -> float:
    """Replace each value by exp(value - shift), and return their sum. No value may exceed `shift`."""
    sums = simd.splat(0.0)
    for offset in range(0, len(values), WIDTH):
        powers = exp(simd.load(values, offset, -np.inf) - shift)
        simd.store(values, offset, powers)
        sums += powers
    result: float = simd.total(sums)
    return result


@helper
def scale(values: Floats, factor: float) -> None:
    for offset in range(0, len(values), WIDTH):
        simd.store(values, offset, simd.load(values, offset, 0.0) * factor)


@helper
def add(values: Floats, others: Floats) -> None:
    for offset in range(0, len(values), WIDTH):
        simd.store(values, offset, simd.load(values, offset, 0.0) + simd.load(others, offset, 0.0))


@helper
def random_bits(seed: int, counter: int) -> np.uint64:
    """Element `counter` of the SplitMix64 sequence. It is stateless, and so thread-safe."""
    z = np.uint64(seed) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def uniform(seed: int, counter: int) -> float:
    """A random number in [0, 1) that depends on its two arguments alone."""
    return np.int64(random_bits(seed, counter) >> np.uint64(11)) * 2.0**-53
