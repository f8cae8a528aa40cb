"""Measurements, and ratios between engines."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

Figures = dict[str, float]


@dataclass
class Measurement:
    """Of one engine, in one round of one workload."""

    figures: Figures
    stats: Figures = field(default_factory=dict)  # `shale.stats`.
    per_second: list[int] = field(default_factory=list)  # Operations.


# By the engine's name.
Round = dict[str, Measurement]


def write_json(path: Path, content: object) -> None:
    new = path.with_suffix(".new")
    new.write_text(json.dumps(content, default=asdict) + "\n")
    new.replace(path)


@dataclass
class Results:
    conditions: dict[str, str] = field(default_factory=dict)
    workloads: dict[str, list[Round]] = field(default_factory=dict)
    # Why a step has no measurement.
    notes: dict[str, str] = field(default_factory=dict)

    def add(self, workload: str, number: int, measured: Round) -> None:
        rounds = self.workloads.setdefault(workload, [])
        rounds.extend({} for _ in range(len(rounds), number + 1))
        rounds[number] |= measured

    def engines(self, workload: str) -> list[str]:
        return list({e: 0 for r in self.workloads.get(workload, []) for e in r})

    def measurements(self, workload: str, engine: str) -> list[Measurement]:
        return [r[engine] for r in self.workloads.get(workload, []) if engine in r]

    def values(self, workload: str, engine: str, figure: str) -> list[float]:
        found = self.measurements(workload, engine)
        return [m.figures[figure] for m in found if figure in m.figures]

    def ratios(self, workload: str, figure: str, over: str, under: str) -> list[float]:
        """One for each round in which both engines have the figure."""
        pairs = [
            (r[over].figures.get(figure), r[under].figures.get(figure))
            for r in self.workloads.get(workload, [])
            if over in r and under in r
        ]
        return [top / bottom for top, bottom in pairs if top is not None and bottom]
