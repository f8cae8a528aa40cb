#!/usr/bin/env python3
"""Runs a Flink job on Flink's own RocksDB and on Shale. See docs/benchmarks.md."""

import argparse
import math
import re
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

import machine
import process
from bench import handle_stop_signals
from db_log import Log
from engine import BUILD, Engine
from errors import BenchError
from report import tables
from shape import GIB, MIB
from sites import new_site

# isort: split
import flink_project

RECORDS = 3_000_000
KEYS = 2_000_000
MANAGED_MEMORY = 128 * MIB
SMALLEST_MANAGED_MEMORY = 32 * MIB
OPTIONS = (
    "execution.checkpointing.interval=5 s",
    # Or a checkpoint's time would be that of the records queued before it.
    "execution.checkpointing.unaligned.enabled=true",
    # Flink's own RocksDB is several times slower without these.
    "state.backend.rocksdb.use-bloom-filter=true",
    "state.backend.rocksdb.memory.partitioned-index-filters=true",
)
OWN, AUTO = "Flink's own", "auto"

Figures = dict[str, float]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--prefix", type=Path, required=True, help="where Shale is installed")
    add("--rounds", type=int, default=1)
    add("--scale", type=float, default=1, help="of the records, keys and memory")
    add("--set", action="append", default=[], help="a KEY=VALUE of Flink's, for both")
    add("--disk", type=Path, default=BUILD, help="a directory on the SSD")
    add("--fast", type=Path, help="not used")
    args = parser.parse_args()
    for name in ("rounds", "scale"):
        if not 0 < getattr(args, name) < math.inf:
            parser.error(f"--{name} must be above 0")
    args.jar = args.prefix.resolve() / "share/java/shale-rocksdbjni.jar"
    return args


def checkpoint_figures(run: process.Run) -> Figures:
    if "\ncheckpoint " not in run.output:
        raise BenchError("the job ended before its first checkpoint; raise SCALE")

    def each(field: str) -> list[float]:
        return run.numbers(rf"^checkpoint.* {field}=(\d+)")

    return {
        "checkpoint, ms": statistics.mean(each("total")),
        "its synchronous part, ms": statistics.mean(each("sync")),
        "its upload, ms": statistics.mean(each("async")),
        "slowest checkpoint, ms": max(each("total")),
        "checkpoints": len(each("total")),
        "uploaded, MiB": sum(each("uploaded")) / MIB,
        "largest checkpoint, MiB": max(each("size")) / MIB,
    }


def log_figures(logs: list[Log]) -> Figures:
    log = Log("".join(log.text for log in logs))
    # Cells have no events of their own.
    rows = re.findall(r"Shale row: (\d+) cells .*, (\d+) bytes", log.text)
    sizes = [event["file_size"] for event in log.events("table_file_creation")]
    return {
        "flushes": len(log.events("flush_finished")),
        "compactions": len(log.events("compaction_finished")),
        "tables written": len(sizes) + sum(int(cells) for cells, _ in rows),
        "tables written, MiB": (sum(sizes) + sum(int(n) for _, n in rows)) / MIB,
    }


def measure(name: str, args: argparse.Namespace) -> tuple[Figures, Figures, float]:
    """The figures, shale.stats and the job's answer."""
    records, keys = (math.ceil(n * args.scale) for n in (RECORDS, KEYS))
    memory = max(SMALLEST_MANAGED_MEMORY, int(MANAGED_MEMORY * args.scale))
    options = [*OPTIONS, f"taskmanager.memory.managed.size={memory}", *args.set]
    # Flink removes its DBs, so the LOGs are what shows that they had settings.
    jar, settings = (args.jar, "auto") if name == AUTO else (None, "")
    engine = Engine(name, launcher=("env", f"SHALE_OPTIONS={settings}"))
    with new_site(engine, args.disk.resolve(), args.disk.resolve()) as site:
        flags = ["-Xmx1g", "-XX:+UseSerialGC"]
        java = flink_project.command("Benchmark", jar, site.root, flags)
        run = process.run(engine, site, [*java, str(records), str(keys), *options])
        paths = (site.root / "logs").iterdir()
        logs = [Log(path.read_text(errors="replace")) for path in paths]
    stats: Counter[str] = Counter()
    for log in logs:
        stats.update(log.stats())
    if bool(stats) != bool(settings):
        raise BenchError(f"{name} ran with the wrong settings")
    figures = {
        "records a second": records / run.figures()["seconds"],
        "SSD bytes, MiB": run.disk_bytes / MIB,
        "CPU, s": run.cpu_seconds,
    }
    figures |= checkpoint_figures(run) | log_figures(logs)
    return figures, dict(stats), run.figures()["answer"]


def table(rounds: dict[str, list[Figures]]) -> tables.Table:
    rows = [[f"Flink {flink_project.version()}", OWN, AUTO, f"{AUTO} / {OWN}"]]
    for figure in rounds[OWN][0]:
        own, auto = ([r[figure] for r in rounds[name]] for name in (OWN, AUTO))
        ratios = [a / o for o, a in zip(own, auto, strict=True) if o]
        rows.append([figure, *map(tables.summarize, (own, auto, ratios))])
    return rows


def benchmark(args: argparse.Namespace) -> None:
    machine.require_directory(args.disk, "DISK_DIR")
    machine.require_space(args.disk, 4 * GIB * args.scale, "the job", "DISK_DIR")
    if not args.jar.exists():
        raise BenchError(f"{args.jar} is missing: run `make install`")
    rounds: dict[str, list[Figures]] = {OWN: [], AUTO: []}
    stats: Figures = {}
    answers = set()
    for number in range(args.rounds):
        for name in (OWN, AUTO)[:: (-1) ** number]:
            print(f"{name}, round {number + 1}", file=sys.stderr, flush=True)
            figures, counted, answer = measure(name, args)
            rounds[name].append(figures)
            stats = counted or stats
            answers.add(answer)
    if len(answers) > 1:
        raise BenchError(f"the job's answers differ: {answers}")
    print(tables.as_markdown(table(rounds), sys.stdout.isatty()))
    print("\nshale.stats:", *(f"{name}={n:.0f}" for name, n in stats.items()))


def main() -> None:
    args = parse_arguments()
    handle_stop_signals()
    try:
        benchmark(args)
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
