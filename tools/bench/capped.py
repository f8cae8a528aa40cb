"""A load with the disk held to the speed of the MatrixKV paper's SSD."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import counts
import load
from errors import BenchError, Unavailable
from job import Job
from results import Round
from shape import GIB, KEY_SIZE

WRITE_RATE = 354_000_000
READ_RATE = 445_000_000


def whole_disk(path: Path) -> str:
    """MAJOR:MINOR of the disk under `path`. A partition takes no limit."""
    number = path.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    if not device.exists():
        raise Unavailable(f"the disk cannot be capped: {path} is on no block device")
    disk = device.parent if (device / "partition").exists() else device
    return (disk / "dev").read_text().strip()


def controller(mounts: str, own_groups: str, disk: str) -> tuple[Path, dict[str, str]]:
    """Returns where to make a cgroup, and what to write to which of its files."""
    for line in mounts.splitlines():
        _, place, kind, options = line.split()[:4]
        if kind == "cgroup" and "blkio" in options.split(","):
            groups = (entry.split(":", 2) for entry in own_groups.splitlines())
            own = next(path for _, names, path in groups if "blkio" in names.split(","))
            # In a container the mount's root is already the process's own group.
            below = Path(place + own)
            return below if below.is_dir() else Path(place), {
                "blkio.throttle.write_bps_device": f"{disk} {WRITE_RATE}",
                "blkio.throttle.read_bps_device": f"{disk} {READ_RATE}",
            }
        enabled = Path(place) / "cgroup.subtree_control"
        if kind == "cgroup2" and "io" in enabled.read_text().split():
            return Path(place), {"io.max": f"{disk} wbps={WRITE_RATE} rbps={READ_RATE}"}
    raise Unavailable(
        "the disk cannot be capped: no blkio cgroup is mounted, "
        "and the root's cgroup.subtree_control lacks io"
    )


@contextmanager
def capped_launcher(path: Path) -> Iterator[tuple[str, ...]]:
    """Yields a command that runs a program in a new cgroup with the limits."""
    if os.geteuid() != 0:
        raise Unavailable("capping the disk needs root")
    parent, limits = controller(
        Path("/proc/self/mounts").read_text(),
        Path("/proc/self/cgroup").read_text(),
        whole_disk(path),
    )
    group = parent / f"shale-bench-{os.getpid()}"
    try:
        try:
            group.mkdir()
            for name, limit in limits.items():
                (group / name).write_text(limit)
        except OSError as error:
            raise Unavailable(f"the disk cannot be capped: {error}") from None
        yield ("sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs"))
    finally:
        if group.exists():
            group.rmdir()


def compare(job: Job) -> Round:
    with capped_launcher(job.setup.disk) as launcher:
        engines = [replace(engine, launcher=launcher) for engine in job.engines]
        results = load.compare(replace(job, engines=engines))
    for name, measured in results.items():
        written = measured.figures[counts.SSD] * GIB
        # The kernel lets a short burst through.
        if written > 1.05 * WRITE_RATE * (measured.figures[load.SETTLED] + 1):
            raise BenchError(f"the cap did not hold {name}'s writes")
        rate = 1000 * measured.figures[load.THROUGHPUT]
        share = rate * (KEY_SIZE + job.shape.value_size) / WRITE_RATE
        measured.figures["bytes put a second / the cap"] = share
    return results
