"""The puts of `load`, arriving at a fixed share of stock's mean rate on it."""

import os
import statistics

from engine import Engine
from errors import BenchError
from job import Job
from load import THROUGHPUT
from programs import driver
from results import Measurement, Round
from sites import Site

SHARE = 0.8
# The driver's figures, by their names here.
MILLIS = {
    "p50, ms": "latency_50",
    "p99, ms": "latency_99",
    "p99.9, ms": "latency_99.9",
    "slowest, ms": "latency_100",
    "inside Put: slowest, ms": "service_100",
    "driver's wake-up: latest, ms": "lateness_100",
}


def compare(job: Job) -> Round:
    stock = job.earlier.values("load", "stock", THROUGHPUT)
    if not stock:
        raise BenchError("its rate comes from stock's on load, which is missing")
    rate = round(SHARE * 1000 * statistics.median(stock))

    def measure(engine: Engine, site: Site) -> Measurement:
        os.sync()
        found = driver(engine, site, job.shape, "arrive", rate=rate).figures()
        return Measurement(
            {
                "arrival rate, kops/s": rate / 1000,
                "served, kops/s": job.shape.puts / found["seconds"] / 1000,
                **{
                    k: found[name] / 1000 for k, name in MILLIS.items() if name in found
                },
            }
        )

    return job.each(measure)
