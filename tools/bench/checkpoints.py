"""The checkpoint workload: an unchanged DB, whose checkpoints go as Flink's do."""

import os
import statistics

from db_log import Log
from engine import Engine
from errors import BenchError
from job import Job, in_turn
from programs import driver
from results import Measurement, Round
from sites import Site

TURNS = 2
CHECKPOINTS = 20  # In each turn, after the one that makes the twins.
# The driver's names, and the report's.
FIGURES = {
    "millis": "a checkpoint, ms",
    "written": "bytes that it writes",
    "copied": "table bytes that it copies",
    "first_millis": "the first checkpoint, ms",
    "tables": "tables",
}


def summarize(engine: Engine, site: Site, turns: list[dict[str, float]]) -> Measurement:
    stats = Log.of(site.db).stats()
    if (engine.on_nvm or engine.remote) and not stats.get("twin_links"):
        raise BenchError(f"{engine.name} linked no twin")
    figures = {
        title: statistics.median(turn[name] for turn in turns)
        for name, title in FIGURES.items()
    }
    figures[FIGURES["copied"]] = max(turn["copied"] for turn in turns)
    return Measurement(figures, stats)


def compare(job: Job) -> Round:
    with job.sites() as sites:
        for engine, site in sites.items():
            driver(engine, site, job.shape, "write", order="uniform")
        turns: dict[Engine, list[dict[str, float]]] = {engine: [] for engine in sites}
        for turn in range(TURNS):
            for engine, site in in_turn(sites, turn):
                os.sync()
                more = {"dir": site.root / "checkpoint", "count": CHECKPOINTS}
                result = driver(engine, site, job.shape, "checkpoint", **more)
                turns[engine].append(result.figures())
        return {e.name: summarize(e, site, turns[e]) for e, site in sites.items()}
