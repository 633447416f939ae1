"""The splitter, compiled for AVX-512."""

include "_splitter.pyx"
