"""The pictures. Each returns None if the results have nothing for it."""

import math
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

import load
from arrivals import P99, RATE
from engine import title
from report.tables import engine_names, number
from results import Measurement, Results
from shape import MIB
from workloads import WORKLOADS

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    "stock": "#D55E00",
    "shale": "#0072B2",
    "tuned": "#E69F00",
    "universal": "#CC79A7",
    "shale-l0": "#56B4E9",
    "shale-remote": "#009E73",
}
STYLE: Any = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "font.size": 11,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}
MAIN = ("load", "paper8")


def typical(
    results: Results, workload: str, figure: str, engines: list[str]
) -> dict[str, Measurement]:
    """For each engine that ran, its round with the median of `figure`."""
    chosen = {}
    for engine in engines:
        if found := results.measurements(workload, engine):
            found.sort(key=lambda m: m.figures[figure])
            chosen[engine] = found[(len(found) - 1) // 2]
    return chosen


def panels(count: int, height: float, **shared: Any) -> tuple[Any, list[Any]]:
    figure = Figure(figsize=(9, height), layout="constrained")
    return figure, list(figure.subplots(count, 1, squeeze=False, **shared)[:, 0])


def draw_seconds(axes: Any, engine: str, measured: Measurement) -> None:
    rates = [ops / 1000 for ops in measured.series["per second"]]
    edges, colour = range(len(rates) + 1), COLOURS[engine]
    mean = number(measured.figures[load.THROUGHPUT])
    label = f"{title(engine)}: {mean} on average"
    axes.stairs(rates, edges, color=colour, alpha=0.12, fill=True)
    axes.stairs(rates, edges, color=colour, linewidth=1.8, label=label)


def throughput(results: Results) -> Any:
    runs = typical(results, "load", load.THROUGHPUT, ["shale", "stock"])
    if not runs or not all(m.series["per second"] for m in runs.values()):
        return None
    figure, [axes] = panels(1, 3.8)
    for engine, measured in runs.items():
        draw_seconds(axes, engine, measured)
    shape = WORKLOADS["load"].shape.scaled(float(results.conditions["SCALE"]))
    axes.set_title(f"{shape.data_bytes / 1e9:.2g} GB of random 4 KB puts")
    axes.set(xlabel="seconds", ylabel="thousand puts a second", xlim=0)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.15)
    axes.legend(loc="upper right")
    return figure


def throughput_of_all(results: Results) -> Any:
    columns = [name for name in MAIN if name in results.workloads]
    engines = [e for e in COLOURS if any(e in results.engines(c) for c in columns)]
    if not engines:
        return None
    figure = Figure(figsize=(9, 0.9 + 1.3 * len(engines)), layout="constrained")
    grid = figure.subplots(
        len(engines), len(columns), squeeze=False, sharex=True, sharey=True
    )
    for column, name in enumerate(columns):
        grid[0, column].set_title(name)
        for engine, measured in typical(
            results, name, load.THROUGHPUT, engines
        ).items():
            if measured.series["per second"]:
                axes = grid[engines.index(engine), column]
                draw_seconds(axes, engine, measured)
                axes.legend(loc="upper right", fontsize=9, handlelength=1)
    grid[0, 0].set(xlim=0, ylim=(0, grid[0, 0].get_ylim()[1] * 1.35))
    figure.supxlabel("seconds", fontsize=11)
    figure.supylabel("thousand puts a second", fontsize=11)
    return figure


def latency(results: Results) -> Any:
    runs = typical(results, "arrivals", P99, ["stock", "shale"])
    if not runs:
        return None

    def nines(percent: float) -> float:
        return 5 if percent == 100 else -math.log10(1 - percent / 100)

    figure, [axes] = panels(1, 3.8)
    for engine, measured in runs.items():
        places = [nines(percent) for percent in measured.series["percent"]]
        millis = [micros / 1000 for micros in measured.series["latency"]]
        axes.plot(places, millis, "o-", color=COLOURS[engine], label=title(engine))
        rate = number(measured.figures[RATE])
    ticks = [50, 90, 99, 99.9, 99.99, 100]
    labels = ["slowest" if percent == 100 else f"p{percent}" for percent in ticks]
    axes.set_xticks([nines(percent) for percent in ticks], labels)
    axes.set(yscale="log", ylabel="ms from the intended start")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_title(f"Latency of puts that arrive at {rate} thousand a second")
    axes.legend()
    return figure


