"""Runs one db_bench binary on stock RocksDB or on Shale, and watches it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

GIB = 1 << 30
SAMPLE_SECONDS = 0.25


class BenchError(Exception):
    """An error whose message is complete without a traceback."""


@dataclass(frozen=True)
class Engine:
    name: str
    db_bench: Path
    library: Path  # The folder with librocksdb.so.9.
    settings: str = ""  # Empty for stock behaviour.
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Site:
    """Empty directories for one DB."""

    db: Path
    fast: Path


@dataclass
class Run:
    output: str = ""
    started: float = 0  # Unix time.
    disk_bytes: int = 0
    peak_heap: int = 0
    peak_cells: int = 0
    counters: dict[str, int] = field(default_factory=dict)

    def micros_per_op(self, benchmark: str) -> list[float]:
        pattern = rf"^{benchmark}\s*:\s*([\d.]+) micros/op"
        return [float(x) for x in re.findall(pattern, self.output, re.MULTILINE)]


def describe_mount(path: Path) -> str:
    """Returns "DAX", or else the type of the file system."""
    command = ["findmnt", "-n", "-o", "FSTYPE,OPTIONS", "--target", str(path)]
    kind, options = subprocess.check_output(command, text=True).split()[-2:]
    return "DAX" if re.search(r"\bdax(=always)?(,|$)", options) else kind


def require_space(path: Path, size: float, advice: str) -> None:
    if not path.is_dir():
        raise BenchError(f"{path} is not a directory; {advice}")
    free = shutil.disk_usage(path).free
    if free < size:
        raise BenchError(
            f"{path} has {free / GIB:.1f} GiB free and needs {size / GIB:.1f}; {advice}"
        )


@contextmanager
def new_site(disk: Path, fast: Path) -> Iterator[Site]:
    with (
        tempfile.TemporaryDirectory(prefix="shale-bench-", dir=disk) as db,
        tempfile.TemporaryDirectory(prefix="shale-bench-", dir=fast) as nvm,
    ):
        yield Site(Path(db) / "db", Path(nvm))


def heap_bytes(pid: int) -> int:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def cell_bytes(fast: Path) -> int:
    """Counts each file once, although a recycled cell changes its name."""
    sizes: dict[int, int] = {}
    for cell in fast.glob("shale-*/*.sst"):
        with suppress(FileNotFoundError):
            info = cell.stat()
            sizes[info.st_ino] = info.st_blocks * 512
    return sum(sizes.values())


def per_second(report: Path) -> list[int]:
    """The operations in each whole second, from db_bench's report file."""
    lines = report.read_text().split("\n")[1:-1] if report.exists() else []
    return [int(line.split(",")[1]) for line in lines]


def run(engine: Engine, site: Site, flags: list[str], total_ops: int = 0) -> Run:
    """With `total_ops`, shows progress and samples memory use."""
    env = os.environ | {"LD_LIBRARY_PATH": str(engine.library)}
    env["SHALE_OPTIONS"] = engine.settings.format(fast=site.fast)
    report = site.db.parent / "report.csv"
    command = [str(engine.db_bench), f"--db={site.db}", *flags, *engine.flags]
    if "nvm_dir" not in engine.settings and "--wal_dir" not in str(engine.flags):
        command.append(f"--wal_dir={site.fast / 'wal'}")
    if total_ops:
        command += ["--report_interval_seconds=1", f"--report_file={report}"]

    result = Run(started=time.time())
    with tempfile.TemporaryFile("w+") as out:
        child = subprocess.Popen(command, env=env, stdout=out, stderr=out)
        try:
            while True:
                pid, status, usage = os.wait4(child.pid, os.WNOHANG if total_ops else 0)
                if pid:
                    child.returncode = os.waitstatus_to_exitcode(status)
                    break
                result.peak_heap = max(result.peak_heap, heap_bytes(child.pid))
                result.peak_cells = max(result.peak_cells, cell_bytes(site.fast))
                show_progress(engine, per_second(report), total_ops, result.started)
                time.sleep(SAMPLE_SECONDS)
        finally:
            if child.returncode is None:
                child.kill()
                child.wait()
        out.seek(0)
        result.output = out.read().replace("\r", "\n")
    if total_ops and sys.stderr.isatty():
        print(file=sys.stderr)
    if child.returncode != 0:
        raise BenchError(f"db_bench failed on {engine.name}:\n{result.output[-2000:]}")
    result.disk_bytes = usage.ru_oublock * 512
    closing = re.findall("Shale stats at close:(.*)", (site.db / "LOG").read_text())
    for name, number in re.findall(r"(\w+)=(\d+)", "".join(closing)):
        result.counters[name] = int(number)
    return result


def show_progress(engine: Engine, ops: list[int], total: int, started: float) -> None:
    elapsed = time.time() - started
    done = sum(ops) + max(ops[-3:], default=0) >= total
    state = "settling" if done else f"{sum(ops[-1:]) / 1000:5.1f} kops/s"
    line = f"{engine.name:>8}: {elapsed:4.0f} s, {sum(ops) / total:4.0%}, {state:14}"
    if sys.stderr.isatty():
        print(f"\r{line}", end="", file=sys.stderr, flush=True)
    elif elapsed % 10 < SAMPLE_SECONDS:
        print(line, file=sys.stderr, flush=True)
