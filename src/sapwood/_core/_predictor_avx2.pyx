"""The predictor, compiled for AVX2."""

include "_predictor.pyx"
