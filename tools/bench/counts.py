"""The bytes and counts of a load, which repeat from run to run where times do not."""

from db_log import Log
from footprint import Peaks, allocated_bytes, written_bytes
from results import Figures
from shape import GIB, MIB, Shape
from sites import Site

SSD = "written to SSD, GiB"


def of_space(site: Site, shape: Shape, written: int, peaks: Peaks) -> Figures:
    """Once the site has settled. `written` is what the program sent to the disk."""
    if site.server:
        written += written_bytes(site.server.process.pid)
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
