"""The deep L0 workload: many rows, no compaction, all on the fast device."""

import re
import statistics
import time
from dataclasses import replace
from pathlib import Path

from engine import Engine, Site, new_site, run
from load import Figures

ROWS = 128
KEYS_PER_ROW = 31_250
ROW_BYTES = 7_700_000
FLUSH = "flush, CPU ms a row"

FLAGS = [
    "--value_size=200",
    f"--write_buffer_size={ROW_BYTES}",
    "--disable_auto_compactions=1",
    "--cache_size=33554432",
    "--compression_type=none",
]


def long_prefix(rows: int) -> tuple[str, ...]:
    """All keys start with the same 24 bytes, in entries of the same size."""
    same = f"--keys_per_prefix={rows * KEYS_PER_ROW}"
    return ("--key_size=32", "--prefix_size=24", "--value_size=184", same)


def fill(engine: Engine, site: Site, flags: list[str]) -> Figures:
    writes = ["--benchmarks=fillrandom,flush", "--disable_wal=1", "--seed=1"]
    run(engine, site, flags + writes)
    log = (site.db / "LOG").read_text()
    cpu = [int(x) for x in re.findall(r"and (\d+) cpu microseconds", log)]
    return {"rows": len(cpu), FLUSH: statistics.median(cpu) / 1000}


def read(engine: Engine, site: Site, flags: list[str]) -> Figures:
    """The first pass of each warms it, and the second counts."""
    reads = [
        "--benchmarks=readrandom,readrandom,seekrandom,seekrandom",
        "--use_existing_db=1",
        "--seek_nexts=10",
        "--duration=1",
        "--seed=2",
    ]
    result = run(engine, site, flags + reads)
    return {
        "Get, us": result.micros_per_op("readrandom")[-1],
        "Seek + 10 Next, us": result.micros_per_op("seekrandom")[-1],
    }


def time_open(engine: Engine, site: Site, flags: list[str]) -> Figures:
    """The whole process, from start to exit."""
    start = time.monotonic()
    run(engine, site, [*flags, "--benchmarks=", "--use_existing_db=1"])
    return {"open and close, s": time.monotonic() - start}


def measure(
    engine: Engine, fast: Path, rows: int, ablations: list[str]
) -> dict[str, Figures]:
    """Returns the engine's figures, and those of the same DB less each part."""
    flags = [*FLAGS, f"--num={rows * KEYS_PER_ROW}"]
    with new_site(fast, fast) as site:
        figures = fill(engine, site, flags)
        figures |= read(engine, site, flags) | time_open(engine, site, flags)
        results = {engine.name: figures}
        for part in ablations:
            less = replace(engine, settings=f"{engine.settings};ablate={part}")
            results[f"no {part}"] = read(less, site, flags)
    return results


def index_cost(engine: Engine, fast: Path) -> float:
    """What the row index adds to a flush, in percent, from short runs in turn."""

    def flush(settings: str) -> float:
        flags = [*FLAGS, f"--num={16 * KEYS_PER_ROW}"]
        with new_site(fast, fast) as site:
            return fill(replace(engine, settings=settings), site, flags)[FLUSH]

    without = f"{engine.settings};ablate=row_index"
    ratios = [flush(engine.settings) / flush(without) for _ in range(5)]
    return 100 * (statistics.median(ratios) - 1)
