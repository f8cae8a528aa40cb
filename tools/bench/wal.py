"""The WAL workload: synced puts of 200 B from one thread."""

import os
from dataclasses import replace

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
# More than the puts fill, so nothing paces them.
L0_SIZE = 4 << 30
MICROS = "µs a put"
FIRST_PASS = "µs a put, in a new DB"

FLAGS = [
    "--benchmarks=fillrandom,overwrite",
    "--key_size=16",
    "--value_size=200",
    "--compression_type=none",
    "--disable_auto_compactions=1",
    "--seed=1",
]


def measure(job: Job, engine: Engine, flags: tuple[str, ...], puts: int) -> Measurement:
    with job.site(engine) as site:
        engine = replace(engine, flags=tuple(flag.format(db=site.db) for flag in flags))
        count = max(int(puts * job.setup.scale), 1)
        os.sync()
        result = db_bench(engine, site, [*FLAGS, f"--num={count}"])
        mapped = Log.of(site.db).counters().get("mapped_wals")
    if engine.settings and not mapped:
        raise BenchError(f"no WAL was mapped: {job.setup.fast} must be on DAX or tmpfs")
    return Measurement(
        {
            MICROS: result.micros_per_op("overwrite")[0],
            FIRST_PASS: result.micros_per_op("fillrandom")[0],
        }
    )


def compare(job: Job) -> Round:
    """Each figure of Shale's is a ratio within this round."""
    synced = ("--sync=1",)
    cases: dict[str, list[tuple[str, tuple[str, ...], int]]] = {
        "stock": [
            ("stock", synced, PUTS),
            ("stock, WAL on the disk", (*synced, "--wal_dir={db}"), DISK_PUTS),
        ],
        "shale": [
            ("Shale, WAL off", ("--disable_wal=1",), PUTS),
            ("shale", synced, PUTS),
        ],
    }
    results = {
        name: measure(job, engine, flags, puts)
        for engine in job.with_l0_size(L0_SIZE)
        for name, flags, puts in cases[engine.name]
    }
    for other, label in {
        "stock": "speed / stock",
        "stock, WAL on the disk": "speed / stock on the disk",
        "Shale, WAL off": "speed / WAL off",
    }.items():
        if "shale" in results and other in results:
            ours = results["shale"].figures
            ours[label] = results[other].figures[MICROS] / ours[MICROS]
    return results
