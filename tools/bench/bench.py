#!/usr/bin/env python3
"""Compares Shale with stock RocksDB. docs/benchmarks.md gives the method."""

import argparse
import fcntl
import math
import os
import signal
import sys
from pathlib import Path
from types import FrameType

import deep_l0
import machine
import preflight
import runner
from engine import BUILD
from errors import BenchError
from job import Setup
from plan import Step, plan
from report import document
from results import Results, write_json
from workloads import PROFILES

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Some disks charge for each page of a direct IO's buffer, and only Shale puts those
# on huge pages. This gives every engine the same.
HUGE_HEAP = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x10000000"


def names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--profile", choices=list(PROFILES), default="short")
    add("--workloads", type=names, default=[], help="names or patterns, with commas")
    add("--engines", type=names, default=[], help="names, with commas")
    add("--rounds", type=int, help="of every workload and engine")
    add("--scale", type=float, default=1, help="of the data and of every size")
    add("--rows", type=int, default=deep_l0.ROWS, help="of deep-l0")
    add("--settings", default="", help="more of Shale's, or in place of an engine's")
    add("--disk", type=Path, default=BUILD, help="a directory on the SSD")
    add("--fast", type=Path, default=Path("/dev/shm"), help="nvm_dir")
    add("--out", type=Path, help="for the results; build/bench/PROFILE by default")
    add("--fresh", action="store_true", help="measure saved steps again")
    add("--list", action="store_true", help="show the steps, and run none")
    args = parser.parse_args()
    for name in ("rounds", "scale", "rows"):
        value = getattr(args, name)
        if value is not None and not 0 < value < math.inf:
            parser.error(f"--{name} must be above 0")
    return args


def interrupt(_signal: int, _frame: FrameType | None) -> None:
    """Only once, so that a second Ctrl-C does not cut the clean-up short."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def handle_stop_signals() -> None:
    for number in STOP_SIGNALS:
        # One that nohup has told us to ignore stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def benchmark(args: argparse.Namespace, steps: list[Step], out: Path) -> None:
    timed = args.profile != "counts"
    disk, fast = args.disk.resolve(), args.fast.resolve()
    setup = Setup(disk, fast, args.scale, args.rows, args.settings, timed)
    preflight.check_directories(setup, steps)
    conditions = machine.describe(disk, fast) | {"SCALE": f"{args.scale:g}"}
    print(f"The DBs go in {disk}, and NVM is {fast}.", file=sys.stderr)
    out.mkdir(parents=True, exist_ok=True)
    with (out / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BenchError(f"another run is using {out}") from None
        results = Results(conditions)
        failed = runner.run(steps, setup, results, out / "steps", args.fresh)
        if args.settings:
            results.conditions["SETTINGS"] = f"`{args.settings}`"
        write_json(out / "results.json", results)
        for section in document.sections(results, timed, aligned=sys.stdout.isatty()):
            print(f"\n{section}", flush=True)
        print(f"\nThe report is {document.write(results, timed, out)}", file=sys.stderr)
    if failed:
        raise BenchError(f"a rerun tries these failed steps again: {'; '.join(failed)}")


def main() -> None:
    args = parse_arguments()
    os.environ.setdefault("GLIBC_TUNABLES", HUGE_HEAP)
    handle_stop_signals()
    try:
        steps = plan(args.profile, args.workloads, args.engines, args.rounds or 0)
        if args.list:
            print("\n".join(map(runner.describe, steps)))
        else:
            out = args.out or BUILD / "bench" / args.profile
            benchmark(args, steps, out)
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted; the finished steps are saved")


if __name__ == "__main__":
    main()
