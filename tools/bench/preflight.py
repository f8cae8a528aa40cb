"""What must hold before a run starts."""

import deep_l0
import machine
from errors import BenchError
from job import Setup
from plan import Step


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
    count, data = len(step.engines), shape.data_bytes
    # A settled DB is no larger than its data, but a compaction needs room.
    disk = data * (count + (1 if "universal" in step.engines else 0.5))
    matrices = sum(name.startswith("shale") for name in step.engines)
    fast = matrices * min(shape.l0_size or data, 2 * data) + count * 4 * shape.memtable
    if step.workload.name == "deep-l0":
        fast = int(1.2 * setup.rows * deep_l0.ROW_BYTES)
    machine.require_space(setup.disk, disk, step.workload.name, "DISK_DIR")
    machine.require_space(setup.fast, fast, step.workload.name, "NVM_DIR")
