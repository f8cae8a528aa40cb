"""What a step's figures depend on. A saved step serves for as long as this is equal."""

import hashlib
from dataclasses import replace
from pathlib import Path

from engine import BIN, JAR, ROOT, SHALE_LIBRARY, STOCK_LIBRARY
from errors import BenchError
from job import Job
from plan import Step

HERE = Path(__file__).parent
# Files that change no figure, or only through the shape and the engines of a job.
NEUTRAL = {
    *("bench", "bench_test", "engine", "field", "fingerprint", "plan", "preflight"),
    *("runner", "shape", "workloads"),
}


def library(folder: Path) -> Path:
    path = folder / "librocksdb.so.9"
    if not path.exists():
        command = "make stock" if folder == STOCK_LIBRARY else "make"
        raise BenchError(f"{path} is missing: run `{command}`")
    return path


def files(step: Step, job: Job) -> list[Path]:
    """A program counts by its source, as its binary changes with Shale's headers."""
    found = sorted(f for f in HERE.glob("*.py") if f.stem not in NEUTRAL)
    found += [HERE / "driver.cc", *(library(e.library) for e in job.engines)]
    if job.setup.timed:
        found.append(library(SHALE_LIBRARY))
    if any(engine.remote for engine in job.engines):
        found.append(BIN / "shale-server")
    if step.workload.name.endswith("service"):
        found += sorted(ROOT.glob("tools/field/*.*"))
    if step.workload.name.endswith("ycsb") and JAR.exists():
        found += [JAR, *sorted(HERE.glob("ycsb_binding/*.*"))]
    return found


def of(step: Step, job: Job, machine: dict[str, str]) -> str:
    """Times compare only within a run, so a change to Shale renews stock's too.

    Stock's counts do not depend on Shale's library or settings.
    """
    setup = job.setup if job.setup.timed else replace(job.setup, settings="")
    engines = [replace(engine, library=Path()) for engine in job.engines]
    described = repr((machine, setup, job.shape, job.shape.options(), engines))
    digest = hashlib.sha256(described.encode())
    for file in files(step, job):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
