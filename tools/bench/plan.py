"""Turns a profile and what the command line names into steps."""

import fnmatch
from dataclasses import dataclass

from engine import TITLES
from errors import BenchError
from results import Results
from workloads import PROFILES, WORKLOADS, Workload


@dataclass(frozen=True)
class Step:
    """What is measured, and then saved, in one go."""

    workload: Workload
    number: int  # Of the round, from 0.
    engines: tuple[str, ...]

    @property
    def round(self) -> tuple[str, int]:
        return self.workload.name, self.number

    @property
    def label(self) -> str:
        return f"{self.workload.name} ({', '.join(sorted(self.engines))})"

    def done(self, results: Results) -> bool:
        return results.has(self.workload.name, self.number, self.engines)


def choose_workloads(profile: str, patterns: list[str]) -> list[Workload]:
    for pattern in patterns:
        if not fnmatch.filter(WORKLOADS, pattern):
            known = ", ".join(WORKLOADS)
            raise BenchError(f"no workload is called {pattern}; there are: {known}")
    return [
        workload
        for name, workload in WORKLOADS.items()
        if any(fnmatch.fnmatch(name, p) for p in patterns or PROFILES[profile])
    ]


def steps_of(
    workload: Workload, profile: str, named: list[str], rounds: int
) -> list[Step]:
    full = profile == "full"
    shared, alone = (
        workload.engines[: workload.together],
        workload.engines[workload.together :],
    )
    steps = []
    for number in range(rounds or (workload.rounds if full else 1)):
        groups = [shared, *((engine,) for engine in alone)]
        if (full or named) and (rounds or number == 0):
            groups += [(engine,) for engine in workload.extras]
        # Every other round runs backwards, so that no engine is always first.
        order = -1 if number % 2 else 1
        for group in groups[::order]:
            if engines := tuple(e for e in group[::order] if not named or e in named):
                steps.append(Step(workload, number, engines))
    return steps


def plan(
    profile: str, workloads: list[str], engines: list[str], rounds: int
) -> list[Step]:
    """Empty lists, and 0 rounds, leave the choice to the profile."""
    for name in engines:
        if name not in TITLES:
            known = ", ".join(TITLES)
            raise BenchError(f"no engine is called {name}; there are: {known}")
    steps = [
        step
        for workload in choose_workloads(profile, workloads)
        for step in steps_of(workload, profile, engines, rounds)
    ]
    if not steps:
        raise BenchError("none of these workloads runs on these engines")
    # Repeats come last, so that a run which is cut short has every figure.
    steps.sort(key=lambda step: step.number > 0)
    # The arrival rate comes from stock's rate on load.
    if any(step.workload.name == "arrivals" for step in steps) and not any(
        step.workload.name == "load" and "stock" in step.engines for step in steps
    ):
        steps.insert(0, Step(WORKLOADS["load"], 0, ("stock",)))
    return steps
