#!/usr/bin/env python3
"""Runs one keyed job on Shale and on Flink's own RocksDB, and compares the results.

flink/src/org/shale/flink/Scenario.java explains the steps. Run as a program, this
takes the prefix of an install, and does only one short job on the tiers.
"""

import atexit
import functools
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from linkage import expect_linkage
from trial import CheckError, Trial, expect, logged_stats, start_trial

# isort: split
import flink_project

PATIENCE_SECONDS = 1200
STATES = ("value", "map", "fixed", "variable")
SNAPSHOTS = ("canonical", "native", "checkpoint")


def option(text: str) -> str:
    return f"set:state.backend.rocksdb.{text}"


INGEST = option("use-ingest-db-restore-mode=true")
# Five epochs, a lost task manager, and at last the death of the whole process.
FIRST_LIFE = (
    "start:4 feed feed compact feed half kill feed feed save:canonical save:native "
    "half hang"
).split()
# Two more, each after a rescale of its own kind.
SECOND_LIFE = [
    INGEST,
    *"start:3 feed stop".split(),
    option("use-ingest-db-restore-mode=false"),
    option("rescaling.use-delete-files-in-range=true"),
    option("incremental-restore-async-compact-after-rescale=true"),
    *"start:2 feed audit stop".split(),
]
QUICK = f"start:4 feed half kill feed stop {INGEST} start:2 feed audit stop".split()

Results = dict[str, list[str]]


@dataclass
class Engine:
    jar: Path | None  # None for Flink's own.
    work: Path
    environment: dict[str, str] | None = None

    def run(self, steps: list[str]) -> Results:
        """Kills the JVM if it says that it hangs."""
        command = flink_project.command(
            "Scenario", self.jar, self.work, ["-Xmx1g", *flink_project.QUICK_JVM]
        )
        errors = self.work / "stderr"
        results: Results = defaultdict(list)
        with (
            errors.open("w") as stderr,
            subprocess.Popen(
                [*command, *steps],
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
            ) as jvm,
        ):
            assert jvm.stdout is not None
            limit = threading.Timer(PATIENCE_SECONDS, jvm.kill)
            limit.start()
            try:
                for line in jvm.stdout:
                    name, _, value = line.strip().partition("=")
                    results[name].append(value)
                    if name == "hanging":
                        jvm.kill()
                jvm.wait()
            finally:
                limit.cancel()
                jvm.kill()
        if jvm.returncode != 0 and "hanging" not in results:
            lines = errors.read_text(errors="replace").splitlines()
            tail = "\n".join([x for x in lines if not x.startswith("\t")][-30:])
            raise CheckError(f"the job exited with {jvm.returncode}:\n{tail}")
        return results

    def first_life(self) -> Results:
        results = self.run(FIRST_LIFE)
        expect(int(results["restored"][0]) > 0, "the kill led to no restore")
        return results

    def second_life(self, first: Results, more: list[str]) -> list[str]:
        # As whoever cleans up after a dead task manager would.
        shutil.rmtree(self.work / "local")
        return self.run([f"from:{first['checkpoint'][0]}", *SECOND_LIFE, *more])[
            "audit"
        ]

    def logs(self) -> str:
        logs = (self.work / "logs").iterdir()
        return "".join(log.read_text(errors="replace") for log in logs)


def restores(first: Results) -> list[str]:
    """The last two epochs from each kind of snapshot, and with other options."""
    options = (
        "compaction.style=UNIVERSAL",
        "compaction.style=LEVEL",
        "predefined-options=SPINNING_DISK_OPTIMIZED_HIGH_MEM",
    )
    return [
        step
        for kind, other in zip(SNAPSHOTS, options, strict=True)
        for step in (
            option(other),
            f"from:{first[kind][0]}",
            *"start:2 feed feed audit stop".split(),
        )
    ]


@functools.cache
def reference() -> tuple[Results, str]:
    """The snapshots of Flink's own RocksDB, and its audit."""
    own = Engine(None, Path(tempfile.mkdtemp(prefix="shale-", dir="/var/tmp")))
    atexit.register(shutil.rmtree, own.work)
    first = own.first_life()
    return first, own.second_life(first, [])[0]


def count_filtered(audit: str) -> int:
    """Nothing but the filter runs between the counts `before` and `stored`."""
    counts = {name: int(n) for name, n in re.findall(r"([\w.]+)=(-?\d+)", audit)}
    for state in STATES:
        before, stored, alive = (
            counts[f"{name}.{state}"] for name in ("before", "stored", "alive")
        )
        expect(before > stored == alive > 0, f"{state} was not filtered: {audit}")
    return sum(counts[f"before.{s}"] - counts[f"stored.{s}"] for s in STATES)


def on_shale(trial: Trial) -> Engine:
    settings = trial.settings + (";disposable=true" if trial.server else "")
    environment = trial.environment(SHALE_OPTIONS=settings)
    return Engine(trial.jar, trial.work / "shale", environment)


def leftovers(trial: Trial) -> list[str]:
    if trial.server is None or trial.nvm_dir is None:
        return []
    gc = [trial.prefix / "bin/shale", "gc", "--json", trial.server.uri]
    listing = subprocess.check_output(gc, text=True)
    names = [path.name for path in trial.nvm_dir.iterdir()]
    return names + re.findall(r'"id": *"(\w+)"', listing)


def check_paths(trial: Trial, shale: Engine) -> str:
    """That the job ran as the mode says, and has cleaned up."""
    expect("Export succeeded" in shale.logs(), "no rescale exported a family")
    stats = logged_stats(shale.work / "logs")
    expect(bool(stats) == (trial.mode != "off"), f"the wrong DBs had settings: {stats}")
    wanted = ["cells", "indexed_memtables"] if stats else []
    if trial.server:
        wanted += ["nvm_bytes", "remote_files", "twin_copies"]
    for name in wanted:
        expect(stats[name] > 0, f"{name} is 0 in {stats}")
    left = leftovers(trial)
    expect(not left, f"the tiers still hold {left}")
    return "".join(f", {name}={stats[name]}" for name in wanted)


def check(trial: Trial) -> str:
    theirs, expected = reference()
    shale = on_shale(trial)
    references = expect_linkage(
        [flink_project.library("flink-statebackend-rocksdb")],
        flink_project.library("frocksdbjni"),
        trial.jar,
    )

    ours = shale.first_life()
    expect(not trial.server or leftovers(trial), "the killed DBs were not in the tiers")
    audits = shale.second_life(ours, restores(theirs))
    counters = check_paths(trial, shale)
    audits += Engine(None, trial.work / "back").run(restores(ours))["audit"]

    runs = ["the job", *(f"{k} {way}" for way in ("in", "back") for k in SNAPSHOTS)]
    for run, audit in zip(runs, audits, strict=True):
        expect(audit == expected, f"{run}: {audit}, but Flink's own gave {expected}")
    return (
        f"Flink {flink_project.version()}: {references} names link; the same "
        f"results through 2 kills, 2 rescales and 3 kinds of snapshot each way; "
        f"filtered={count_filtered(expected)}{counters}"
    )


def check_quickly(trial: Trial) -> str:
    shale = on_shale(trial)
    filtered = count_filtered(shale.run(QUICK)["audit"][0])
    return f"Flink ran: filtered={filtered}{check_paths(trial, shale)}"


if __name__ == "__main__":
    with start_trial(Path(sys.argv[1]).resolve(), "tiers") as quick_trial:
        print(check_quickly(quick_trial))
