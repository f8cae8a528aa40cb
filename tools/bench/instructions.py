"""Counts the instructions that the same work takes, on stock and with the tiers off."""

import re
import shutil
import subprocess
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
START = "starting a process"

PERF = ("perf", "stat", "-x,", "-e", "instructions:u", "--")
PERF_COUNT = r"^(\d+),[^,]*,[\w/]*instructions"
CALLGRIND = ("valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out")
CALLGRIND_COUNT = r"Collected : (\d+)"


def counter() -> tuple[str, tuple[str, ...], str]:
    """Returns its name, its command, and the pattern of its counts."""
    if shutil.which("perf"):
        trial = subprocess.run([*PERF, "true"], capture_output=True, check=False)
        counts = re.findall(PERF_COUNT, trial.stderr.decode(), re.MULTILINE)
        if any(map(int, counts)):
            return "perf", PERF, PERF_COUNT
    if shutil.which("valgrind"):
        return "callgrind", CALLGRIND, CALLGRIND_COUNT
    raise Unavailable("perf counts no instructions here, and valgrind is missing")


def compare(job: Job) -> Round:
    """What a process costs to start and end is counted once, and not in each phase."""
    tool, launcher, pattern = counter()
    flags = [*FLAGS, f"--num={job.shape.puts}", f"--reads={job.shape.puts // 4}"]

    def millions(engine: Engine, site: Site, benchmarks: str) -> float:
        # db_bench skips a fill of an existing DB.
        existing = site.db.exists() and "fill" not in benchmarks
        more = [
            f"--benchmarks={benchmarks}",
            f"--use_existing_db={int(existing)}",
        ]
        result = db_bench(replace(engine, launcher=launcher), site, flags + more)
        return sum(result.numbers(pattern)) / 1e6

    results = {}
    for engine in job.engines:
        with job.site(engine) as site:
            fixed = millions(engine, site, "")
            counts = {p: millions(engine, site, b) - fixed for p, b in PHASES.items()}
        counts[START] = fixed
        results[engine.name] = Measurement(
            {f"{phase}, M instructions by {tool}": n for phase, n in counts.items()}
        )
    return results
