"""Measurements, the file that keeps them, and ratios between engines."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from errors import BenchError

Figures = dict[str, float]


@dataclass
class Measurement:
    """Of one engine, in one round of one workload."""

    figures: Figures
    series: dict[str, list[float]] = field(default_factory=dict)
    crc: str = ""  # "hardware" or "software", as the library says of itself.


# By the engine's name.
Round = dict[str, Measurement]


@dataclass
class Results:
    # What the figures depend on. Results of different conditions are never mixed.
    conditions: dict[str, str] = field(default_factory=dict)
    workloads: dict[str, list[Round]] = field(default_factory=dict)
    # Why a step has no measurement.
    notes: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "Results":
        try:
            saved = json.loads(path.read_text())
            workloads = {
                name: [{e: Measurement(**m) for e, m in r.items()} for r in rounds]
                for name, rounds in saved["workloads"].items()
            }
            return Results(saved["conditions"], workloads, saved["notes"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(f"{path} is damaged ({error}); pass FRESH=1") from None

    def write(self, path: Path) -> None:
        new = path.with_suffix(".new")
        new.write_text(json.dumps(asdict(self)) + "\n")
        new.replace(path)

    def differences(self, conditions: dict[str, str]) -> list[str]:
        """A condition that only one side has is of a program that only one used."""
        return [k for k, v in conditions.items() if self.conditions.get(k, v) != v]

    def add(self, workload: str, number: int, measured: Round) -> None:
        rounds = self.workloads.setdefault(workload, [])
        rounds.extend({} for _ in range(len(rounds), number + 1))
        rounds[number] |= measured

    def has(self, workload: str, number: int, engines: tuple[str, ...]) -> bool:
        rounds = self.workloads.get(workload, [])
        return number < len(rounds) and set(engines) <= set(rounds[number])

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
