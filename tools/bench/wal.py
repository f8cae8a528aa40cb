"""The WAL workload: synced puts of 200 B from one thread."""

import os

from db_log import Log
from engine import Engine
from errors import BenchError
from job import Job
from programs import db_bench
from results import Measurement, Round

# Of each of two passes. The first fills six memtables, and makes the WALs that the
# second recycles.
PUTS = 1_500_000
# A sync on a disk takes a hundred times as long as a put.
DISK_PUTS = 10_000
# More than the puts fill, so no cell spills.
L0_SIZE = "l0_size=4G"

FLAGS = [
    "--benchmarks=fillrandom,overwrite",
    "--key_size=16",
    "--value_size=200",
    "--compression_type=none",
    "--disable_auto_compactions=1",
    "--seed=1",
]
# Each engine's variants: a name, flags and the puts.
CASES = {
    "stock": [
        ("stock", ["--sync=1"], PUTS),
        ("stock, WAL on the disk", ["--sync=1", "--wal_dir={db}"], DISK_PUTS),
    ],
    "shale": [
        ("shale", ["--sync=1"], PUTS),
        ("Shale, WAL off", ["--disable_wal=1"], PUTS),
    ],
}


def measure(job: Job, engine: Engine, flags: list[str], puts: int) -> Measurement:
    with job.site(engine) as site:
        more = [flag.format(db=site.db) for flag in flags]
        count = max(int(puts * job.setup.scale), 1)
        os.sync()
        result = db_bench(engine, site, [*FLAGS, *more, f"--num={count}"])
        mapped = Log.of(site.db).stats().get("mapped_wals")
    if engine.settings and not mapped:
        raise BenchError(f"no WAL was mapped: {job.setup.fast} must be on DAX or tmpfs")
    return Measurement(
        {
            "µs a put": result.micros_per_op("overwrite")[0],
            "µs a put, in a new DB": result.micros_per_op("fillrandom")[0],
        }
    )


def compare(job: Job) -> Round:
    return {
        name: measure(job, engine.with_settings(L0_SIZE), flags, puts)
        for engine in job.engines
        for name, flags, puts in CASES[engine.name]
    }
