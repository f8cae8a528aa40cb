"""The load workload: random 4 KB puts, then reads once compaction has settled."""

import re
import statistics
from contextlib import ExitStack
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


def write(engine: Engine, site: Site, puts: int) -> Figures:
    flags = [*FLAGS, f"--num={puts}", "--seed=1"]
    flags.append("--benchmarks=fillrandom,stats,waitforcompaction,stats")
    result = run(engine, site, flags, total_ops=puts)
    rate = 1e6 / result.micros_per_op("fillrandom")[0]
    seconds = per_second(site.db.parent / "report.csv")
    tables = (f for f in site.db.glob("*.sst") if not f.is_symlink())
    return {
        "throughput, kops/s": rate / 1000,
        "worst second / mean": min(seconds[len(seconds) // 4 :], default=0) / rate,
        "until settled, s": settled_at(site) - result.started,
        "written to SSD, GiB": result.disk_bytes / GIB,
        "kept on SSD, GiB": sum(f.stat().st_size for f in tables) / GIB,
        "peak heap, MiB": result.peak_heap / (1 << 20),
        "peak cells, MiB": result.peak_cells / (1 << 20),
        "spilled files": result.counters.get("spilled_files", 0),
    }


def read(engine: Engine, site: Site, puts: int, seed: int) -> Figures:
    """With direct IO, so that what the load left in the page cache is no factor."""
    flags = [*FLAGS, f"--num={puts}", f"--seed={seed}", "--use_existing_db=1"]
    flags += ["--benchmarks=readrandom,seekrandom", "--seek_nexts=10", "--duration=1"]
    result = run(engine, site, [*flags, "--use_direct_reads=1"])
    return {
        "Get, kops/s": 1000 / result.micros_per_op("readrandom")[0],
        "Seek + 10 Next, kops/s": 1000 / result.micros_per_op("seekrandom")[0],
    }


def compare(
    engines: list[Engine], disk: Path, fast: Path, puts: int, with_reads: bool
) -> dict[str, Figures]:
    """A disk's latency drifts, so the engines take short turns at reading."""
    with ExitStack() as stack:
        sites = {e: stack.enter_context(new_site(disk, fast)) for e in engines}
        results = {e.name: write(e, site, puts) for e, site in sites.items()}
        turns = [
            {e.name: read(e, site, puts, seed) for e, site in sites.items()}
            for seed in range(2, 7 if with_reads else 2)
        ]
    for engine, figures in results.items():
        for name in turns[0][engine] if turns else []:
            figures[name] = statistics.median(turn[engine][name] for turn in turns)
    return results
