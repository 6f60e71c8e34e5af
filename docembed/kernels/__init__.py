"""Compilation, SIMD, BLAS and threads: hardware-specific primitives, independent of text."""
