"""The splitter, compiled for AVX2."""

include "_splitter.pyx"
