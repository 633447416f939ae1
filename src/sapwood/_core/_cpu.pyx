"""Tells which builds of the splitter and the predictor this processor can run."""

cdef extern from "_simd.h":
    bint HAS_AVX2, HAS_AVX512


def runnable_builds():
    """Endings of module names, fastest last. The first is NEON on 64-bit Arm, and else plain C."""
    runnable = {"": True, "_avx2": HAS_AVX2, "_avx512": HAS_AVX512}
    return [ending for ending in runnable if runnable[ending]]
