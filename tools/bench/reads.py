"""Reads of settled DBs. A disk's latency drifts, so the engines take short turns."""

import math
import statistics

from engine import Engine
from job import in_turn
from programs import driver
from results import Figures
from shape import Shape
from sites import Site

GET = "Get, kops/s"
SEEK = "Seek + 10 Next, kops/s"
SCAN = "sequential Next, kops/s"
KINDS = {"get": GET, "seek": SEEK, "scan": SCAN}
MARGIN = "margin of the read ratios, ±%"

MILLIS = 150  # For each kind, in each turn.
FEWEST_TURNS = 6
MOST_TURNS = 16
GOOD_MARGIN = 0.025


def margin(ours: list[float], theirs: list[float]) -> float:
    """Two standard errors of the ratio between paired turns, as a part of it."""
    logs = [math.log(a / b) for a, b in zip(ours, theirs, strict=True)]
    return math.expm1(2 * statistics.stdev(logs) / math.sqrt(len(logs)))


def compare(
    sites: dict[Engine, Site], shape: Shape, phase_millis: int
) -> dict[str, Figures]:
    """The ratio of two geometric means is the mean ratio of their paired turns."""
    rates: dict[str, dict[str, list[float]]] = {
        engine.name: {kind: [] for kind in KINDS} for engine in sites
    }
    baseline = "stock" if "stock" in rates else next(iter(rates))
    margins: Figures = {}
    for engine, site in sites.items():
        # The first open flushes the WAL, which may start a compaction.
        driver(engine, site, shape, "settle")
        if phase_millis:
            driver(engine, site, shape, "read", seed=1000, millis=phase_millis)
    for turn in range(1, MOST_TURNS + 1):
        for engine, site in in_turn(sites, turn):
            result = driver(engine, site, shape, "read", seed=turn, millis=MILLIS)
            for kind, rate in result.figures().items():
                rates[engine.name][kind].append(rate / 1000)
        if turn >= FEWEST_TURNS and turn % 2 == 0:
            margins = {
                name: max(margin(own[kind], rates[baseline][kind]) for kind in KINDS)
                for name, own in rates.items()
                if name != baseline
            }
            if max(margins.values()) <= GOOD_MARGIN:
                break
    results = {
        name: {KINDS[kind]: statistics.geometric_mean(own[kind]) for kind in KINDS}
        for name, own in rates.items()
    }
    for name, value in margins.items():
        results[name][MARGIN] = 100 * value
    return results
