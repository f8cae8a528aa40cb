"""Random reads of SSTs that are resident on a shale-server, over shm."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from engine import BenchError, Engine, new_site, run
from load import Figures

# 400 MB, and a block cache that holds next to none of it.
FLAGS = [
    "--num=400000",
    "--value_size=1000",
    "--compression_type=none",
    "--cache_size=8388608",
    "--use_direct_reads=1",
    "--seed=1",
]
POOL = "768M"


@contextmanager
def server(program: Path, disk: Path) -> Iterator[str]:
    """Yields the URI of a server that keeps its files on `disk`."""
    with (
        tempfile.TemporaryDirectory(prefix="shale-server-", dir=disk) as files,
        tempfile.TemporaryDirectory(prefix="shale-") as sockets,
    ):
        uri = f"shm://{sockets}/socket"
        command = [
            str(program),
            f"--listen={uri}",
            f"--dir={files}",
            f"--memory={POOL}",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                said = ""
                for line in process.stdout or []:
                    said += line
                    if "ready" in line:
                        break
                else:
                    raise BenchError(f"shale-server did not start:\n{said}")
                yield uri
            finally:
                process.terminate()


def measure(engine: Engine, disk: Path, fast: Path) -> Figures:
    with new_site(disk, fast) as site:
        run(engine, site, [*FLAGS, "--benchmarks=filluniquerandom,compact"])
        reads = ["--benchmarks=readrandom,readrandom", "--duration=2"]
        result = run(engine, site, [*FLAGS, *reads, "--use_existing_db=1"])
    one_sided = result.counters.get("remote_one_sided_reads", 0)
    all_reads = one_sided + result.counters.get("remote_rpc_reads", 0)
    return {
        "random Gets, kops/s": 1000 / result.micros_per_op("readrandom")[-1],
        "one-sided reads, %": 100 * one_sided / max(all_reads, 1),
    }


def compare(
    baseline: Engine, ours: Engine, disk: Path, fast: Path
) -> dict[str, Figures]:
    results = {baseline.name: measure(baseline, disk, fast)}
    with server(ours.db_bench.with_name("shale-server"), disk) as uri:
        results[ours.name] = measure(
            replace(ours, settings=f"remote={uri}"), disk, fast
        )
    return results
