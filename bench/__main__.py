"""Time sapwood beside each peer that is installed."""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sapwood
from bench import measure, report, tables
from bench.libraries import LIBRARIES, is_forest
from bench.workloads import GROUPS, OURS, SKLEARN, Workload

QUICK = {"names": ["fit", "predict"], "only": [OURS, SKLEARN], "rows": 25_000, "trees": 10}
EVERY = [(group, workload) for group, workloads in GROUPS.items() for workload in workloads]


def parse_arguments() -> argparse.Namespace:
    listing = [f"{group}: {' '.join(w.name for w in each)}" for group, each in GROUPS.items()]
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"groups or workloads; by default all. {'. '.join(listing)}")
    add("--only", nargs="+", choices=LIBRARIES, metavar="LIBRARY", help="of: %(choices)s")
    add("--quick", action="store_true", help="a minute of small fits and predictions")
    add("--rounds", type=int, default=5, help="most samples a contender (%(default)s)")
    add("--budget", type=float, default=3, help="seconds that end its rounds (%(default)s)")
    add("--rows", type=int, help="cut every table to this many rows")
    add("--trees", type=int, help="cut every forest to this many trees")
    add("--cpu-time", action="store_true", help="measure CPU time, for a busy machine")
    add("--json", type=Path, default=Path("build/bench.json"), help="the results (%(default)s)")
    add("--write-data", type=Path, metavar="FOLDER", help="only write the data as plain files")
    add("--publish", type=Path, nargs="+", metavar="JSON", help="only put results into --docs")
    add("--docs", type=Path, default=Path("docs"), help="where benchmarks.md is (%(default)s)")
    if parser.parse_args().quick:
        parser.set_defaults(**QUICK, rounds=3, budget=1)
    args = parser.parse_args()
    if unknown := set(args.names) - {*GROUPS, *(workload.name for _, workload in EVERY)}:
        parser.error(f"no such group or workload: {', '.join(unknown)}; --help lists them")
    return args


def describe_machine(libraries: list[str]) -> dict[str, Any]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    others = ["numpy", *(LIBRARIES[name].distribution for name in libraries if name != OURS)]
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": {"Python": platform.python_version(), OURS: sapwood.__version__}
        | {name: version(name) for name in others},
    }


def write_json(content: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1) + "\n")


def run(chosen: list[tuple[str, Workload]], args: argparse.Namespace) -> None:
    libraries = args.only or [name for name, each in LIBRARIES.items() if find_spec(each.module)]
    settings = measure.Settings(
        libraries, args.rounds, args.budget, args.rows, args.trees, args.cpu_time
    )
    results: dict[str, Any] = {"machine": describe_machine(libraries), "workloads": {}}
    print(report.machine(results["machine"]))
    for group, workload in chosen:
        task = workload.tasks[OURS].with_at_most(args.trees)
        result = results["workloads"][workload.name] = {
            "group": group,
            "title": workload.title,
            "trees": task.trees if is_forest(task.estimator) else None,
            "settings": asdict(settings),
            "targets": workload.targets,
            "contenders": measure.run(workload, settings),
        }
        print(report.as_text(workload.name, result), flush=True)
        write_json(results, args.json)  # each time, so that an interrupted run keeps its results


def write_data(chosen: list[tuple[str, Workload]], args: argparse.Namespace) -> None:
    index = {}
    for _, workload in chosen:
        task = workload.tasks[OURS].with_at_most(args.trees)
        folder = f"{task.table}-{task.form}"
        if all(entry["data"] != folder for entry in index.values()):
            data = tables.load(task.table, task.form).head(args.rows)
            tables.write(data, args.write_data / folder)
        index[workload.name] = {
            "title": workload.title,
            "data": folder,
            "estimator": task.estimator,
            "parameters": task.parameters,
        }
    write_json(index, args.write_data / "workloads.json")


def publish(files: list[Path], docs: Path) -> None:
    """Where several files hold a workload, the last one counts."""
    runs = [json.loads(file.read_text()) for file in files]
    found = {name: result for run in runs for name, result in run["workloads"].items()}
    results = runs[0] | {"workloads": {w.name: found[w.name] for _, w in EVERY if w.name in found}}
    page = docs / "benchmarks.md"
    page.write_text(report.fill(page.read_text("utf-8"), results), "utf-8")
    report.draw_chart(results, docs / "images" / "benchmark.svg")
    write_json(results, docs / "benchmarks.json")


def main() -> None:
    args = parse_arguments()
    chosen = [(g, w) for g, w in EVERY if not args.names or {g, w.name} & set(args.names)]
    if args.publish:
        publish(args.publish, args.docs)
    elif args.write_data:
        write_data(chosen, args)
    else:
        run(chosen, args)


if __name__ == "__main__":
    main()
