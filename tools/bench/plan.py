"""Turns a profile and what the command line names into steps."""

import fnmatch
from collections.abc import Collection
from dataclasses import dataclass, replace

from engine import TITLES, engines
from errors import BenchError
from job import Job, Setup
from results import Results
from workloads import PROFILES, WORKLOADS, Workload


@dataclass(frozen=True)
class Step:
    """What is measured, and then saved, in one go."""

    workload: Workload
    number: int  # Of the round, from 0.
    engines: tuple[str, ...]

    @property
    def label(self) -> str:
        return f"{self.workload.name} ({', '.join(sorted(self.engines))})"

    def job(self, setup: Setup, earlier: Results) -> Job:
        shape = self.workload.shape.scaled(setup.scale)
        chosen = [engines(shape)[e].with_settings(setup.settings) for e in self.engines]
        chosen = [replace(e, one_disk=self.workload.one_disk) for e in chosen]
        return Job(setup, shape, chosen, earlier)


def choose(kind: str, known: Collection[str], patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if not fnmatch.filter(known, pattern):
            raise BenchError(f"no {kind} is called {pattern}; try {', '.join(known)}")
    return [name for name in known if any(fnmatch.fnmatch(name, p) for p in patterns)]


def steps_of(
    workload: Workload, profile: str, named: list[str], rounds: int
) -> list[Step]:
    able = workload.engines + workload.others
    chosen = [e for e in named if e in able] if named else list(workload.engines)
    steps = []
    for number in range(rounds or (workload.rounds if profile == "full" else 1)):
        # Every other round runs backwards, so that no engine is always first.
        order = tuple(chosen[:: -1 if number % 2 else 1])
        if order and workload.together and profile != "counts":
            steps.append(Step(workload, number, order))
        else:
            steps += [Step(workload, number, (engine,)) for engine in order]
    return steps


def plan(
    profile: str, workloads: list[str], engines: list[str], rounds: int
) -> list[Step]:
    """Empty lists, and 0 rounds, leave the choice to the profile."""
    named = choose("engine", TITLES, engines)
    chosen = [WORKLOADS[name] for name in choose("workload", WORKLOADS, workloads)]
    steps = [
        step
        for workload in chosen or PROFILES[profile]
        for step in steps_of(workload, profile, named, rounds)
    ]
    if not steps:
        raise BenchError("none of these workloads runs on these engines")
    # Repeats come last, so that a run which is cut short has every figure.
    steps.sort(key=lambda step: step.number)
    # The arrival rate comes from stock's rate on load.
    if any(step.workload.name == "arrivals" for step in steps) and not any(
        step.workload.name == "load" and "stock" in step.engines for step in steps
    ):
        steps.insert(0, Step(WORKLOADS["load"], 0, ("stock",)))
    return steps
