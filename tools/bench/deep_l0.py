"""The deep L0 workload: many rows, no compaction, all on the fast device."""

from db_log import Log
from engine import Engine
from errors import BenchError
from job import Job
from programs import db_bench
from results import Measurement, Round
from sites import new_site

ROWS = 128
KEYS_PER_ROW = 31_250
ROW_BYTES = 7_700_000

FLAGS = [
    "--value_size=200",
    f"--write_buffer_size={ROW_BYTES}",
    "--disable_auto_compactions=1",
    "--cache_size=33554432",
    "--compression_type=none",
]
FILL = ["--benchmarks=fillrandom,flush", "--disable_wal=1", "--seed=1"]
# The first pass of each warms it, and the second counts.
READ = [
    "--benchmarks=readrandom,readrandom,seekrandom,seekrandom",
    "--use_existing_db=1",
    "--seek_nexts=10",
    "--duration=1",
    "--seed=2",
]


def measure(job: Job, engine: Engine) -> Measurement:
    """With compaction off Shale cuts no rows, so a large budget holds them instead."""
    rows, fast = job.setup.rows, job.setup.fast
    engine = engine.with_settings(f"l0_size={2 * (rows + 4) * ROW_BYTES}")
    flags = [*FLAGS, f"--num={rows * KEYS_PER_ROW}"]
    cutting = ["--disable_auto_compactions=0"] if engine.settings else []
    with new_site(engine, fast, fast) as site:
        db_bench(engine, site, flags + FILL + cutting)
        log = Log.of(site.db)
        if log.events("compaction_started"):
            raise BenchError("a compaction ran, so L0 does not hold every row")
        result = db_bench(engine, site, flags + READ)
    figures = {
        "Get, µs": result.micros_per_op("readrandom")[-1],
        "Seek + 10 Next, µs": result.micros_per_op("seekrandom")[-1],
        "rows": len(log.events("flush_started")),
        "columns": log.stats().get("columns", 1),
    }
    return Measurement(figures, log.stats())


def compare(job: Job) -> Round:
    return {engine.name: measure(job, engine) for engine in job.engines}
