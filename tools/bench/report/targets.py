"""The targets, and whether the median of the rounds meets each."""

import operator
import statistics
from dataclasses import dataclass

import arrivals
import load
import reads
import ycsb
from engine import title
from instructions import START
from report.tables import Table, number, spread
from results import Results
from workloads import FULL, OTHER_STOCK, VALUE_SIZES, WORKLOADS

RELATIONS = {"≥": operator.ge, ">": operator.gt, "≤": operator.le}


@dataclass(frozen=True)
class Target:
    workload: str
    what: str
    relation: str
    bound: float
    values: list[float]  # One for each round.
    unit: str = "×"

    def holds(self, value: float) -> bool:
        return bool(RELATIONS[self.relation](value, self.bound))

    def verdict(self) -> str:
        if not self.values:
            return "not measured"
        met = self.holds(statistics.median(self.values))
        steady = all(self.holds(value) == met for value in self.values)
        return ("met" if met else "MISSED") + ("" if steady else ", not in every round")


@dataclass(frozen=True)
class Targets:
    """Those of one workload and one of Shale's engines."""

    results: Results
    workload: str
    engine: str = "shale"

    def make(
        self,
        what: str,
        relation: str,
        bound: float,
        values: list[float],
        unit: str = "×",
    ) -> Target:
        name = self.workload + (f", {self.engine}" if "shale-" in self.engine else "")
        return Target(name, what, relation, bound, values, unit)

    def over(self, figure: str, other: str = "") -> list[float]:
        other = other or WORKLOADS[self.workload].baseline
        return self.results.ratios(self.workload, figure, self.engine, other)

    def higher(self, what: str, figure: str, bound: float) -> Target:
        return self.make(what, "≥", bound, self.over(figure))

    def lower(self, what: str, figure: str, bound: float) -> Target:
        return self.make(what, "≥", bound, [1 / x for x in self.over(figure) if x])

    def own(self, figure: str) -> list[float]:
        return self.results.values(self.workload, self.engine, figure)

    def worst_second(self, percent: float) -> Target:
        values = [100 * x for x in self.own(load.WORST_SECOND)]
        return self.make("worst second, of the mean", "≥", percent, values, "%")

    def ahead(self, *others: str) -> Target:
        """Of the fastest of the stock engines, once all of them have run."""
        found = {other: self.over(load.THROUGHPUT, other) for other in others}
        if not all(found.values()):
            return self.make("throughput over the best stock", ">", 1, [])
        best = min(found, key=lambda other: statistics.median(found[other]))
        which = f"the best stock ({title(best)})" if others[1:] else title(best)
        return self.make(f"throughput over {which}", ">", 1, found[best])

    def space(self) -> Target:
        return self.make("settled SSD space", "≤", 1.3, self.over(load.KEPT))

    def read_rates(self) -> list[Target]:
        return [
            self.higher("random reads", reads.GET, 0.95),
            self.higher("short scans", reads.SEEK, 0.9),
            self.higher("sequential reads", reads.SCAN, 0.95),
        ]


def main_targets(results: Results) -> list[Target]:
    plain, paper = Targets(results, "load"), Targets(results, "paper8")
    alone, paced = Targets(results, "load", "shale-l0"), Targets(results, "arrivals")
    off = Targets(results, "tiers-off", "tiers-off")
    counted = results.measurements("tiers-off", "tiers-off")
    return [
        plain.higher("throughput", load.THROUGHPUT, 2),
        plain.lower("sooner settled", load.SETTLED, 2.3),
        plain.lower("fewer SSD bytes", load.SSD, 1.8),
        plain.worst_second(80),
        plain.space(),
        paper.higher("throughput", load.THROUGHPUT, 2.3),
        paper.lower("fewer SSD bytes", load.SSD, 3.2),
        paper.worst_second(80),
        paper.space(),
        Targets(results, "capped").lower("sooner settled", load.SETTLED, 3.2),
        paced.lower("lower p99", arrivals.P99, 27),
        paced.make("slowest put", "≤", 20, paced.own(arrivals.SLOWEST), " ms"),
        alone.lower("sooner settled", load.SETTLED, 1.2),
        alone.worst_second(70),
        *(
            off.make(figure.replace(", M", ":"), "≤", 1.02, off.over(figure))
            for figure in (counted[0].figures if counted else ["instructions"])
            if not figure.startswith(START)
        ),
    ]


def other_targets(results: Results) -> list[Target]:
    found = Targets(results, "load").read_rates()
    for name in ("load", "paper8"):
        found.append(Targets(results, name).ahead("stock", *OTHER_STOCK))
        found.append(Targets(results, f"newest-{name}").ahead("newest"))
    for label in VALUE_SIZES:
        random = Targets(results, f"random-{label}")
        found += [random.ahead("stock"), *random.read_rates()]
        sequential = Targets(results, f"sequential-{label}")
        found.append(sequential.higher("throughput", load.THROUGHPUT, 0.95))
    for name in ("threads", "zipfian", "lz4", "cost-4g", "cost-40g"):
        found.append(Targets(results, name).ahead("stock"))
    for phase in ["load", *sorted(ycsb.MIXES)]:
        bound = 0.9 if phase == "E" else 0.95
        found.append(
            Targets(results, "ycsb").higher(phase, ycsb.throughput(phase), bound)
        )
    # Of all the other writes, the one whose space grows most.
    spaces = [Targets(results, w.name).space() for w in FULL[2:]]
    if measured := [target for target in spaces if target.values]:
        most = max(measured, key=lambda target: statistics.median(target.values))
        what = "settled SSD space, the most of any other workload"
        found.append(Target(most.workload, what, "≤", most.bound, most.values))
    return found


def table(results: Results, measured_only: bool = False) -> Table:
    rows = [["workload", "figure", "target", "reached", "range", "rounds", ""]]
    for t in main_targets(results) + other_targets(results):
        if t.values or not measured_only:
            reached = number(statistics.median(t.values)) + t.unit if t.values else ""
            goal = f"{t.relation} {t.bound:g}{t.unit}"
            count = str(len(t.values) or "")
            rows.append(
                [
                    t.workload,
                    t.what,
                    goal,
                    reached,
                    spread(t.values),
                    count,
                    t.verdict(),
                ]
            )
    return rows
