"""Writes as fast as the engine takes them, until compaction has settled."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import cgroups
import counts
import reads
from db_log import Log
from engine import Engine
from footprint import allocated_bytes, evict
from job import Job
from process import Run
from programs import db_bench, db_bench_flags, driver
from results import Measurement, Round
from shape import GIB, Shape
from sites import Site

THROUGHPUT = "throughput, kops/s"
WORST_SECOND = "worst second / mean"
SETTLED = "until settled, s"
CPU_PER_PUT = "CPU a put, µs"

# Many disks take a burst of some GB fast and then slow down, until they have had
# a rest. Without one, a long load would pay for the engine that ran before it.
LONG_LOAD = 4 * GIB
REST_SECONDS = 20

DATA_PER_MEMORY = 4
CONFINED_PHASE_MILLIS = 4000
LEAST_MEMORY = GIB // 8

# Returns the run, and the seconds that its writes took.
Writer = Callable[[Engine, Site, Shape], tuple[Run, float]]


def by_db_bench(benchmark: str) -> Writer:
    def write(engine: Engine, site: Site, shape: Shape) -> tuple[Run, float]:
        steps = f"--benchmarks={benchmark},stats,waitforcompaction,stats"
        result = db_bench(engine, site, [*db_bench_flags(shape), steps], shape.puts)
        rate = result.numbers(rf"^{benchmark}\s*:.* (\d+) ops/sec")[0]
        return result, shape.puts / rate

    return write


RANDOM = by_db_bench("fillrandom")
SEQUENTIAL = by_db_bench("fillseq")


def zipfian(engine: Engine, site: Site, shape: Shape) -> tuple[Run, float]:
    """Every key is written once before the overwrites that count."""
    driver(engine, site, shape, "write", order="sequential")
    result = driver(engine, site, shape, "write", order="zipfian")
    return result, result.figures()["seconds"]


def worst_second(seconds: list[int], mean: float) -> float:
    """The slowest second of the last three quarters, over the mean of the whole."""
    return min(seconds[len(seconds) // 4 :]) / mean


def measure(job: Job, writer: Writer, engine: Engine, site: Site) -> Measurement:
    shape = job.shape
    os.sync()
    if job.setup.timed and shape.data_bytes >= LONG_LOAD:
        time.sleep(REST_SECONDS)
    disk = counts.DiskMeter(engine, site)
    result, elapsed = writer(engine, site, shape)
    log, seconds = Log.of(site.db), site.per_second()
    figures = {THROUGHPUT: shape.puts / elapsed / 1000}
    if len(seconds) >= 4:
        figures[WORST_SECOND] = worst_second(seconds, shape.puts / elapsed)
    figures[SETTLED] = max(log.settled_at() - result.started, elapsed)
    figures[CPU_PER_PUT] = 1e6 * result.cpu_seconds / shape.puts
    figures |= counts.of_space(
        site, shape, disk.written(result.disk_bytes), result.peaks
    )
    return Measurement(figures | counts.of_jobs([log]), log.stats(), seconds)


def compare(job: Job, writer: Writer = RANDOM) -> Round:
    return job.each(lambda engine, site: measure(job, writer, engine, site))


def confined(sites: dict[Engine, Site], stack: ExitStack) -> dict[Engine, Site]:
    """Each engine reads through a page cache, in a cgroup of its own."""
    data = min(allocated_bytes(site.db) for site in sites.values())
    limits = cgroups.memory(max(data // DATA_PER_MEMORY, LEAST_MEMORY))
    engines = {}
    for engine, site in sites.items():
        evict(site.db)
        launcher = stack.enter_context(cgroups.launcher(limits))
        options = (*engine.options, "use_direct_reads=0")
        engines[replace(engine, launcher=launcher, options=options)] = site
    return engines


def compare_and_read(job: Job, phase_millis: int = 0, confine: bool = False) -> Round:
    """Reads mean something only beside another engine's, so one alone makes none."""
    with job.sites() as sites, ExitStack() as stack:
        results = {e.name: measure(job, RANDOM, e, s) for e, s in sites.items()}
        if len(sites) > 1:
            readers = confined(sites, stack) if confine else sites
            found = reads.compare(readers, job.shape, phase_millis)
            for name, figures in found.items():
                results[name].figures |= figures
            if confine:
                found = reads.compare(readers, job.shape, CONFINED_PHASE_MILLIS)
                for name, figures in found.items():
                    later = {f"{k}, after reads": v for k, v in figures.items()}
                    results[name].figures |= later
    return results
