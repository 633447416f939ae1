"""Times sapwood beside its peers; docs/benchmarks.md describes the method."""

import os

# These pools read their size when they are loaded, so it is set before anything imports them.
for pool in "OMP", "OPENBLAS", "MKL", "RAYON":
    os.environ[f"{pool}_NUM_THREADS"] = "1"
