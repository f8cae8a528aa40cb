"""Tables of medians with their ranges, as text and as Markdown."""

import statistics

from engine import title
from results import Results
from workloads import Workload

# The first row is the heading.
Table = list[list[str]]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: list[float]) -> str:
    return f"{number(min(values))}–{number(max(values))}" if values[1:] else ""


def summarize(values: list[float]) -> str:
    text = number(statistics.median(values)) if values else ""
    return f"{text} ({spread(values)})" if len(set(values)) > 1 else text


def figure_names(results: Results, workload: Workload) -> list[str]:
    rounds = results.workloads[workload.name]
    every = {name: 0 for r in rounds for m in r.values() for name in m.figures}
    return [name for name in every if not workload.shown or name in workload.shown]


def engine_names(results: Results, workload: Workload) -> list[str]:
    """In the workload's order, with any variants of its own last."""
    found = results.engines(workload.name)
    usual = [e for e in (*workload.engines, *workload.extras) if e in found]
    return usual + [e for e in found if e not in usual]


def figures(results: Results, workload: Workload) -> Table:
    """Each engine's figures, and the subject's ratios, taken within each round."""
    name, ours, base = workload.name, workload.subject, workload.baseline
    engines = engine_names(results, workload)
    rows = [["", *map(title, engines), f"{title(ours)} / {title(base)}"]]
    for figure in figure_names(results, workload):
        cells = [results.values(name, engine, figure) for engine in engines]
        cells.append(results.ratios(name, figure, ours, base))
        rows.append([figure, *map(summarize, cells)])
    counts = (len(results.measurements(name, engine)) for engine in engines)
    rows.append(["rounds", *map(str, counts), ""])
    return rows if {ours, base} <= set(engines) else [row[:-1] for row in rows]


def ratios(results: Results, workload: Workload) -> Table:
    """Of every other engine to the baseline."""
    base = workload.baseline
    engines = [e for e in engine_names(results, workload) if e != base]
    rows = [[f"over {title(base)}", *map(title, engines)]]
    for figure in figure_names(results, workload):
        cells = [results.ratios(workload.name, figure, e, base) for e in engines]
        if any(cells):
            rows.append([figure, *map(summarize, cells)])
    return rows


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "   ".join(c.ljust(w) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in table
    )


def as_markdown(table: Table) -> str:
    lines = [f"| {' | '.join(row)} |" for row in table]
    return "\n".join([lines[0], "|---" * len(table[0]) + "|", *lines[1:]])
