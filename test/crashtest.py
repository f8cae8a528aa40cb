#!/usr/bin/env python3
"""Runs upstream's db_crashtest.py on a DB in the tiers, and checks they were used.

Other flags are passed on, and replace the ones below.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools/dev"))
from shale_server import serve

SCRIPT = Path(__file__).resolve().parents[1] / "build/upstream/stock/tools"

# Sizes at which a few seconds fill the matrix. All else, fault injection
# included, is left to upstream's dice.
FLAGS = {
    "max_key": 100000,
    "threads": 4,
    "write_buffer_size": 524288,
    "max_bytes_for_level_base": 2097152,
    "target_file_size_base": 524288,
    # An archived WAL is not recycled, and db_stress never reads one.
    "WAL_ttl_seconds": 0,
    "WAL_size_limit_MB": 0,
}
FLAGS_OF = {
    "blackbox": {"interval": 25},
    "whitebox": {
        "ops_per_thread": 20000,
        "random_kill_odd": 88887,
        "reopen": 4,
        # db_stress sleeps whenever it opens a file, so with few open files it
        # overruns as if it had hung. Blackbox runs still draw a small limit.
        "open_files": -1,
    },
}
MAX_RUNS = {
    ("blackbox", "auto"): 6,
    ("whitebox", "auto"): 3,
    ("blackbox", "nvm"): 6,
    ("whitebox", "nvm"): 3,
    ("blackbox", "remote"): 2,
    ("whitebox", "remote"): 6,
}
# These read all of the DB. At upstream's odds a small machine does little else.
RARE = [
    "backup_one_in",
    "checkpoint_one_in",
    "compact_range_one_in",
    "verify_checksum_one_in",
    "verify_db_one_in",
    "verify_file_checksums_one_in",
]
# A job with inputs in two levels under L0.
RUN_MERGE = r"Compacting (?:\d+@0 \+ )?\d+@[1-9] \+ "


class LogWatch:
    """Follows a DB's LOG files, which are renamed and deleted as it goes on."""

    def __init__(self, parent):
        self.parent = parent
        self.logs = {}
        self.counters = Counter()

    def poll(self):
        with suppress(FileNotFoundError):
            for path in self.parent.glob("rocksdb_crashtest_*box/LOG*"):
                if path.stat().st_ino not in self.logs:
                    log = path.open(errors="replace")
                    self.logs[os.fstat(log.fileno()).st_ino] = log
        for inode, log in list(self.logs.items()):
            deleted = os.fstat(log.fileno()).st_nlink == 0
            self.note(log.read())
            if deleted:
                self.logs.pop(inode).close()

    def note(self, text):
        self.counters["opens"] += text.count("Shale settings, from")
        self.counters["run_merges"] += len(re.findall(RUN_MERGE, text))
        self.counters["rows_written"] += text.count("Shale row:")
        for line in re.findall("Shale (?:stats at close|tiers):(.*)", text):
            for name, number in re.findall(r"(\w+)=(\d+)", line):
                self.counters[name] = max(self.counters[name], int(number))


def run(command, env, watch, output):
    with subprocess.Popen(
        command, env=env, stdout=output, stderr=output, start_new_session=True
    ) as script:
        try:
            while script.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    script.wait(0.5)
                watch.poll()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)
    return script.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--db_stress", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--keep", type=Path, help="where a failed run's files go")
    parser.add_argument("kind", choices=list(FLAGS_OF))
    parser.add_argument("place", choices=["auto", "nvm", "remote"])
    args, extra = parser.parse_known_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as disk,
        tempfile.TemporaryDirectory(dir="/dev/shm") as nvm,
        ExitStack() as stack,
    ):
        settings = f"l0_size=4M;nvm_dir={nvm};nvm_allow_volatile=true"
        wanted = ["recycled_cells", "mapped_wals", "recycled_wals"]
        if args.place == "auto":
            settings, wanted = "auto", []
        settings += f";max_runs={MAX_RUNS[args.kind, args.place]}"
        wanted += ["rows_written", "run_merges"]
        if args.place == "remote":
            server = stack.enter_context(serve(args.db_stress.parent, Path(disk)))
            settings += f";remote={server.uri}"
            wanted += ["remote_files", "remote_one_sided_reads"]
        flags = FLAGS | dict.fromkeys(RARE, 50000) | FLAGS_OF[args.kind]
        flags["duration"] = int(args.minutes * 60)
        flags["stress_cmd"] = args.db_stress.resolve()
        command = [sys.executable, "-u", SCRIPT / "db_crashtest.py", args.kind]
        command += [*(f"--{k}={v}" for k, v in flags.items()), *extra]
        env = os.environ | {"SHALE_OPTIONS": settings, "TEST_TMPDIR": disk}
        env["SHALE_TEST_MIN_CELL_BYTES"] = "24576"
        env["SHALE_TEST_JOB_BYTES"] = "600000"
        watch = LogWatch(Path(disk))
        log = Path(disk) / "output"
        status = "an interrupt"
        with log.open("w") as output, suppress(KeyboardInterrupt):
            status = run(command, env, watch, output)
        text = log.read_text(errors="replace")
        # The script counts a db_stress that never ends as a pass.
        if "Killing the run for running too long" in text:
            status = "a hang"
        if status != 0:
            print(text[text.rfind("Running db_stress") :])
            if args.keep:
                args.keep.mkdir(parents=True, exist_ok=True)
                subprocess.run(["cp", "-a", disk, nvm, args.keep], check=False)

    kills = len(re.findall(r"^KILLED|exitcode=-\d+$", text, re.MULTILINE))
    seen = {name: watch.counters[name] for name in ["opens", *wanted]}
    print(f"{args.kind} on {args.place}: {kills} kills; {seen}")
    missing = [name for name in wanted if seen[name] == 0]
    if status != 0 or missing:
        sys.exit(f"db_crashtest.py exited with {status}; counters at zero: {missing}")


if __name__ == "__main__":
    main()
