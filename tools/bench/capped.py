"""A load with the disk held to the speed of the MatrixKV paper's SSD."""

from dataclasses import replace

import cgroups
import counts
import load
from errors import BenchError
from footprint import block_device
from job import Job
from results import Round
from shape import GIB, KEY_SIZE

WRITE_RATE = 354_000_000
READ_RATE = 445_000_000


def limits(disk: str) -> cgroups.Limits:
    throttle = {
        "blkio.throttle.write_bps_device": f"{disk} {WRITE_RATE}",
        "blkio.throttle.read_bps_device": f"{disk} {READ_RATE}",
    }
    return cgroups.Limits(
        "blkio",
        throttle,
        "io",
        {"io.max": f"{disk} wbps={WRITE_RATE} rbps={READ_RATE}"},
    )


def compare(job: Job) -> Round:
    # A partition takes no limit.
    device = block_device(job.setup.disk)
    disk = device.parent if (device / "partition").exists() else device
    with cgroups.launcher(limits((disk / "dev").read_text().strip())) as launcher:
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
