"""The tables of the ordinary programs."""

import statistics

from report.tables import Table, number, summarize
from results import Results
from shape import MIB

# A heading, its figure and its unit.
COUNTS = [
    ("wall, s", "wall_seconds", 1),
    ("peak files", "peak_files", 1),
    ("files", "files", 1),
    ("peak mappings", "peak_mappings", 1),
    ("peak NVM, MiB", "peak_nvm_bytes", MIB),
    ("entries skipped, k", "entries_skipped", 1000),
    ("tombstones, k", "tombstones_skipped", 1000),
    ("operands, k", "merge_operands", 1000),
    ("flushed, MiB", "flush_bytes", MIB),
    ("compacted, MiB", "compaction_bytes", MIB),
    ("space before idle, MiB", "space", MIB),
    ("idle CPU, s", "idle_cpu_seconds", 1),
]


def median(results: Results, program: str, engine: str, figure: str) -> float | None:
    values = results.values(program, engine, figure)
    return statistics.median(values) if values else None


def pair(results: Results, program: str, figure: str, unit: float = 1) -> str:
    both = [median(results, program, e, figure) for e in ("stock", "shale")]
    if not any(both):
        return ""
    return " → ".join("failed" if v is None else number(v / unit) for v in both)


def ratio(results: Results, program: str, figure: str) -> str:
    return summarize(results.ratios(program, figure, "shale", "stock"))


def costs(results: Results, programs: list[str]) -> Table:
    heading = ["program", "CPU, s", "ratio", "reads, s", "ratio"]
    return [[*heading, "space after idle, MiB"]] + [
        [
            f"`{program}`",
            pair(results, program, "cpu_seconds"),
            ratio(results, program, "cpu_seconds"),
            pair(results, program, "read_seconds"),
            ratio(results, program, "read_seconds"),
            pair(results, program, "idle_space", MIB),
        ]
        for program in programs
    ]


def counts(results: Results, programs: list[str]) -> Table:
    return [["program", *(heading for heading, _, _ in COUNTS)]] + [
        [f"`{p}`", *(pair(results, p, name, unit) for _, name, unit in COUNTS)]
        for p in programs
    ]


def every(results: Results, programs: list[str]) -> list[Table]:
    programs = [name for name in programs if name in results.workloads]
    return [costs(results, programs), counts(results, programs)]
