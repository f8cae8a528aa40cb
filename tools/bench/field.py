#!/usr/bin/env python3
"""Runs ordinary programs on Shale and on stock. docs/benchmarks.md gives the method."""

import argparse
import math
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import machine
from bench import handle_stop_signals, names
from engine import BIN, BUILD, SHALE_LIBRARY, STOCK_LIBRARY, Engine
from errors import BenchError
from plan import choose
from report import field_tables, tables
from results import Results, write_json
from shape import MIB
from sites import new_site
from trial import Trial, new_trial

L0_SIZE = 256 * MIB
SMALLEST_L0_SIZE = 4 * MIB
# How long after its idle time a program has surely measured its space.
MARGIN_SECONDS = 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--programs", type=names, default=[], help="names or patterns, with commas")
    add("--auto", action="store_true", help="SHALE_OPTIONS=auto, and WALs on the disk")
    add("--rounds", type=int, default=1)
    add("--scale", type=float, default=1, help="of the data and of every size")
    add("--options", default="", help="RocksDB's, in place of its defaults")
    add("--idle", type=float, default=30, help="seconds before space is measured")
    add("--timeout", type=float, default=600, help="seconds that a program may take")
    add("--disk", type=Path, default=BUILD, help="a directory on the SSD")
    add("--fast", type=Path, default=Path("/dev/shm"), help="nvm_dir")
    add("--stock", type=Path, default=STOCK_LIBRARY, help="stock's library directory")
    add("--shale", type=Path, default=SHALE_LIBRARY, help="Shale's library directory")
    add("--binary", type=Path, default=BIN / "field_bench")
    add("--out", type=Path, default=BUILD / "bench/field", help="for results.json")
    args = parser.parse_args()
    for name in ("rounds", "scale", "timeout"):
        if not 0 < getattr(args, name) < math.inf:
            parser.error(f"--{name} must be above 0")
    if not 0 <= args.idle < math.inf:
        parser.error("--idle must be 0 or more")
    for name in ("disk", "fast", "stock", "shale", "binary"):
        setattr(args, name, getattr(args, name).resolve())
    return args


def engines(args: argparse.Namespace, program: str) -> list[Engine]:
    settings = "nvm_dir={fast}"
    if machine.describe_mount(args.fast) == "tmpfs":
        settings += ";nvm_allow_volatile=true"
    if program != "service":
        settings += f";l0_size={max(SMALLEST_L0_SIZE, int(L0_SIZE * args.scale))}"
    if args.auto:
        settings = "auto"
    options = (args.options,)
    return [
        Engine("stock", args.stock, options=options, one_disk=args.auto),
        Engine("shale", args.shale, settings, options, one_disk=args.auto),
    ]


@dataclass(frozen=True)
class Idler:
    """A trial that has done its work, and sits out its idle time."""

    name: str
    program: str
    number: int  # Of the round.
    trial: Trial
    due: float
    resources: ExitStack


class Schedule:
    """One trial works at a time, while those before it sit out their idle time."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.results = Results(machine.describe(args.disk, args.fast))
        self.answers: dict[str, str] = {}
        self.idlers: list[Idler] = []

    def run(self, programs: list[str]) -> None:
        try:
            for number in range(self.args.rounds):
                for program in programs:
                    for engine in engines(self.args, program)[:: (-1) ** number]:
                        self.start(program, engine, number)
                        while self.idlers and self.idlers[0].due < time.monotonic():
                            self.finish_oldest()
            while self.idlers:
                time.sleep(max(0, self.idlers[0].due - time.monotonic()))
                self.finish_oldest()
        finally:
            for idler in self.idlers:
                idler.resources.close()
            write_json(self.args.out / "results.json", self.results)

    def start(self, program: str, engine: Engine, number: int) -> None:
        args, name = self.args, f"{program} on {engine.name}, round {number + 1}"
        print(name, file=sys.stderr, flush=True)
        arguments = [program, f"--scale={args.scale}", f"--idle={args.idle}"]
        with ExitStack() as stack:
            site = stack.enter_context(new_site(engine, args.disk, args.fast))
            started = new_trial(args.binary, arguments, engine, site, args.timeout)
            trial = stack.enter_context(started)
            try:
                trial.work()
            except BenchError as error:
                self.results.notes[name] = str(error)
                return
            due = time.monotonic() + args.idle + MARGIN_SECONDS
            self.idlers.append(
                Idler(name, program, number, trial, due, stack.pop_all())
            )

    def finish_oldest(self) -> None:
        idler = self.idlers.pop(0)
        with idler.resources:
            try:
                measured, answers = idler.trial.finish()
                if self.answers.setdefault(idler.program, answers) != answers:
                    raise BenchError("its answers differ from those of an earlier run")
            except BenchError as error:
                self.results.notes[idler.name] = str(error)
                return
        engine = idler.trial.engine
        self.results.add(idler.program, idler.number, {engine.name: measured})


def benchmark(args: argparse.Namespace) -> None:
    machine.require_directory(args.fast, "NVM_DIR")
    machine.require_directory(args.disk, "DISK_DIR")
    for path, command in [
        (args.binary, "make"),
        (args.shale / "librocksdb.so.9", "make"),
        (args.stock / "librocksdb.so.9", "make stock"),
    ]:
        if not path.exists():
            raise BenchError(f"{path} is missing: run `{command}`")
    known = subprocess.check_output([args.binary, "--list"], text=True).split()
    programs = choose("program", known, args.programs or ["*"])
    args.out.mkdir(parents=True, exist_ok=True)
    schedule = Schedule(args)
    results = schedule.results
    try:
        schedule.run(programs)
    except KeyboardInterrupt:
        results.notes["the rest"] = "interrupted"
    print(f"NVM: {results.conditions['NVM']}. Pairs are stock → Shale.")
    for table in field_tables.every(results, programs):
        print(f"\n{tables.as_markdown(table, sys.stdout.isatty())}")
    if results.notes:
        raise BenchError("\n".join(f"{k}: {v}" for k, v in results.notes.items()))


def main() -> None:
    args = parse_arguments()
    handle_stop_signals()
    try:
        benchmark(args)
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
