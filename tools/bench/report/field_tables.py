"""The tables of the ordinary programs, and the bounds that they are held to."""

import statistics

from report.tables import Table, number
from results import Results
from shape import MIB

BOUND = 1.5
SPACE_ALLOWANCE = 16 * MIB
SERVICE_MAPPINGS = 5000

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


def judged(value: float, bound: float, text: str) -> str:
    return text if value <= bound else f"**{text}, missed**"


def time_ratio(results: Results, program: str, figure: str) -> str:
    ratios = results.ratios(program, figure, "shale", "stock")
    if not ratios:
        return ""
    ratio = statistics.median(ratios)
    return judged(ratio, BOUND, f"{ratio:.2f}")


def space_bound(results: Results, program: str) -> str:
    stock = median(results, program, "stock", "idle_space")
    shale = median(results, program, "shale", "idle_space")
    if stock is None or shale is None:
        return ""
    bound = BOUND * stock + SPACE_ALLOWANCE
    return judged(shale, bound, f"{shale / bound:.2f}")


def bounds(results: Results, programs: list[str]) -> Table:
    heading = ["program", "CPU, s", "ratio", "reads, s", "ratio"]
    return [[*heading, "space after idle, MiB", "of the bound"]] + [
        [
            program,
            pair(results, program, "cpu_seconds"),
            time_ratio(results, program, "cpu_seconds"),
            pair(results, program, "read_seconds"),
            time_ratio(results, program, "read_seconds"),
            pair(results, program, "idle_space", MIB),
            space_bound(results, program),
        ]
        for program in programs
    ]


def counts(results: Results, programs: list[str]) -> Table:
    return [["program", *(heading for heading, _, _ in COUNTS)]] + [
        [program, *(pair(results, program, name, unit) for _, name, unit in COUNTS)]
        for program in programs
    ]


def service(results: Results, nvm_dir_limit: float) -> Table:
    """A limit must hold in every round."""
    table = [["service", "peak", "limit"]]
    for heading, figure, limit, unit in [
        ("mappings", "peak_mappings", SERVICE_MAPPINGS, 1),
        ("`nvm_dir`, MiB", "peak_nvm_bytes", nvm_dir_limit, MIB),
    ]:
        peak = max(results.values("service", "shale", figure))
        text = judged(peak, limit, number(peak / unit))
        table.append([heading, text, number(limit / unit)])
    return table


def every(results: Results, programs: list[str], nvm_dir_limit: float) -> list[Table]:
    programs = [name for name in programs if name in results.workloads]
    found = [bounds(results, programs), counts(results, programs)]
    if results.measurements("service", "shale"):
        found.append(service(results, nvm_dir_limit))
    return found
