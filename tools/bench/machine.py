"""What the machine is, and whether its directories will do."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from errors import BenchError
from shape import GIB


def describe_mount(path: Path) -> str:
    """Returns "DAX", or else the type of the file system."""
    command = ["findmnt", "-n", "-o", "FSTYPE,OPTIONS", "--target", str(path)]
    kind, options = subprocess.check_output(command, text=True).split()[-2:]
    return "DAX" if re.search(r"\bdax(=always)?(,|$)", options) else kind


def require_directory(path: Path, variable: str) -> None:
    if not path.is_dir() or not os.access(path, os.W_OK):
        raise BenchError(f"{path} is not a writable directory; set {variable} to one")


def require_space(path: Path, size: float, user: str, variable: str) -> None:
    free = shutil.disk_usage(path).free
    if free < size:
        raise BenchError(
            f"{path} has {free / GIB:.1f} GiB free, and {user} needs {size / GIB:.1f}; "
            f"set {variable}, name other WORKLOADS, or make the workload smaller"
        )


def describe_nvm(fast: Path) -> str:
    kind = describe_mount(fast)
    if kind == "DAX":
        return "persistent memory, through DAX"
    if kind == "tmpfs":
        return "tmpfs stands in for it, which is DRAM and faster than Optane"
    return f"{kind} stands in for it, and what it writes counts as SSD bytes"


def describe(disk: Path, fast: Path) -> dict[str, str]:
    cpus = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpus)
    virtual = ", in a virtual machine" if " hypervisor" in cpus else ""
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "CPU": f"{cores} cores of {model[1] if model else platform.machine()}{virtual}",
        "memory": f"{memory / GIB:.0f} GiB",
        "kernel": f"{platform.system()} {platform.release()}",
        "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES") or "unset",
        "SSD": describe_mount(disk),
        "NVM": describe_nvm(fast),
    }
