"""The deep L0 workload: many rows, no compaction, all on the fast device."""

import re
import statistics
import time
from dataclasses import replace
from pathlib import Path

from db_log import Log
from engine import Engine
from job import Job
from programs import db_bench
from results import Figures, Measurement, Round
from sites import Site, new_site

ROWS = 128
KEYS_PER_ROW = 31_250
ROW_BYTES = 7_700_000
GET = "Get, µs"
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
    db_bench(engine, site, flags + writes)
    log = Log.of(site.db).text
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
    result = db_bench(engine, site, flags + reads)
    return {
        GET: result.micros_per_op("readrandom")[-1],
        "Seek + 10 Next, µs": result.micros_per_op("seekrandom")[-1],
    }


def time_open(engine: Engine, site: Site, flags: list[str]) -> Figures:
    """The whole process, from start to exit."""
    start = time.monotonic()
    db_bench(engine, site, [*flags, "--benchmarks=", "--use_existing_db=1"])
    return {"open and close, s": time.monotonic() - start}


def measure(
    engine: Engine, fast: Path, rows: int, ablations: list[str]
) -> dict[str, Figures]:
    """Returns the engine's figures, and those of the same DB less each part."""
    flags = [*FLAGS, f"--num={rows * KEYS_PER_ROW}"]
    with new_site(engine, fast, fast) as site:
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
        with new_site(engine, fast, fast) as site:
            return fill(replace(engine, settings=settings), site, flags)[FLUSH]

    without = f"{engine.settings};ablate=row_index"
    ratios = [flush(engine.settings) / flush(without) for _ in range(5)]
    return 100 * (statistics.median(ratios) - 1)


def compare(job: Job) -> Round:
    """The variants run only at the usual depth."""
    fast, rows = job.setup.fast, job.setup.rows
    results: dict[str, Figures] = {}
    for engine in job.with_l0_size(2 * rows * ROW_BYTES):
        if engine.settings:
            results |= measure(engine, fast, rows, ["hints", "filters", "vectors"])
            variant = replace(engine, name="long prefix", flags=long_prefix(rows))
        else:
            results |= measure(engine, fast, rows, [])
            variant = replace(engine, name="stock + Bloom", flags=("--bloom_bits=10",))
        if rows == ROWS:
            results |= measure(variant, fast, rows, [])
        if rows == ROWS and engine.settings:
            results[engine.name]["index in a flush, %"] = index_cost(engine, fast)
    return {name: Measurement(figures) for name, figures in results.items()}
