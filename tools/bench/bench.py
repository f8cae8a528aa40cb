#!/usr/bin/env python3
"""Compares Shale with stock RocksDB. docs/performance.md gives the method."""

import argparse
import signal
import statistics
import sys
from dataclasses import replace
from pathlib import Path

import deep_l0
import load
import remote_reads
import wal
from engine import GIB, BenchError, Engine, describe_mount, require_space
from load import Figures

BUILD = Path(__file__).resolve().parents[2] / "build"
DB_BENCH = BUILD / "release/bin/db_bench"
DEMO_SCALE = 0.6
DEMO_FIGURES = [
    "throughput, kops/s",
    "worst second / mean",
    "until settled, s",
    "written to SSD, GiB",
]

# One round: each engine's figures, the baseline first.
Round = dict[str, Figures]


def shale(l0_size: int) -> Engine:
    settings = f"l0_size={l0_size};nvm_dir={{fast}};nvm_allow_volatile=true"
    return Engine("Shale", DB_BENCH, BUILD / "release/lib", settings)


def stock() -> Engine:
    library = BUILD / "stock/lib"
    if not (library / "librocksdb.so.9").exists():
        raise BenchError("the stock library is missing: run `make stock`")
    return Engine("stock", DB_BENCH, library)


def summarize(values: list[float]) -> str:
    def show(value: float) -> str:
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"

    text = show(statistics.median(values)) if values else ""
    return text + (f" ({show(min(values))}-{show(max(values))})" if values[1:] else "")


def print_table(rounds: list[Round]) -> None:
    """Medians with their range, and ratios taken within each round."""
    engines = list(rounds[0])
    baseline = engines[0]
    rows = [["", *engines, f"Shale / {baseline}"]]
    for name in rounds[0]["Shale"]:
        cells = [[r[e][name] for r in rounds if name in r[e]] for e in engines]
        pairs = [(r["Shale"][name], r[baseline].get(name)) for r in rounds]
        cells.append([ours / theirs for ours, theirs in pairs if theirs])
        rows.append([name, *map(summarize, cells)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("   ".join(c.ljust(w) for c, w in zip(row, widths, strict=True)).rstrip())
    print()


def compare_load(args: argparse.Namespace, baseline: Engine) -> list[Round]:
    puts = int(load.PUTS * args.scale)
    l0_size = int(load.L0_SIZE * args.scale)
    smaller = "or pass a smaller SCALE"
    require_space(args.fast, l0_size + GIB / 4, f"set NVM_DIR, {smaller}")
    require_space(args.disk, 22 * l0_size, f"set DISK_DIR, {smaller}")
    if describe_mount(args.disk) == "tmpfs":
        raise BenchError(f"{args.disk} is tmpfs; set DISK_DIR to a folder on an SSD")
    print(f"{puts:,} random puts of 4 KB, with the DB in {args.disk}", flush=True)
    engines = [baseline, shale(l0_size)]
    with_reads = args.workload == "load"
    return [
        load.compare(engines, args.disk, args.fast, puts, with_reads)
        for _ in range(args.rounds)
    ]


def compare_remote(args: argparse.Namespace, baseline: Engine) -> list[Round]:
    print("Random reads: SSTs on the SSD, and in a shale-server over shm", flush=True)
    return [
        remote_reads.compare(baseline, shale(0), args.disk, args.fast)
        for _ in range(args.rounds)
    ]


def compare_wal(args: argparse.Namespace) -> list[Round]:
    require_space(args.fast, args.scale * GIB, "set NVM_DIR, or pass a smaller SCALE")
    print("Synced puts of 200 B", flush=True)
    return [
        wal.compare(stock(), shale(4 * GIB), args.disk, args.fast, args.scale)
        for _ in range(args.rounds)
    ]


def demo(args: argparse.Namespace) -> None:
    """One round of a smaller load. With no settings, our library is stock."""
    args.rounds = 1
    args.scale *= DEMO_SCALE
    unset = replace(shale(0), name="stock", settings="")
    [results] = compare_load(args, unset)
    results["Shale"] = {name: results["Shale"][name] for name in DEMO_FIGURES}
    print_table([results])
    print_table(compare_remote(args, unset))


def compare_deep_l0(args: argparse.Namespace) -> list[Round]:
    size = 2 * args.rows * deep_l0.ROW_BYTES
    require_space(args.fast, size * 0.6, "set NVM_DIR, or ask for fewer ROWS")
    bloom = replace(stock(), name="stock + Bloom", flags=("--bloom_bits=10",))
    ours = shale(size)
    prefixed = replace(ours, name="long prefix", flags=deep_l0.long_prefix(args.rows))
    full = args.rows == deep_l0.ROWS
    rounds: list[Round] = []
    for number in range(args.rounds):
        print(f"{args.rows} rows, round {number + 1} of {args.rounds}", flush=True)
        results: Round = {}
        for engine in (stock(), bloom, ours, prefixed) if full else (stock(), ours):
            parts = ["hints", "filters", "vectors"] if engine is ours else []
            results |= deep_l0.measure(engine, args.fast, args.rows, parts)
        if full:
            results["Shale"]["index in a flush, %"] = deep_l0.index_cost(
                ours, args.fast
            )
        rounds.append(results)
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workload", choices=["demo", "load", "deep-l0", "remote", "wal"]
    )
    parser.add_argument("--disk", type=Path, default=BUILD, help="on the SSD")
    parser.add_argument("--fast", type=Path, default=Path("/dev/shm"), help="nvm_dir")
    parser.add_argument("--scale", type=float, default=1, help="of the load")
    parser.add_argument("--rows", type=int, default=deep_l0.ROWS, help="of deep-l0")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    # Leaves through the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        require_space(args.fast, 0, "set NVM_DIR to a directory that exists")
        kind = describe_mount(args.fast)
        note = "persistent memory" if kind == "DAX" else "standing in for pmem"
        print(f"L0 and both engines' WAL go in {args.fast}: {kind}, {note}")
        if args.workload == "deep-l0":
            print_table(compare_deep_l0(args))
        elif args.workload == "load":
            print_table(compare_load(args, stock()))
        elif args.workload == "remote":
            print_table(compare_remote(args, stock()))
        elif args.workload == "wal":
            print_table(compare_wal(args))
        else:
            demo(args)
    except BenchError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
