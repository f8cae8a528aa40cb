"""The program `service` of field_bench, with the figures of a load."""

import os
import time

import counts
import load
from db_log import Log
from engine import BIN, Engine
from footprint import Peaks, written_bytes
from job import Job
from results import Measurement, Round
from shape import Shape
from sites import Site
from trial import new_trial

# What the program puts. Its values have 100 to 300 bytes, and it sets its own options.
SHAPE = Shape(puts=10_000_000, value_size=200, l0_size=0)
TIMEOUT_SECONDS = 3600


def measure(job: Job, engine: Engine, site: Site) -> Measurement:
    """Counts before the program's last check, whose scans may start compactions."""
    arguments = ["service", f"--scale={job.setup.scale}"]
    peaks = Peaks()
    os.sync()
    disk = counts.DiskMeter(engine, site)
    with new_trial(
        BIN / "field_bench", arguments, engine, site, TIMEOUT_SECONDS
    ) as run:
        run.work(peaks)
        settled = time.time()
        written = disk.written(written_bytes(run.child.pid))
        space = counts.of_space(site, job.shape, written, peaks)
        measured, _ = run.finish()
    own = measured.figures
    figures = {
        load.SETTLED: own["wall_seconds"],
        "Get, µs": 1e6 * own["read_seconds"] / own["reads"],
        load.CPU_PER_PUT: 1e6 * own["cpu_seconds"] / job.shape.puts,
        **space,
        **counts.of_jobs([Log.of(db, settled) for db in site.root.iterdir()]),
    }
    return Measurement(figures, measured.stats)


def compare(job: Job) -> Round:
    return job.each(lambda engine, site: measure(job, engine, site))
