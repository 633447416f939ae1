"""Tells which builds of the splitter this processor can run."""

cdef extern from "_simd.h":
    bint HAS_AVX2, HAS_AVX512


def runnable_splitters():
    """Module names, fastest last. The first uses NEON on 64-bit Arm, and plain C elsewhere."""
    runnable = {"_splitter": True, "_splitter_avx2": HAS_AVX2, "_splitter_avx512": HAS_AVX512}
    return [name for name in runnable if runnable[name]]
