"""Random reads of SSTs that are resident on a shale-server, over shm."""

from dataclasses import replace

from db_log import Log
from engine import Engine
from job import Job
from programs import db_bench
from results import Measurement, Round

# 400 MB, and a block cache that holds next to none of it.
KEYS = 400_000
FLAGS = [
    "--value_size=1000",
    "--compression_type=none",
    "--cache_size=8388608",
    "--use_direct_reads=1",
    "--seed=1",
]


def measure(job: Job, engine: Engine) -> Measurement:
    # More would not fit in the server's memory.
    flags = [*FLAGS, f"--num={min(job.shape.puts, KEYS)}"]
    with job.site(engine) as site:
        db_bench(engine, site, [*flags, "--benchmarks=filluniquerandom,compact"])
        reads = ["--benchmarks=readrandom,readrandom", "--duration=2"]
        result = db_bench(engine, site, [*flags, *reads, "--use_existing_db=1"])
        stats = Log.of(site.db).stats()
    figures = {"random Gets, kops/s": 1000 / result.micros_per_op("readrandom")[-1]}
    if engine.remote:
        one_sided = stats.get("remote_one_sided_reads", 0)
        all_reads = one_sided + stats.get("remote_rpc_reads", 0)
        figures["one-sided reads, %"] = 100 * one_sided / max(all_reads, 1)
    return Measurement(figures)


def compare(job: Job) -> Round:
    """Shale has the remote tier alone, without a matrix."""
    return {e.name: measure(job, replace(e, settings="")) for e in job.engines}
