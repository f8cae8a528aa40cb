"""Runs one case of an upstream suite, in a process and directories of its own."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/dev"))
import closing_stats
from shale_server import serve

# A failed check of gtest's, or a failed assert().
FAILURE = re.compile(r"(\w+\.\w+):(\d+): (?:Failure$|.*Assertion `)", re.MULTILINE)

# A process that uses less than this share of a core is waiting.
IDLE_SHARE = 0.01
# One that has already failed is given only this many seconds of that.
IDLE_AFTER_FAILURE = 2.0

# Set to end the running cases.
interrupted = Event()


@dataclass(frozen=True)
class Case:
    suite: str
    name: str

    def __str__(self) -> str:
        return f"{self.suite}:{self.name}"


@dataclass
class Result:
    # Empty for a pass. Otherwise where it first failed: a line of the suite's
    # file, FILE:LINE, "hang", "timeout", "crash" or "server".
    failure: str = ""
    skipped: bool = False
    seconds: float = 0
    counters: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Setup:
    bin_dir: Path
    tiers: bool
    tmp: Path
    timeout: float
    idle: float


def program(bin_dir: Path, suite: str) -> Path:
    return bin_dir / f"upstream_{suite}"


def list_cases(bin_dir: Path, suite: str) -> list[Case]:
    command = [str(program(bin_dir, suite)), "--gtest_list_tests"]
    cases = []
    fixture = ""
    for line in subprocess.check_output(command, text=True).splitlines():
        name = line.partition("#")[0].strip()
        if not line.startswith(" "):
            fixture = name
        elif "DISABLED_" not in fixture + name:
            cases.append(Case(suite, fixture + name))
    return cases


def log_counters(root: Path) -> Counter[str]:
    """Sums what the LOGs below `root` say of rows, and of each DB at its close."""
    total: Counter[str] = Counter()
    for log in root.rglob("LOG*"):
        text = log.read_text(errors="replace") if log.is_file() else ""
        total["cells_written"] += sum(map(int, re.findall(r"Shale row: (\d+)", text)))
        total.update(closing_stats.in_text(text))
    total["nvm_cell_bytes"] = total["nvm_bytes"] - total["nvm_wal_bytes"]
    return total


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def watch(process: "subprocess.Popen[bytes]", setup: Setup, output: Path) -> str:
    """Waits for `process`. Returns why it should be ended, if it should."""
    start = busy_at = time.monotonic()
    busy_cpu = 0.0
    while not interrupted.is_set():
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=0.5)
            return ""
        now, cpu = time.monotonic(), cpu_seconds(process.pid)
        if cpu - busy_cpu > max(IDLE_SHARE * (now - busy_at), 0.03):
            busy_at, busy_cpu = now, cpu
        if now - start > setup.timeout:
            return "timeout"
        if now - busy_at > setup.idle or (
            now - busy_at > IDLE_AFTER_FAILURE
            and FAILURE.search(output.read_text(errors="replace"))
        ):
            return "hang"
    raise KeyboardInterrupt


def first_failure(case: Case, text: str) -> str:
    found = FAILURE.search(text)
    if found is None:
        return ""
    return found[2] if found[1] == f"{case.suite}.cc" else f"{found[1]}:{found[2]}"


def run_case(case: Case, setup: Setup, output: Path) -> Result:
    """Leaves what the case and its server printed in `output`."""
    start = time.monotonic()
    with ExitStack() as stack:

        def directory(parent: Path) -> Path:
            made = tempfile.TemporaryDirectory(prefix="shale-upstream-", dir=parent)
            return Path(stack.enter_context(made))

        root = directory(setup.tmp)
        for name in ("dbs", "logs"):
            (root / name).mkdir()
        sink = stack.enter_context(output.open("wb")).fileno()
        env = os.environ | {
            "TEST_TMPDIR": str(root / "dbs"),
            "SHALE_TEST_KEPT_LOGS": str(root / "logs"),
            "SHALE_OPTIONS": "",
            "ROCKSDB_NO_STACK": "1",
        }
        server = None
        if setup.tiers:
            server = stack.enter_context(serve(setup.bin_dir, root, stderr=sink))
            env["SHALE_OPTIONS"] = (
                f"l0_size=4M;nvm_dir={directory(Path('/dev/shm'))};"
                f"nvm_allow_volatile=true;remote={server.uri}"
            )
        with subprocess.Popen(
            [program(setup.bin_dir, case.suite), f"--gtest_filter={case.name}"],
            cwd=root,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        ) as process:
            try:
                ended = watch(process, setup, output)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

        text = output.read_text(errors="replace")
        result = Result(skipped="SKIPPED: " in text)
        if process.returncode != 0 or "[  PASSED  ] 1 test." not in text:
            result.failure = first_failure(case, text) or ended or "crash"
        counters = log_counters(root / "logs")
        try:
            counters += server.counters() if server else Counter()
        except OSError:
            result.failure = "server"
    result.counters = dict(counters)
    result.seconds = round(time.monotonic() - start, 2)
    return result
