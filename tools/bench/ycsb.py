"""YCSB's load and workloads A to F, and A again at a fixed arrival rate."""

import re
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from engine import BUILD, JAR, Engine
from errors import BenchError, Unavailable
from job import Job, in_turn
from process import Run, run
from programs import driver, options_string
from results import Figures, Measurement, Round
from sites import Site

BINDING = Path(__file__).with_name("ycsb_binding")
THREADS = 4  # The load has one.
OPERATIONS = 30_000  # In each turn.
TURNS = 2
# One part in this many of a turn warms the JVM, and does not count.
WARM_UP = 5
ARRIVAL_SHARE = 0.8
ARRIVAL_SECONDS = 20

# YCSB's core workloads, in the order that it recommends.
MIXES = {
    "A": {"read": 0.5, "update": 0.5},
    "B": {"read": 0.95, "update": 0.05},
    "C": {"read": 1.0},
    "F": {"read": 0.5, "readmodifywrite": 0.5},
    "D": {"read": 0.95, "insert": 0.05},
    "E": {"scan": 0.95, "insert": 0.05},
}
PERCENTS = ["50", "90", "99", "99.9"]


def throughput(phase: str) -> str:
    return f"{phase}, kops/s"


def latency(statistic: str) -> str:
    return f"A at a fixed rate: {statistic}, µs"


@cache
def class_path() -> str:
    """Fetches YCSB and compiles the binding."""
    if not (shutil.which("mvn") and shutil.which("javac") and JAR.exists()):
        raise Unavailable("YCSB needs a JDK, Maven and the jar: run `make jar`")
    out = BUILD / "bench/ycsb-classes"
    path = f"{JAR}:{out}/*:{out}"
    fetch = ["mvn", "--batch-mode", "--quiet", f"--file={BINDING}/pom.xml"]
    javac = ["javac", "-Xlint:all", "-Werror", "-cp", f"{JAR}:{out}/*", "-d", str(out)]
    for command in (
        [*fetch, f"-Dout={out}", "dependency:copy-dependencies"],
        [*javac, str(BINDING / "JarBinding.java")],
    ):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BenchError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return path


def mix(phase: str) -> dict[str, object]:
    kinds = ["read", "update", "insert", "scan", "readmodifywrite"]
    return {
        **{f"{kind}proportion": MIXES[phase].get(kind, 0) for kind in kinds},
        "requestdistribution": "latest" if phase == "D" else "zipfian",
        "maxscanlength": 100,
        "threadcount": THREADS,
    }


def parse_latencies(output: str) -> Figures:
    """From each request's intended start, after the warm-up."""
    figures = {}
    pattern = r"^\[STEADY\], (\S+?)Latency\(us\), (\S+)$"
    for name, value in re.findall(pattern, output, re.MULTILINE):
        percent = re.sub(r"[a-z]*Percentile", "", name)
        statistic = {"Average": "mean", "Max": "slowest"}.get(name, f"p{percent}")
        if name != "Min":
            figures[latency(statistic)] = float(value)
    return figures


@dataclass(frozen=True)
class Client:
    job: Job

    def run(self, engine: Engine, site: Site, mode: str, **more: object) -> Run:
        shape = self.job.shape
        properties = {
            "workload": "site.ycsb.workloads.CoreWorkload",
            "recordcount": shape.puts,
            "fieldcount": 1,
            "fieldlength": shape.value_size,
            "rocksdb.dir": site.db,
            "rocksdb.options": options_string(engine, site, shape, reads=True),
            **more,
        }
        command = ["java", "-XX:+UseSerialGC", f"-Djava.io.tmpdir={site.fast}"]
        command += ["-cp", class_path(), "site.ycsb.Client", mode, "-db", "JarBinding"]
        for name, value in properties.items():
            command += ["-p", f"{name}={value}"]
        result = run(engine, site, command)
        # YCSB exits with 0 whatever happens.
        answers = set(re.findall(r"Return=(\w+)", result.output))
        if answers != {"OK"} or "seconds" not in result.figures():
            raise BenchError(f"YCSB failed on {engine.name}:\n{result.output[-2000:]}")
        return result

    def operate(self, engine: Engine, site: Site, count: int, **more: object) -> Run:
        counts = {"operationcount": count, "warmupcalls": count // WARM_UP}
        return self.run(engine, site, "-t", **counts, **more)

    def rate(self, engine: Engine, site: Site, phase: str) -> float:
        """Lets compaction settle afterwards, so that no phase pays for another."""
        if phase == "load":
            count = self.job.shape.puts
            result = self.run(engine, site, "-load")
        else:
            # A scan reads 50 records on average.
            turn = OPERATIONS * self.job.setup.scale / (10 if phase == "E" else 1)
            count = max(int(turn), 100)
            result = self.operate(engine, site, count, **mix(phase))
        driver(engine, site, self.job.shape, "settle")
        timed = result.figures()
        return count * timed["share"] / timed["seconds"] / 1000

    def latencies(self, engine: Engine, site: Site, rate: int) -> Figures:
        count = int(rate * max(ARRIVAL_SECONDS * self.job.setup.scale, 1))
        paced = {
            "target": rate,
            "measurement.interval": "both",
            "hdrhistogram.percentiles": ",".join(PERCENTS),
        }
        result = self.operate(engine, site, count, **mix("A"), **paced)
        figures = {"A at a fixed rate: arrivals, kops/s": rate / 1000}
        return figures | parse_latencies(result.output)


def compare(job: Job) -> Round:
    class_path()
    client = Client(job)
    results = {engine.name: Measurement({}) for engine in job.engines}
    with job.sites() as sites:
        for phase in ["load", *MIXES]:
            rates: dict[str, list[float]] = {name: [] for name in results}
            for turn in range(1 if phase == "load" else TURNS):
                for engine, site in in_turn(sites, turn):
                    rates[engine.name].append(client.rate(engine, site, phase))
            for name, found in rates.items():
                mean = statistics.geometric_mean(found)
                results[name].figures[throughput(phase)] = mean
        if "tiers-off" in results:
            rate = ARRIVAL_SHARE * 1000 * results["tiers-off"].figures[throughput("A")]
            for engine, site in sites.items():
                results[engine.name].figures |= client.latencies(
                    engine, site, int(rate)
                )
    return results
