"""The picture of the puts in each second of `load`."""

from pathlib import Path

from matplotlib.figure import Figure

from engine import title
from load import THROUGHPUT
from report.tables import number
from results import Results
from shape import LOAD

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    "auto": "#0072B2",
    "shale": "#CC79A7",
    "stock": "#D55E00",
    "blobdb": "#009E73",
}


def draw(results: Results, path: Path) -> bool:
    """Of each engine's median round. Returns whether there was anything to draw."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes = figure.subplots()
    load = "ssd-load" if "ssd-load" in results.workloads else "load"
    for engine, colour in COLOURS.items():
        rounds = [m for m in results.measurements(load, engine) if m.per_second]
        if rounds:
            rounds.sort(key=lambda m: m.figures[THROUGHPUT])
            median = rounds[(len(rounds) - 1) // 2]
            rates = [ops / 1000 for ops in median.per_second]
            label = f"{title(engine)}: {number(median.figures[THROUGHPUT])} on average"
            axes.stairs(rates, color=colour, alpha=0.12, fill=True)
            axes.stairs(rates, color=colour, linewidth=1.8, label=label)
    if not axes.has_data():
        return False
    size = LOAD.scaled(float(results.conditions["SCALE"])).data_bytes
    axes.set_title(f"{size / 1e9:.2g} GB of random 4 KB puts", loc="left")
    axes.set(xlabel="seconds", ylabel="thousand puts a second", xlim=0, axisbelow=True)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.15)
    axes.grid(axis="y", color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(path, dpi=150)
    return True
