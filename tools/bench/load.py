"""The load workload: random 4 KB puts, then reads once compaction has settled."""

import re
from pathlib import Path

from engine import GIB, Engine, Site, new_site, per_second, run

PUTS = 2_500_000
L0_SIZE = GIB

FLAGS = [
    "--key_size=16",
    "--value_size=4096",
    "--compression_type=none",
    "--max_background_jobs=4",
    "--use_direct_io_for_flush_and_compaction=1",
    "--level_compaction_dynamic_level_bytes=1",
]

Figures = dict[str, float]


def settled_at(site: Site) -> float:
    """When the last flush or compaction ended. db_bench itself idles longer."""
    pattern = r'"time_micros": (\d+),[^\n]*"(?:flush|compaction)_finished"'
    return max(map(int, re.findall(pattern, (site.db / "LOG").read_text()))) / 1e6


def measure(
    engine: Engine, disk: Path, fast: Path, puts: int, with_reads: bool
) -> Figures:
    flags = [*FLAGS, f"--num={puts}"]
    with new_site(disk, fast) as site:
        writes = ["--benchmarks=fillrandom,stats,waitforcompaction,stats", "--seed=1"]
        result = run(engine, site, flags + writes, total_ops=puts)
        rate = 1e6 / result.micros_per_op("fillrandom")[0]
        seconds = per_second(site.db.parent / "report.csv")
        tables = (f for f in site.db.glob("*.sst") if not f.is_symlink())
        figures = {
            "throughput, kops/s": rate / 1000,
            "worst second / mean": min(seconds[len(seconds) // 4 :], default=0) / rate,
            "until settled, s": settled_at(site) - result.started,
            "written to SSD, GiB": result.disk_bytes / GIB,
            "kept on SSD, GiB": sum(f.stat().st_size for f in tables) / GIB,
            "peak heap, MiB": result.peak_heap / (1 << 20),
            "peak cells, MiB": result.peak_cells / (1 << 20),
            "spilled files": result.counters.get("spilled_files", 0),
        }
        if with_reads:
            figures |= measure_reads(engine, site, flags)
    return figures


def measure_reads(engine: Engine, site: Site, flags: list[str]) -> Figures:
    """With direct IO, so that what the load left in the page cache is no factor."""
    reads = [
        "--benchmarks=readrandom,seekrandom",
        "--use_direct_reads=1",
        "--use_existing_db=1",
        "--seek_nexts=10",
        "--duration=4",
        "--seed=2",
    ]
    result = run(engine, site, flags + reads)
    return {
        "Get, us": result.micros_per_op("readrandom")[0],
        "Seek + 10 Next, us": result.micros_per_op("seekrandom")[0],
    }
