"""Writes as fast as the engine takes them, until compaction has settled."""

import os
import statistics
import time
from collections.abc import Callable

import reads
from db_log import Log
from engine import Engine
from job import Job
from process import Run
from programs import db_bench, db_bench_flags, driver
from results import Measurement, Round
from shape import GIB, MIB, Shape
from sites import Site

THROUGHPUT = "throughput, kops/s"
WORST_SECOND = "worst second / mean"
WORST_OF_TAIL = "worst second / mean of the last 3/4"
SETTLED = "until settled, s"
SSD = "written to SSD, GiB"
SERVER_SSD = "of that by the server, GiB"
WAL = "WAL written, GiB"
NVM_CELLS = "cells written to NVM, GiB"
KEPT = "kept on SSD, GiB"
CPU_PER_PUT = "CPU a put, µs"
SSD_PER_PUT = "SSD bytes a put"
L0_JOB = "mean L0 compaction, MiB"

# Many disks take a burst of some GB fast and then slow down, until they have had
# a rest. Without one, a long load would pay for the engine that ran before it.
LONG_LOAD = 5 * GIB
REST_SECONDS = 20

# Returns the run, and the seconds that its writes took.
Writer = Callable[[Engine, Site, Shape], tuple[Run, float]]


def by_db_bench(benchmark: str) -> Writer:
    def write(engine: Engine, site: Site, shape: Shape) -> tuple[Run, float]:
        steps = f"--benchmarks={benchmark},stats,waitforcompaction,stats"
        result = db_bench(engine, site, [*db_bench_flags(shape), steps], shape.puts)
        rate = result.numbers(rf"^{benchmark}\s*:.* (\d+) ops/sec")[0]
        return result, shape.puts / rate

    return write


def by_driver(order: str) -> Writer:
    def write(engine: Engine, site: Site, shape: Shape) -> tuple[Run, float]:
        result = driver(engine, site, shape, "write", order=order)
        return result, result.figures()["seconds"]

    return write


RANDOM = by_db_bench("fillrandom")
SEQUENTIAL = by_db_bench("fillseq")


def zipfian(engine: Engine, site: Site, shape: Shape) -> tuple[Run, float]:
    """Every key is written once before the overwrites that count."""
    by_driver("sequential")(engine, site, shape)
    return by_driver("zipfian")(engine, site, shape)


def worst_second(seconds: list[int], mean: float) -> float:
    """The slowest second of the last three quarters, over the mean of the whole."""
    return min(seconds[len(seconds) // 4 :]) / mean


def measure(writer: Writer, engine: Engine, site: Site, shape: Shape) -> Measurement:
    os.sync()
    if shape.data_bytes >= LONG_LOAD:
        time.sleep(REST_SECONDS)
    result, elapsed = writer(engine, site, shape)
    log, seconds = Log.of(site.db), site.per_second()
    on_server = site.server_written_bytes()
    written = result.disk_bytes + on_server
    figures = {THROUGHPUT: shape.puts / elapsed / 1000}
    if len(seconds) >= 4:
        figures[WORST_SECOND] = worst_second(seconds, shape.puts / elapsed)
        tail = statistics.mean(seconds[len(seconds) // 4 :])
        figures[WORST_OF_TAIL] = worst_second(seconds, tail) if tail else 0
    figures[SETTLED] = max(log.settled_at() - result.started, elapsed)
    figures[SSD] = written / GIB
    if site.server:
        figures[SERVER_SSD] = on_server / GIB
    figures |= {
        KEPT: site.kept_bytes() / GIB,
        WAL: result.numbers(r"^Cumulative WAL:.*written: ([\d.]+) GB")[-1],
        CPU_PER_PUT: 1e6 * result.cpu_seconds / shape.puts,
        SSD_PER_PUT: written / shape.puts,
        "peak heap, MiB": result.peak_heap / MIB,
    }
    if engine.on_nvm:
        figures |= {
            NVM_CELLS: log.row_bytes() / GIB,
            "peak cells, MiB": result.peak_cells / MIB,
            "spilled files": log.counters().get("spilled_files", 0),
        }
    jobs = log.compactions()
    if from_l0 := [j.input_bytes for j in jobs if j.from_l0]:
        figures[L0_JOB] = statistics.mean(from_l0) / MIB
    series: dict[str, list[float]] = {
        "per second": list(seconds),
        "compaction start": [round(j.started - result.started, 3) for j in jobs],
        "compaction end": [round(j.ended - result.started, 3) for j in jobs],
        "compaction bytes": [j.input_bytes for j in jobs],
        "compaction from L0": [int(j.from_l0) for j in jobs],
    }
    return Measurement(figures, series, log.crc())


def compare(job: Job, writer: Writer = RANDOM) -> Round:
    results = {}
    for engine in job.engines:
        with job.site(engine) as site:
            results[engine.name] = measure(writer, engine, site, job.shape)
    return results


def compare_and_read(job: Job) -> Round:
    """Reads mean something only beside another engine's, so one alone makes none."""
    with job.sites() as sites:
        results = {e.name: measure(RANDOM, e, s, job.shape) for e, s in sites.items()}
        if len(sites) > 1:
            for name, figures in reads.compare(sites, job.shape).items():
                results[name].figures |= figures
    return results
