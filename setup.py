"""Compiles the Cython core. Everything else about the package is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/sapwood/_core")
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
X86_64 = PLATFORM.endswith(("x86_64", "amd64"))
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# A fused multiply-add rounds differently, and every build must grow the same trees.
FLAGS = ["/O2", "/fp:precise"] if MSVC else ["-O3", "-ffp-contract=off"]
# Debugging information would triple the size of a wheel, so only CFLAGS can ask for it.
FLAGS += [] if MSVC or "-g" in os.environ.get("CFLAGS", "").split() else ["-g0"]

# The splitter and the predictor are compiled once more for each of these; import picks one build.
AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw"]
X86_BUILDS = {
    "avx2": ["/arch:AVX2"] if MSVC else AVX2,
    "avx512": ["/arch:AVX512"] if MSVC else AVX512,
}

MACROS = [("Py_LIMITED_API", "0x030B0000")] * STABLE_ABI + [("SAPWOOD_X86_BUILDS", "1")] * X86_64

extensions = [
    Extension(
        f"sapwood._core.{source.stem}",
        [source.as_posix()],
        include_dirs=[CORE.as_posix()],
        depends=[(CORE / "_simd.h").as_posix()],
        extra_compile_args=FLAGS + X86_BUILDS.get(build, []),
        define_macros=MACROS,
        py_limited_api=STABLE_ABI,
    )
    for source in sorted(CORE.glob("*.pyx"))
    if (build := source.stem.split("_")[-1]) not in X86_BUILDS or X86_64
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    options={
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
    },
)
