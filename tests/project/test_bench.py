"""The benchmark's command, on runs too small for their times to mean anything."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import train_test_split

import sapwood

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it needs glibc")


def bench(*arguments):
    command = [sys.executable, "-m", "bench", *arguments]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def test_results_reach_the_page_and_the_chart(tmp_path):
    names = ["california-tree", "threads-predict", "model-file", "prune-cv"]
    tiny = ["--rows", "200", "--trees", "2", "--rounds", "1"]
    bench(*names, *tiny, "--only", "sapwood", "scikit-learn", "--json", tmp_path / "run.json")
    shutil.copy(ROOT / "docs" / "benchmarks.md", tmp_path)
    bench("--publish", tmp_path / "run.json", "--docs", tmp_path)

    results = json.loads((tmp_path / "benchmarks.json").read_text())["workloads"]
    runs = results["california-tree"]["contenders"]
    ratio = runs["scikit-learn"]["seconds"] / runs["sapwood"]["seconds"]
    page = (tmp_path / "benchmarks.md").read_text(encoding="utf-8")
    assert all(f"| `{name}` |" in page for name in names)
    assert "| `flights` |" not in page
    assert f"{ratio:.1f}x" in (tmp_path / "images" / "benchmark.svg").read_text(encoding="utf-8")


def test_written_data_reads_back_exactly(tmp_path):
    bench("shallow", "--write-data", tmp_path)
    entry = json.loads((tmp_path / "workloads.json").read_text())["shallow"]
    X, y = sapwood.datasets.load_california_housing(return_X_y=True)
    parts = train_test_split(X, y, test_size=0.1, random_state=42)
    for name, part in zip(["X", "X_test", "y", "y_test"], parts, strict=True):
        path = tmp_path / entry["data"] / f"{name}.csv"
        assert_array_equal(np.loadtxt(path, delimiter=",", skiprows=1), part)
    assert entry["parameters"]["max_depth"] == 3
