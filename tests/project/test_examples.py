"""What the README and the manual tell people to run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^```\n\n```text\n(.*?)^```", re.MULTILINE | re.DOTALL)  # right after a block
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def run_python(*arguments, folder, encoding="utf-8"):
    environment = os.environ | {"MPLBACKEND": "Agg", "PYTHONIOENCODING": encoding}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        encoding=encoding,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def script_of(page):
    """The page's Python blocks, each on the lines where it stands, so that errors point there."""
    parts = BLOCK.split(page.read_text(encoding="utf-8"))
    return "".join(
        f"\n{part}" if i % 2 else "\n" * part.count("\n") for i, part in enumerate(parts)
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script_of(page).strip()], ids=lambda page: page.name
)
def test_the_examples_of_a_page_print_what_it_shows(page, tmp_path):
    script = tmp_path / f"{page.stem}_examples.py"
    script.write_text(script_of(page), encoding="utf-8")
    printed = run_python(script, folder=tmp_path)
    for output in OUTPUT.findall(page.read_text(encoding="utf-8")):
        assert output in printed


def test_the_walk_through_shows_a_forest_beating_a_tree(tmp_path):
    # What Windows gives a redirected stream.
    shown = run_python("-m", "sapwood", folder=tmp_path, encoding="cp1252")
    small, tree, forest, search = map(float, re.findall(r"(0\.\d+) +[\d.]+ s$", shown, re.M))
    assert small < tree < min(forest, search)
    assert re.search(r"importances:\s+MedInc", shown)
