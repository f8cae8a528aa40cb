"""The bytes and counts of a load, which repeat from run to run where times do not."""

from contextlib import suppress

from db_log import Log
from engine import Engine
from errors import Unavailable
from footprint import Peaks, allocated_bytes, device_bytes, written_bytes
from results import Figures
from shape import GIB, MIB, Shape
from sites import Site

SSD = "written to SSD, GiB"


class DiskMeter:
    """A program's own count has all of a WAL on the disk, though most of that is
    deleted before the kernel writes it. There the device's count is taken."""

    def __init__(self, engine: Engine, site: Site) -> None:
        self.site = site
        self.start: int | None = None
        with suppress(Unavailable):
            self.start = device_bytes(site.root) if engine.one_disk else None

    def written(self, by_program: int) -> int:
        if self.start is not None:
            return device_bytes(self.site.root) - self.start
        servers = filter(None, [self.site.server, self.site.mirror])
        return by_program + sum(written_bytes(s.process.pid) for s in servers)


def of_space(site: Site, shape: Shape, written: int, peaks: Peaks) -> Figures:
    """Once the site has settled."""
    kept, left = allocated_bytes(site.root), allocated_bytes(site.fast)
    return {
        SSD: written / GIB,
        "SSD bytes for each byte put": written / shape.data_bytes,
        "kept on SSD, GiB": kept / GIB,
        "peak on SSD, GiB": max(peaks.ssd, kept) / GIB,
        "left on NVM, MiB": left / MIB,
        "peak on NVM, MiB": max(peaks.nvm, left) / MIB,
        "peak heap, MiB": peaks.heap / MIB,
        "peak mappings": peaks.mappings,
    }


def of_jobs(logs: list[Log]) -> Figures:
    jobs = [job for log in logs for job in log.events("compaction_started")]
    largest = max((job["input_data_size"] for job in jobs), default=0)
    return {
        "flushes": sum(len(log.events("flush_started")) for log in logs),
        "compactions": len(jobs),
        "largest compaction, MiB": largest / MIB,
        "trivial moves": sum(len(log.events("trivial_move")) for log in logs),
    }
