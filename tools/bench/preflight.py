"""What must hold before a run starts, and what its results depend on."""

import hashlib
from pathlib import Path

import deep_l0
import machine
from engine import BIN, JAR, SHALE_LIBRARY, STOCK_LIBRARY, engines
from errors import BenchError
from job import Setup
from plan import Step

HERE = Path(__file__).parent
# Files that change no figure.
PRESENTATION = {
    "bench.py",
    "bench_test.py",
    "field.py",
    "plan.py",
    "preflight.py",
    "runner.py",
}


def check_directories(setup: Setup, steps: list[Step]) -> None:
    machine.require_directory(setup.fast, "NVM_DIR")
    machine.require_directory(setup.disk, "DISK_DIR")
    if any(c in f"{setup.disk}{setup.fast}" for c in ";={}"):
        raise BenchError("NVM_DIR and DISK_DIR cannot hold any of ; = { }")
    on_tmpfs = machine.describe_mount(setup.disk) == "tmpfs"
    if on_tmpfs and any(step.workload.name != "deep-l0" for step in steps):
        raise BenchError(f"{setup.disk} is tmpfs; set DISK_DIR to a folder on an SSD")


def check_space(setup: Setup, step: Step) -> None:
    shape = step.workload.shape.scaled(setup.scale)
    count = len(step.engines)
    # A settled DB is no larger than its data, but a compaction needs room.
    disk = shape.data_bytes * (count + (1 if "universal" in step.engines else 0.5))
    fast = count * (min(shape.l0_size, 2 * shape.data_bytes) + 4 * shape.memtable)
    if step.workload.name == "deep-l0":
        fast = int(1.2 * setup.rows * deep_l0.ROW_BYTES)
    machine.require_space(setup.disk, disk, step.workload.name, "DISK_DIR")
    machine.require_space(setup.fast, fast, step.workload.name, "NVM_DIR")


def digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(f.read_bytes() for f in files)).hexdigest()[:16]


def conditions(setup: Setup, steps: list[Step]) -> dict[str, str]:
    programs = {
        "Shale's library": (SHALE_LIBRARY / "librocksdb.so.9", "make"),
        "db_bench": (BIN / "db_bench", "make"),
        "the driver": (BIN / "bench_driver", "make"),
        "the server": (BIN / "shale-server", "make"),
    }
    used = [engines(s.workload.shape)[name] for s in steps for name in s.engines]
    if any(engine.library == STOCK_LIBRARY for engine in used):
        programs["the stock library"] = (
            STOCK_LIBRARY / "librocksdb.so.9",
            "make stock",
        )
    if JAR.exists() and any(step.workload.name == "ycsb" for step in steps):
        programs["the jar"] = (JAR, "make jar")
    for name, (path, command) in programs.items():
        if not path.exists():
            raise BenchError(f"{name} is missing: run `{command}`")
    sources = [f for f in HERE.glob("*.py") if f.name not in PRESENTATION]
    return {
        **machine.describe(setup.disk, setup.fast),
        "DISK_DIR": str(setup.disk),
        "NVM_DIR": str(setup.fast),
        "SCALE": f"{setup.scale:g}",
        "ROWS": str(setup.rows),
        **{name: digest(path) for name, (path, _) in programs.items()},
        "the workloads": digest(*sorted([*sources, *HERE.glob("ycsb_binding/*")])),
    }
