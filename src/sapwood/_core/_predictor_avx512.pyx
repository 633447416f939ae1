"""The predictor, compiled for AVX-512."""

include "_predictor.pyx"