def bytes_per_tier(results: Results) -> Any:
    names = [name for name in MAIN if name in results.workloads]
    if not names:
        return None
    bars = sum(len(results.engines(name)) for name in names)
    figure, all_axes = panels(
        len(names), 0.9 + 0.6 * len(names) + 0.33 * bars, sharex=True
    )
    for name, axes in zip(names, all_axes, strict=True):
        engines = engine_names(results, WORKLOADS[name])
        ssd, server, cells, wal = (
            [statistics.median(results.values(name, e, part) or [0]) for e in engines]
            for part in (load.SSD, load.SERVER_SSD, load.NVM_CELLS, load.WAL)
        )
        left = [0.0] * len(engines)
        for label, colour, sizes in [
            ("SSD", "#444444", [a - b for a, b in zip(ssd, server, strict=True)]),
            ("server's SSD", "#999999", server),
            ("NVM: L0", "#0072B2", cells),
            ("NVM: WAL", "#a6d3ee", wal),
        ]:
            if any(sizes):
                titles = [title(engine) for engine in engines]
                axes.barh(titles, sizes, left=left, color=colour, label=label)
            left = [a + b for a, b in zip(left, sizes, strict=True)]
        for row, (end, size) in enumerate(zip(left, ssd, strict=True)):
            axes.text(end, row, f"  {number(size)} on SSD", va="center", fontsize=9)
        axes.set_title(name)
        axes.invert_yaxis()
        axes.grid(False)
    all_axes[-1].set(xlabel="GiB written", xlim=(0, all_axes[-1].get_xlim()[1] * 1.15))
    keys = all_axes[0].get_legend_handles_labels()
    figure.legend(*keys, loc="outside upper right", ncols=4)
    return figure


def compactions(results: Results) -> Any:
    runs = {n: typical(results, n, load.SETTLED, ["stock", "shale"]) for n in MAIN}
    runs = {name: found for name, found in runs.items() if found}
    if not runs:
        return None
    figure, all_axes = panels(len(runs), 0.9 + 2.6 * len(runs), sharex=True)
    for (name, found), axes in zip(runs.items(), all_axes, strict=True):
        for engine, measured in found.items():
            parts = ("start", "end", "bytes", "from L0")
            columns = (measured.series[f"compaction {part}"] for part in parts)
            jobs = list(zip(*columns, strict=True))
            for from_l0, kind, width, alpha in (
                (0, "other", 1, 0.35),
                (1, "from L0", 2.5, 1),
            ):
                if chosen := [job[:3] for job in jobs if job[3] == from_l0]:
                    starts, ends, sizes = zip(*chosen, strict=True)
                    style = {"color": COLOURS[engine], "lw": width, "alpha": alpha}
                    label = f"{title(engine)}, {kind}: {len(chosen):,}"
                    mib = [size / MIB for size in sizes]
                    axes.hlines(
                        mib, starts, ends, label=label, capstyle="round", **style
                    )
        axes.set(yscale="log", ylabel="MiB of input", title=name)
        axes.yaxis.set_major_formatter("{x:g}")
        if axes.collections:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
    all_axes[-1].set(xlabel="seconds; each line is one compaction", xlim=0)
    return figure


PLOTS: dict[str, tuple[str, Callable[[Results], Any]]] = {
    "throughput": ("Puts in each second of load", throughput),
    "engines": ("Puts in each second, for every engine", throughput_of_all),
    "latency": ("Latency percentiles at a fixed arrival rate", latency),
    "bytes": ("Bytes written to each tier", bytes_per_tier),
    "compactions": ("The size and length of every compaction", compactions),
}


def draw(results: Results, out: Path) -> dict[str, str]:
    """Returns each file's name and caption."""
    drawn = {}
    with matplotlib.rc_context(STYLE):
        for name, (caption, plot) in PLOTS.items():
            if figure := plot(results):
                figure.savefig(out / f"{name}.png", dpi=150)
                drawn[f"{name}.png"] = caption
            else:
                (out / f"{name}.png").unlink(missing_ok=True)
    return drawn
