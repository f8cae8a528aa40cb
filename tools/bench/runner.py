"""Runs the steps that have no result yet, and saves each as it ends."""

import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import load
import newest
import preflight
from engine import engines
from errors import BenchError, Unavailable
from job import Job, Setup
from plan import Step
from results import Results, Round

# Of each engine's time, what a smaller scale does not shorten.
FIXED_SECONDS = 6


def resume(path: Path, conditions: dict[str, str], fresh: bool) -> Results:
    """Results that cannot be continued are kept beside the new ones."""
    if path.exists():
        if not fresh:
            saved = Results.read(path)
            changed = saved.differences(conditions)
            if not changed:
                saved.conditions |= conditions
                return saved
            print(f"Starting again, because these have changed: {', '.join(changed)}")
        stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(path.stat().st_mtime))
        kept = path.replace(path.with_name(f"results-{stamp}.json"))
        print(f"The earlier results are in {kept}")
    return Results(conditions)


def estimate(step: Step, scale: float) -> float:
    of_stock, of_shale = step.workload.seconds
    known = engines(step.workload.shape)
    seconds = [of_shale if known[e].settings else of_stock for e in step.engines]
    rests = step.workload.shape.scaled(scale).data_bytes >= load.LONG_LOAD
    fixed = FIXED_SECONDS + (load.REST_SECONDS if rests else 0)
    return sum(fixed + (s - FIXED_SECONDS) * scale for s in seconds)


def duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds >= 100 else f"{seconds:.0f} s"


def describe(step: Step) -> str:
    return f"{step.workload.name}, round {step.number + 1}: {', '.join(step.engines)}"


def measure(step: Step, setup: Setup, results: Results) -> Round:
    preflight.check_space(setup, step)
    shape = step.workload.shape.scaled(setup.scale)
    chosen = [engines(shape)[name] for name in step.engines]
    chosen = [newest.prepare(e) if e.name == "newest" else e for e in chosen]
    return step.workload.measure(Job(setup, shape, chosen, results))


class Clock:
    """Corrects the estimates by the pace so far."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.started = time.monotonic()
        # A minute of each steadies the first estimates.
        self.spent = self.foreseen = 60.0

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def record(self, step: Step, seconds: float) -> None:
        self.spent += seconds
        self.foreseen += estimate(step, self.scale)

    def foresee(self, steps: list[Step]) -> float:
        return sum(estimate(s, self.scale) for s in steps) * self.spent / self.foreseen


def in_time(steps: list[Step], clock: Clock, limit: float) -> Iterator[Step]:
    """Leaves out, whole, each round after the first that would end past `limit`."""
    for (_, number), group in itertools.groupby(steps, lambda step: step.round):
        of_round = list(group)
        if number == 0 or clock.elapsed() + clock.foresee(of_round) <= limit:
            yield from of_round


def run(
    steps: list[Step], setup: Setup, results: Results, path: Path, limit: float
) -> list[str]:
    """Returns the steps that failed. One failure does not end a long run."""
    pending = [step for step in steps if not step.done(results)]
    done = len(steps) - len(pending)
    if done:
        print(f"{done} of {len(steps)} steps are saved; FRESH=1 measures them again")
    for step in pending:
        preflight.check_space(setup, step)
        results.notes.pop(step.label, None)
    failed = []
    clock = Clock(setup.scale)
    put_off = len(pending)
    for step in in_time(pending, clock, limit):
        put_off -= 1
        index = pending.index(step)
        firsts = [s for s in pending[index:] if s.number == 0]
        allowed = max(limit - clock.elapsed(), clock.foresee(firsts))
        left = min(clock.foresee(pending[index:]), allowed)
        place = f"[{done + index + 1} of {len(steps)}]"
        print(f"{place} {describe(step)}; about {duration(left)} left", flush=True)
        if step.label in results.notes:
            print("  skipped, as in the earlier round")
            continue
        started = time.monotonic()
        try:
            measured = measure(step, setup, results)
        except Unavailable as reason:
            print(f"  skipped: {reason}")
            results.notes[step.label] = f"skipped: {reason}"
        except BenchError as error:
            print(f"  failed: {error}", file=sys.stderr)
            results.notes[step.label] = f"failed: {error}"
            failed.append(step.label)
        else:
            if changed := results.differences(preflight.conditions(setup, steps)):
                raise BenchError(f"these changed during the run: {', '.join(changed)}")
            results.add(step.workload.name, step.number, measured)
            clock.record(step, time.monotonic() - started)
        results.write(path)
    print(f"This took {duration(clock.elapsed())}.")
    if put_off:
        print(f"{put_off} steps of later rounds did not fit; a rerun measures them")
    return failed
