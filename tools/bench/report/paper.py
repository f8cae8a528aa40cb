"""Our ratios beside those in section 5 of the MatrixKV paper (USENIX ATC 2020)."""

import load
import reads
import ycsb
from deep_l0 import GET
from report.tables import Table, summarize
from results import Results
from workloads import VALUE_SIZES

OVER_PLACED = "1.86 to 3.61 over L0 placed on NVM, itself 1.65 over stock"
# Table 2: RocksDB-SSD's latency and MatrixKV's, in µs.
LATENCIES = {
    "mean": (974, 263),
    "p90": (566, 247),
    "p99": (11055, 405),
    "p99.9": (17983, 663),
}


def table(results: Results) -> Table:
    """Only the rows that were measured. More is better for Shale in each."""
    rows = [["", "workload", "here", "the paper"]]

    def row(
        what: str,
        paper: str,
        workload: str,
        figure: str,
        over: str = "shale",
        under: str = "stock",
    ) -> None:
        if ratios := results.ratios(workload, figure, over, under):
            rows.append([what, workload, summarize(ratios), paper])

    speed = load.THROUGHPUT
    for name in ("load", "paper8"):
        row("fewer SSD bytes", "2.56", name, load.SSD, "stock", "shale")
        row("smaller L0 compactions", "9.4", name, load.L0_JOB, "stock", "shale")
    for name in ("paper8", *(f"random-{label}" for label in VALUE_SIZES)):
        row("random writes", OVER_PLACED, name, speed)
    for label in VALUE_SIZES:
        row("sequential writes", "below 1", f"sequential-{label}", speed)
    for label in VALUE_SIZES:
        row("random reads", "about 1", f"random-{label}", reads.GET)
    for label in VALUE_SIZES:
        row("sequential reads", "a little over 1", f"random-{label}", reads.SCAN)

    said = {"load": "3.29 over L0 placed on NVM", "A": "a gain", "F": "a gain"}
    for phase in ["load", *sorted(ycsb.MIXES)]:
        figure, paper = ycsb.throughput(phase), said.get(phase, '"adequate"')
        row(f"YCSB {phase}", paper, "ycsb", figure, under="tiers-off")
    for statistic, (theirs, matrix) in LATENCIES.items():
        what = f"YCSB A at a fixed rate: lower {statistic}"
        figure = ycsb.latency(statistic)
        row(what, f"{theirs / matrix:.3g}", "ycsb", figure, "tiers-off", "shale")

    row("writes: L0 placed on NVM over stock", "1.65", "ablation", speed, "placed")
    row("writes: Shale over L0 placed on NVM", "3.6", "ablation", speed, under="placed")
    row(
        "writes: wide levels added", "1.25", "ablation", speed, "wide-levels", "columns"
    )
    whole = "17.5 over L0 placed on NVM, with all data in L0"
    row("Gets: hints added", whole, "ablation", reads.GET, "hints", "wide-levels")
    row("Gets with all data in L0", "17.5", "deep-l0", GET, "stock", "no filters")
    return rows
