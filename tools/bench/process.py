"""Runs a program on an engine, and watches it."""

import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from engine import Engine, title
from errors import BenchError
from footprint import SAMPLE_SECONDS, Peaks
from sites import Site


@dataclass
class Run:
    output: str = ""
    started: float = 0  # Unix time.
    disk_bytes: int = 0
    cpu_seconds: float = 0
    peaks: Peaks = field(default_factory=Peaks)

    def numbers(self, pattern: str) -> list[float]:
        """Every match in the output. There must be one."""
        found = re.findall(pattern, self.output, re.MULTILINE)
        if not found:
            raise BenchError(f"no `{pattern}` in this output:\n{self.output[-2000:]}")
        return [float(number) for number in found]

    def micros_per_op(self, benchmark: str) -> list[float]:
        """Of db_bench."""
        return self.numbers(rf"^{benchmark}\s*:\s*([\d.]+) micros/op")

    def figures(self) -> dict[str, float]:
        """Of the driver, or of the YCSB binding."""
        found = re.findall(r"^figure (\S+) (\S+)$", self.output, re.MULTILINE)
        return {name: float(value) for name, value in found}


def show_progress(engine: Engine, ops: list[int], total: int, started: float) -> None:
    elapsed = time.time() - started
    done = sum(ops) + max(ops[-3:], default=0) >= total
    state = "settling" if done else f"{sum(ops[-1:]) / 1000:5.1f} kops/s"
    line = f"  {title(engine.name)}: {elapsed:4.0f} s, {sum(ops) / total:4.0%}, {state}"
    if sys.stderr.isatty():
        print(f"\r{line}\033[K", end="", file=sys.stderr, flush=True)
    elif elapsed > 1 and elapsed % 20 < SAMPLE_SECONDS:
        print(line, file=sys.stderr, flush=True)


def environment(engine: Engine, site: Site) -> dict[str, str]:
    return os.environ | {
        "LD_LIBRARY_PATH": str(engine.library),
        "SHALE_OPTIONS": site.settings(engine),
    }


def run(engine: Engine, site: Site, command: list[str], total_ops: int = 0) -> Run:
    """With `total_ops`, shows progress from the site's report and samples peaks."""
    env = environment(engine, site)
    site.report.unlink(missing_ok=True)
    result = Run(started=time.time())
    with tempfile.TemporaryFile("w+", errors="replace") as out:
        child = subprocess.Popen(
            [*engine.launcher, *command], env=env, cwd=site.root, stdout=out, stderr=out
        )
        try:
            while True:
                pid, status, usage = os.wait4(child.pid, os.WNOHANG if total_ops else 0)
                if pid:
                    child.returncode = os.waitstatus_to_exitcode(status)
                    break
                result.peaks.sample(child.pid, site)
                show_progress(engine, site.per_second(), total_ops, result.started)
                time.sleep(SAMPLE_SECONDS)
        finally:
            if child.returncode is None:
                child.kill()
                child.wait()
            if total_ops and sys.stderr.isatty():
                print("\r\033[K", end="", file=sys.stderr, flush=True)
        out.seek(0)
        result.output = out.read().replace("\r", "\n")
    if child.returncode != 0:
        raise BenchError(
            f"{Path(command[0]).name} exited with {child.returncode} on {engine.name}:"
            f"\n{result.output.strip()[-2000:]}"
        )
    if engine.settings and not (site.db / "SHALE").exists():
        raise BenchError(f"{engine.name} ran without Shale's settings")
    result.disk_bytes = usage.ru_oublock * 512
    result.cpu_seconds = usage.ru_utime + usage.ru_stime
    return result
