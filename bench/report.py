"""From the results, as the JSON holds them, to tables and the chart."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterator, Sequence
from math import floor, log10
from pathlib import Path
from typing import Any

from bench.workloads import BEST_PEER, OURS, PEERS, SKLEARN, Target

Result = dict[str, Any]  # one workload's entry in the JSON

HEADER = ["Contender", "Time", "Speed", "Spread", "Runs", "Score", "Nodes", "Peak MiB", "Note"]


def digits(number: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{number:,.{max(2 - floor(log10(abs(number) or 100)), 0)}f}"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{digits(seconds * scale)} {unit}"


def timed(result: Result) -> dict[str, Any]:
    return {who: facts for who, facts in result["contenders"].items() if "seconds" in facts}


def best_peer(result: Result) -> str | None:
    times = {who: facts["seconds"] for who, facts in timed(result).items() if who in PEERS}
    return min(times, key=times.__getitem__, default=None)


def verdicts(result: Result) -> Iterator[tuple[str, str]]:
    """Each target in words, and what was reached."""
    runs = timed(result)
    for figure, against, at_least, bound in map(Target._make, result["targets"]):
        sign = "≥" if at_least else "≤"
        if against is None:
            aim = f"{figure} {sign} {bound:g}"
        else:
            name = figure if figure != "seconds" else "speed" if at_least else "time"
            aim = f"{name} {sign} {bound:g}x {against}"
        other = best_peer(result) if against == BEST_PEER else against
        if OURS not in runs or (against and other not in runs):
            yield aim, "not measured"
            continue
        value = runs[OURS][figure]
        if other:
            ours, theirs = max(value, 1e-9), max(runs[other][figure], 1e-9)
            value = theirs / ours if at_least else ours / theirs
        met = value >= bound if at_least else value <= bound
        yield aim, digits(value) + "x" * bool(other) + ("" if met else ", missed")


def thread_costs(result: Result) -> str:
    two, one = result["contenders"][OURS], result["contenders"]["one thread"]
    amdahl = max(2 * two["seconds"] / one["seconds"] - 1, 0)
    alone = max(2 / two["busy threads"] - 1, 0)
    return (
        f"serial share {amdahl:.1%} by Amdahl's law, and {alone:.1%} by CPU time; "
        f"the second thread added {two['peak MiB'] - one['peak MiB']:.1f} MiB"
    )


def rows(result: Result) -> Iterator[list[str]]:
    """One row of `HEADER` for each contender. Speed is relative to the first after sapwood."""
    runs = timed(result)
    yardstick = next((facts for who, facts in runs.items() if who != OURS), runs.get(OURS))
    for who, facts in result["contenders"].items():
        note = facts.get("note", "")
        if who not in runs:
            yield [who, *[""] * (len(HEADER) - 2), note]
            continue
        if who == OURS and "one thread" in runs:
            note = thread_costs(result)
        elif facts["busy threads"] > 1.2:
            note += f" kept {facts['busy threads']:.1f} threads busy"
        samples, seconds = facts["samples"], facts["seconds"]
        yield [
            who,
            duration(seconds),
            digits(yardstick["seconds"] / seconds) + "x",
            f"{(max(samples) - min(samples)) / seconds:.0%}" if len(samples) > 1 else "",
            str(len(samples)),
            f"{facts['score']:.4f}" if "score" in facts else "",
            f"{facts['nodes']:,}" if facts.get("nodes") else "",
            f"{facts['peak MiB']:,.1f}",
            note.strip(),
        ]


def title(result: Result) -> str:
    trees, rows = result["trees"], result["settings"]["rows"]
    remarks = [
        trees and f"{trees} trees",
        rows and f"{rows:,} rows at most",
        result["settings"]["cpu_time"] and "CPU time",
    ]
    return ", ".join(filter(None, [result["title"], *remarks]))


def as_text(name: str, result: Result) -> str:
    lines = [f"{name}: {title(result)}"]
    for who, *figures, note in [HEADER, *rows(result)]:
        lines.append(f"  {who:20}{''.join(f'{cell:>11}' for cell in figures)}  {note}".rstrip())
    lines += [f"  target {aim}: {reached}" for aim, reached in verdicts(result)]
    return "\n".join(lines) + "\n"


# Markdown


def table(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def summary(results: dict[str, Result]) -> str:
    body = []
    for name, result in results.items():
        aims = list(verdicts(result))
        ours = duration(result["contenders"][OURS]["seconds"])
        stacked = ["<br>".join(aim[part] for aim in aims) for part in (0, 1)]
        body.append([f"`{name}`", title(result), ours, *stacked])
    details = [
        [f"`{name}`" if first == 0 else "", *row]
        for name, result in results.items()
        for first, row in enumerate(rows(result))
    ]
    return (
        table(["Name", "Workload", "sapwood", "Target", "Reached"], body)
        + "\n<details><summary>Every contender</summary>\n\n"
        + table(["Name", *HEADER], details)
        + "\n</details>\n"
    )


def held_out(results: dict[str, Result]) -> str:
    def lead(ours: Result, theirs: Result) -> str:
        gaps = [a - b for a, b in zip(ours["folds"], theirs["folds"], strict=True)]
        return f"{statistics.mean(gaps):+.3f} ± {statistics.stdev(gaps) / len(gaps) ** 0.5:.3f}"

    body = []
    for result in results.values():
        ours, *others = (result["contenders"][who] for who in (OURS, "codes", "one-hot"))
        scores = [f"{facts['score']:.3f}" for facts in (ours, *others)]
        body.append([title(result), *scores, *(lead(ours, theirs) for theirs in others)])
    return table(["Table", OURS, "Ordinal", "One-hot", "Lead on ordinal", "Lead on one-hot"], body)


def machine(facts: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in facts["versions"].items())
    return f"{facts['cpu']}, {facts['cores']} cores, {facts['system']}.\n{versions}.\n"


def fill(page: str, report: dict[str, Any]) -> str:
    """Rewrite what stands between `<!-- GROUP -->` and `<!-- end -->` in a page."""

    def section(found: re.Match[str]) -> str:
        group = found[1]
        results = {k: v for k, v in report["workloads"].items() if v["group"] == group}
        if group == "machine":
            text = machine(report["machine"])
        else:
            render = held_out if group == "scores" else summary
            text = render(results) if results else "Not measured.\n"
        return f"<!-- {group} -->\n{text}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", section, page, flags=re.DOTALL)


def draw_chart(report: dict[str, Any], path: Path) -> None:
    """Bars of sapwood's and the best peer's speed, for the workloads that all peers run."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    races = [
        result
        for result in report["workloads"].values()
        if {OURS, SKLEARN} <= timed(result).keys()
        and any(Target(*target).against == BEST_PEER for target in result["targets"])
    ]
    figure = Figure(figsize=(8.5, 1.3 + 0.42 * len(races)), layout="constrained")
    ax = figure.subplots()
    for legend, colour, shift, names in [
        (OURS, "#2e7d4f", -0.2, [OURS] * len(races)),
        ("fastest other library", "#b9b4a8", 0.2, [best_peer(result) for result in races]),
    ]:
        speeds = [
            runs[SKLEARN]["seconds"] / runs[who]["seconds"]
            for runs, who in zip(map(timed, races), names, strict=True)
        ]
        bars = ax.barh([i + shift for i in range(len(races))], speeds, 0.4, color=colour)
        bars.set_label(legend)
        labels = [f"{x:.1f}x {who}" for x, who in zip(speeds, names, strict=True)]
        ax.bar_label(bars, [label.removesuffix(OURS) for label in labels], padding=3, fontsize=8)
    ax.set_yticks(range(len(races)), [result["title"] for result in races])
    ax.set_xlabel(f"Speed as a multiple of scikit-learn's; one thread, {report['machine']['cpu']}")
    ax.invert_yaxis()
    ax.margins(x=0.12, y=0.01)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.hashsalt": "sapwood"}):  # the same figures give the same file
        figure.savefig(path, metadata={"Date": None})
