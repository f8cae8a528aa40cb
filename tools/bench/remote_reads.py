"""Random reads of SSTs that are resident on a shale-server."""

import statistics
import time
from dataclasses import replace

from db_log import Log
from engine import Engine
from errors import BenchError
from job import Job, in_turn
from programs import db_bench
from results import Measurement, Round
from sites import Site

# 400 MB, and a block cache that holds next to none of it.
KEYS = 400_000
FLAGS = [
    "--value_size=1000",
    "--compression_type=none",
    "--cache_size=8388608",
    "--use_direct_reads=1",
    "--seed=1",
]
GETS = "random Gets, kops/s"
TURNS = 5


def measure(job: Job, engine: Engine) -> Measurement:
    # More would not fit in the server's memory.
    flags = [*FLAGS, f"--num={min(job.shape.puts, KEYS)}"]
    with job.site(engine) as site:
        db_bench(engine, site, [*flags, "--benchmarks=filluniquerandom,compact"])
        reads = ["--benchmarks=readrandom,readrandom", "--duration=2"]
        result = db_bench(engine, site, [*flags, *reads, "--use_existing_db=1"])
        stats = Log.of(site.db).stats()
    figures = {GETS: 1000 / result.micros_per_op("readrandom")[-1]}
    if engine.remote:
        one_sided = stats.get("remote_one_sided_reads", 0)
        all_reads = one_sided + stats.get("remote_rpc_reads", 0)
        figures["one-sided reads, %"] = 100 * one_sided / max(all_reads, 1)
    return Measurement(figures)


def compare(job: Job) -> Round:
    """Shale has the remote tier alone, without a matrix."""
    return {e.name: measure(job, replace(e, settings="")) for e in job.engines}


def load(engine: Engine, site: Site, flags: list[str]) -> float:
    """Returns the seconds until every key is in a table on the servers."""
    started = time.monotonic()
    db_bench(engine, site, [*flags, "--benchmarks=filluniquerandom,compact"])
    seconds = time.monotonic() - started
    stats = Log.of(site.db).stats()
    if not stats.get("remote_files"):
        raise BenchError(f"{engine.name} put no table on its server")
    if engine.mirror and (stats["mirror_servers"] < 2 or stats.get("mirror_lag_files")):
        raise BenchError(f"{engine.name} did not write every table to both servers")
    return seconds


def compare_servers(job: Job) -> Round:
    """The engines differ in their servers. They load, and then read in turns."""
    keys = min(job.shape.puts, KEYS)
    flags = [*FLAGS, f"--num={keys}"]
    reads = ["--benchmarks=readrandom", "--duration=1", "--use_existing_db=1"]
    with job.sites() as sites:
        seconds = {e: load(e, site, flags) for e, site in sites.items()}
        rates: dict[Engine, list[float]] = {engine: [] for engine in sites}
        for turn in range(TURNS):
            for engine, site in in_turn(sites, turn):
                result = db_bench(engine, site, [*flags, *reads])
                rates[engine].append(1000 / result.micros_per_op("readrandom")[-1])
        return {
            engine.name: Measurement(
                {
                    "load, kops/s": keys / seconds[engine] / 1000,
                    GETS: statistics.median(rates[engine]),
                },
                Log.of(site.db).stats(),
            )
            for engine, site in sites.items()
        }
