"""Tables of medians with their ranges."""

import statistics

import load
import reads
from engine import title
from results import Results
from workloads import WORKLOADS

# The first row is the heading.
Table = list[list[str]]

TIMES = (load.THROUGHPUT, load.WORST_SECOND, load.SETTLED, "Get, µs")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def summarize(values: list[float]) -> str:
    if not values:
        return ""
    median, low, high = (number(f(values)) for f in (statistics.median, min, max))
    return median if low == high else f"{median} ({low}–{high})"


def figures(results: Results, workload: str, timed: bool = True) -> Table:
    """Each engine's figures, and Shale's ratio to the others within each round."""
    engines = results.engines(workload)
    own = [engine for engine in ("auto", "shale") if engine in engines] or engines[-1:]
    pairs = [(ours, other) for ours in own for other in engines if other not in own]
    ratios = [f"{title(ours)} / {title(other)}" for ours, other in pairs]
    rows = [[f"`{workload}`", *map(title, engines), *ratios]]
    measured = [m for r in results.workloads[workload] for m in r.values()]
    for name in WORKLOADS[workload].shown or {
        n: 0 for m in measured for n in m.figures
    }:
        cells = [results.values(workload, engine, name) for engine in engines]
        cells += [results.ratios(workload, name, ours, other) for ours, other in pairs]
        if name.startswith(reads.MARGIN):
            cells[len(engines) :] = [[] for _ in pairs]
        if any(cells) and (timed or name not in TIMES):
            rows.append([name, *map(summarize, cells)])
    rounds = [str(len(results.measurements(workload, engine))) for engine in engines]
    return [*rows, ["rounds", *rounds, *("" for _ in pairs)]]


def stats(results: Results) -> Table:
    """Every entry of `shale.stats` that is not 0 throughout."""
    runs = {
        f"`{workload}`, {title(engine)}": found
        for workload in results.workloads
        for engine in results.engines(workload)
        if (
            found := [
                m.stats for m in results.measurements(workload, engine) if m.stats
            ]
        )
    }
    names = {n for found in runs.values() for s in found for n in s if s[n]}
    return [["`shale.stats`", *runs]] + [
        [name, *(summarize([s.get(name, 0) for s in found]) for found in runs.values())]
        for name in sorted(names)
    ]


def as_markdown(table: Table, aligned: bool = False) -> str:
    """`aligned` is for a terminal."""
    widths = [max(map(len, column)) * aligned for column in zip(*table, strict=True)]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in table]
    rule = "".join(f"|{'-' * max(width + 2, 3)}" for width in widths) + "|"
    return "\n".join([lines[0], rule, *lines[1:]])
