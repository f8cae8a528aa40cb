"""Counts the instructions that the same work takes, on stock and with the tiers off."""

import shutil
from dataclasses import replace

from engine import Engine
from errors import Unavailable
from job import Job
from programs import db_bench
from results import Measurement, Round
from sites import Site

KEYS = 40_000
# No compaction starts by itself, so both engines do exactly the same work.
FLAGS = [
    "--value_size=100",
    "--write_buffer_size=1500000",
    "--disable_auto_compactions=1",
    "--compression_type=none",
    "--seek_nexts=10",
    "--seed=1",
]
# One process each, in this order, on one DB.
PHASES = {
    "puts and flushes": "fillrandom,flush",
    "Gets and seeks": "readrandom,seekrandom",
    "compaction": "compact",
}

CALLGRIND = ("valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out")


def compare(job: Job) -> Round:
    """What a process costs to start and end is counted once, and not in each phase."""
    if not shutil.which("valgrind"):
        raise Unavailable("valgrind is missing")
    flags = [*FLAGS, f"--num={job.shape.puts}", f"--reads={job.shape.puts // 4}"]

    def millions(engine: Engine, site: Site, benchmarks: str) -> float:
        # db_bench skips a fill of an existing DB.
        existing = site.db.exists() and "fill" not in benchmarks
        more = [f"--benchmarks={benchmarks}", f"--use_existing_db={int(existing)}"]
        result = db_bench(replace(engine, launcher=CALLGRIND), site, flags + more)
        return sum(result.numbers(r"Collected : (\d+)")) / 1e6

    def measure(engine: Engine, site: Site) -> Measurement:
        fixed = millions(engine, site, "")
        counts = {p: millions(engine, site, b) - fixed for p, b in PHASES.items()}
        counts["starting a process"] = fixed
        return Measurement({f"{p}, M instructions": n for p, n in counts.items()})

    return job.each(measure)
