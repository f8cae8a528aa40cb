"""The puts of `load`, arriving at a fixed share of stock's mean rate on it."""

import os
import statistics

from db_log import Log
from errors import BenchError
from job import Job
from load import THROUGHPUT
from programs import driver
from results import Measurement, Round

SHARE = 0.8
RATE = "arrival rate, kops/s"
P99 = "p99, µs"
SLOWEST = "slowest, ms"


def compare(job: Job) -> Round:
    stock = job.earlier.values("load", "stock", THROUGHPUT)
    if not stock:
        raise BenchError("its rate comes from stock's on load, which is missing")
    rate = round(SHARE * 1000 * statistics.median(stock))
    results = {}
    for engine in job.engines:
        with job.site(engine) as site:
            os.sync()
            found = driver(engine, site, job.shape, "arrive", rate=rate).figures()
            crc = Log.of(site.db).crc()
        figures = {
            RATE: rate / 1000,
            "served, kops/s": job.shape.puts / found["seconds"] / 1000,
            "p50, µs": found["latency_50"],
            P99: found["latency_99"],
            "p99.9, µs": found["latency_99.9"],
            SLOWEST: found["latency_100"] / 1000,
            "inside Put: p99, µs": found["service_99"],
            "inside Put: slowest, ms": found["service_100"] / 1000,
        }
        if "lateness_99" in found:
            figures["driver's wake-up: p99, µs"] = found["lateness_99"]
            figures["driver's wake-up: latest, ms"] = found["lateness_100"] / 1000
        curve = {
            float(name.removeprefix("latency_")): micros
            for name, micros in found.items()
            if name.startswith("latency_")
        }
        series = {"percent": list(curve), "latency": list(curve.values())}
        results[engine.name] = Measurement(figures, series, crc)
    return results
