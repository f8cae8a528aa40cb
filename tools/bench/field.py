#!/usr/bin/env python3
"""Runs ordinary programs on Shale and on stock. docs/benchmarks.md gives the method."""

import argparse
import fnmatch
import json
import math
import select
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import machine
from bench import handle_stop_signals, names
from engine import BIN, BUILD, SHALE_LIBRARY, STOCK_LIBRARY, Engine
from errors import BenchError
from process import environment
from report import field_tables, tables
from results import Measurement, Results
from shape import MIB
from sites import new_site

L0_SIZE = 256 * MIB
SMALLEST_L0_SIZE = 4 * MIB
# Of the device.
DEFAULT_NVM_DIR_LIMIT = 0.9
# How long after its idle time a program has surely measured its space.
MARGIN_SECONDS = 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--programs", type=names, default=[], help="names or patterns, with commas")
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


def choose(known: list[str], patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if not fnmatch.filter(known, pattern):
            raise BenchError(f"no program is named {pattern}: try {', '.join(known)}")
    return [n for n in known if any(fnmatch.fnmatch(n, p) for p in patterns or ["*"])]


def engines(args: argparse.Namespace, program: str) -> list[Engine]:
    settings = "nvm_dir={fast}"
    if machine.describe_mount(args.fast) == "tmpfs":
        settings += ";nvm_allow_volatile=true"
    if program != "service":
        settings += f";l0_size={max(SMALLEST_L0_SIZE, int(L0_SIZE * args.scale))}"
    return [Engine("stock", args.stock), Engine("shale", args.shale, settings)]


class Trial:
    """A process of field_bench, which works only inside `work` and `finish`."""

    def __init__(
        self, args: argparse.Namespace, program: str, engine: Engine, number: int
    ) -> None:
        self.args, self.program, self.engine = args, program, engine
        self.number = number
        self.name = f"{program} on {engine.name}, round {number + 1}"
        self.due = 0.0
        with ExitStack() as stack:
            site = stack.enter_context(new_site(engine, args.disk, args.fast))
            self.errors = stack.enter_context(tempfile.TemporaryFile("w+"))
            command = [
                *(str(args.binary), program, "--take_turns", f"--dir={site.root}"),
                *(f"--nvm_dir={site.fast}", f"--wal_on_nvm={not engine.on_nvm}"),
                *(f"--scale={args.scale}", f"--idle={args.idle}"),
                f"--options={args.options}",
            ]
            self.child = subprocess.Popen(
                command,
                env=environment(engine, site),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.errors,
                text=True,
            )
            stack.enter_context(self.child)
            stack.callback(self.child.kill)
            self.resources = stack.pop_all()

    def work(self) -> None:
        """Returns when the program has ended or failed."""
        assert self.child.stdout
        if not select.select([self.child.stdout], [], [], self.args.timeout)[0]:
            raise BenchError(f"not done after {self.args.timeout:g} s")
        if self.child.stdout.readline():
            self.due = time.monotonic() + self.args.idle + MARGIN_SECONDS

    def finish(self) -> tuple[Measurement, str]:
        """Returns the figures, and the hash of the answers."""
        try:
            output, _ = self.child.communicate(timeout=self.args.timeout)
        except subprocess.TimeoutExpired:
            raise BenchError(f"not closed after {self.args.timeout:g} s") from None
        if self.child.returncode != 0:
            self.errors.seek(0)
            message = self.errors.read().strip()[-500:]
            raise BenchError(f"exit status {self.child.returncode}: {message}")
        line = json.loads(output)
        if self.engine.settings and not line["shale"]:
            raise BenchError("it ran without Shale's settings")
        stats = {f"shale.{name}": value for name, value in line["shale"].items()}
        return Measurement(line["figures"] | stats), line["answers"]


class Schedule:
    """One trial works at a time, while those before it sit out their idle time."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.results = Results(machine.describe(args.disk, args.fast))
        self.answers: dict[str, str] = {}
        self.open: list[Trial] = []

    def run(self, programs: list[str]) -> None:
        try:
            for number in range(self.args.rounds):
                for program in programs:
                    for engine in engines(self.args, program)[:: (-1) ** number]:
                        self.start(Trial(self.args, program, engine, number))
                        for trial in [t for t in self.open if t.due < time.monotonic()]:
                            self.finish(trial)
            while self.open:
                time.sleep(max(0, self.open[0].due - time.monotonic()))
                self.finish(self.open[0])
        finally:
            for trial in self.open:
                trial.resources.close()

    def start(self, trial: Trial) -> None:
        self.open.append(trial)
        print(trial.name, file=sys.stderr, flush=True)
        try:
            trial.work()
        except BenchError as error:
            self.results.notes[trial.name] = str(error)
            self.close(trial)

    def finish(self, trial: Trial) -> None:
        try:
            measured, answers = trial.finish()
            if self.answers.setdefault(trial.program, answers) != answers:
                raise BenchError("its answers differ from those of an earlier run")
            self.results.add(trial.program, trial.number, {trial.engine.name: measured})
        except BenchError as error:
            self.results.notes[trial.name] = str(error)
        self.close(trial)

    def close(self, trial: Trial) -> None:
        trial.resources.close()
        self.open.remove(trial)
        self.results.write(self.args.out / "results.json")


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
    programs = choose(known, args.programs)
    args.out.mkdir(parents=True, exist_ok=True)
    schedule = Schedule(args)
    results = schedule.results
    try:
        schedule.run(programs)
    except KeyboardInterrupt:
        results.notes["the rest"] = "interrupted"
    limit = DEFAULT_NVM_DIR_LIMIT * shutil.disk_usage(args.fast).total
    print(f"NVM: {results.conditions['NVM']}. Pairs are stock → Shale.")
    for table in field_tables.every(results, programs, limit):
        print(f"\n{tables.as_markdown(table)}")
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
