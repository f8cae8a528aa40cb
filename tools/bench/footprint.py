"""What a running program holds: space on each tier, memory and mappings."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from errors import Unavailable
from sites import Site

SAMPLE_SECONDS = 0.25
# Of one core. Thousands of files take long to list, and the engine would pay.
SAMPLING_SHARE = 0.02


def allocated_bytes(directory: Path) -> int:
    """Without info LOGs. Counts a file once, although a recycled cell is renamed."""
    sizes = {}
    for folder, _, names in os.walk(directory):
        for name in names:
            if not name.startswith("LOG"):
                with suppress(FileNotFoundError):
                    info = os.lstat(f"{folder}/{name}")
                    sizes[info.st_ino] = info.st_blocks * 512
    return sum(sizes.values())


def written_bytes(pid: int) -> int:
    text = Path(f"/proc/{pid}/io").read_text()
    return int(re.findall(r"^write_bytes: (\d+)", text, re.MULTILINE)[0])


def block_device(path: Path) -> Path:
    """Its folder in /sys."""
    number = path.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    if not device.exists():
        raise Unavailable(f"{path} is on no block device")
    return device


def device_bytes(path: Path) -> int:
    """All that anyone has written to the device under `path`, after a sync."""
    os.sync()
    return int((block_device(path) / "stat").read_text().split()[6]) * 512


def evict(directory: Path) -> None:
    """Takes its files out of the page cache."""
    os.sync()
    for file in filter(Path.is_file, directory.iterdir()):
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass
class Peaks:
    ssd: int = 0
    nvm: int = 0
    heap: int = 0
    mappings: int = 0
    next_sample: float = 0

    def sample(self, pid: int, site: Site) -> None:
        if time.monotonic() < self.next_sample:
            return
        before = time.process_time()
        self.ssd = max(self.ssd, allocated_bytes(site.root))
        self.nvm = max(self.nvm, allocated_bytes(site.fast))
        with suppress(ProcessLookupError):
            status = Path(f"/proc/{pid}/status").read_text()
            if found := re.search(r"RssAnon:\s*(\d+)", status):
                self.heap = max(self.heap, int(found[1]) * 1024)
            maps = Path(f"/proc/{pid}/maps").read_bytes()
            self.mappings = max(self.mappings, maps.count(b"\n"))
        cost = time.process_time() - before
        self.next_sample = time.monotonic() + cost / SAMPLING_SHARE
