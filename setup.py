"""Builds the kernels; the rest of the packaging is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCES = sorted([*Path("streameval").rglob("*.pyx"), *Path("consumers").rglob("*.pyx")])
HEADERS = sorted(Path("streameval").rglob("*.h"))

# Exact sums need every operation rounded as written, so nothing may be fused or reordered.
FLAGS = [
    "-O2",
    "-ftree-vectorize",
    "-g0",
    "-Wno-unused-function",
    "-ffp-contract=off",
    "-fno-fast-math",
    "-fno-math-errno",
    "-fno-trapping-math",
]

extensions = [
    Extension(
        "streameval." + ".".join(source.with_suffix("").parts).removeprefix("streameval."),
        [str(source)],
        include_dirs=sorted({str(header.parent) for header in HEADERS}),
        depends=[str(header) for header in HEADERS],
        extra_compile_args=FLAGS,
    )
    for source in SOURCES
]

# Cython's own support code is compiled once, here, rather than into every kernel.
SUPPORT = "streameval._kernels._cython"

setup(
    ext_modules=cythonize(
        [*extensions, Extension(SUPPORT, [], extra_compile_args=["-O1", "-g0"])],
        shared_utility_qualified_name=SUPPORT,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "binding": False,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "embedsignature": True,
            "embedsignature.format": "clinic",
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
