"""The WAL workload: synced puts of 200 B from one thread."""

import os
from dataclasses import replace
from pathlib import Path

from engine import BenchError, Engine, new_site, run
from load import Figures

# Eight memtables, so that most puts go to a recycled WAL.
PUTS = 2_000_000
# A sync on a disk takes a hundred times as long as a put.
DISK_PUTS = 20_000

FLAGS = [
    "--benchmarks=fillrandom",
    "--key_size=16",
    "--value_size=200",
    "--compression_type=none",
    "--disable_auto_compactions=1",
    "--seed=1",
]


def measure(engine: Engine, disk: Path, fast: Path, puts: int) -> Figures:
    with new_site(disk, fast) as site:
        flags = tuple(flag.format(db=site.db) for flag in engine.flags)
        os.sync()
        result = run(replace(engine, flags=flags), site, [*FLAGS, f"--num={puts}"])
    if engine.settings and not result.counters.get("mapped_wals"):
        raise BenchError(f"no WAL was mapped: {fast} must be on DAX or tmpfs")
    return {"µs a put": result.micros_per_op("fillrandom")[0]}


def compare(
    stock: Engine, shale: Engine, disk: Path, fast: Path, scale: float
) -> dict[str, Figures]:
    """Each figure of Shale's is a ratio within this round."""
    synced = ("--sync=1",)
    puts = int(PUTS * scale)
    cases = {
        "stock": (replace(stock, flags=synced), puts),
        "stock, WAL on the disk": (
            replace(stock, flags=(*synced, "--wal_dir={db}")),
            int(DISK_PUTS * scale),
        ),
        "Shale, WAL off": (replace(shale, flags=("--disable_wal=1",)), puts),
        "Shale": (replace(shale, flags=synced), puts),
    }
    results = {
        name: measure(engine, disk, fast, count)
        for name, (engine, count) in cases.items()
    }
    micros = {name: figures["µs a put"] for name, figures in results.items()}
    ours = micros["Shale"]
    results["Shale"] |= {
        "speed / stock": micros["stock"] / ours,
        "speed / stock on the disk": micros["stock, WAL on the disk"] / ours,
        "speed / WAL off": micros["Shale, WAL off"] / ours,
    }
    return results
