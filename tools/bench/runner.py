"""Runs the steps that are not saved, and saves each as it ends."""

import json
import sys
import time
from pathlib import Path

import fingerprint
import preflight
from errors import BenchError, Unavailable
from job import Setup
from plan import Step
from results import Measurement, Results, Round, write_json


def describe(step: Step) -> str:
    return f"{step.workload.name}, round {step.number + 1}: {', '.join(step.engines)}"


def read_round(path: Path) -> Round:
    try:
        return {e: Measurement(**m) for e, m in json.loads(path.read_text()).items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise BenchError(f"{path} is damaged ({error}); delete it") from None


def run(
    steps: list[Step], setup: Setup, results: Results, saved: Path, fresh: bool
) -> list[str]:
    """Fills `results`. Returns the steps that failed: one does not end a long run."""

    def path_of(step: Step) -> Path:
        inputs = fingerprint.of(step, step.job(setup, results), results.conditions)
        return saved / f"{step.workload.name}-{step.number + 1}-{inputs}.json"

    saved.mkdir(exist_ok=True)
    paths = [path_of(step) for step in steps]
    for step, path in zip(steps, paths, strict=True):
        if fresh or not path.exists():
            preflight.check_space(setup, step)
    failed = []
    started = time.monotonic()
    for index, (step, path) in enumerate(zip(steps, paths, strict=True)):
        print(f"[{index + 1} of {len(steps)}] {describe(step)}", file=sys.stderr)
        if path.exists() and not fresh:
            print("  saved by an earlier run", file=sys.stderr)
            results.add(step.workload.name, step.number, read_round(path))
            continue
        if step.label in results.notes:
            print("  left out, as in the earlier round", file=sys.stderr)
            continue
        try:
            measured = step.workload.measure(step.job(setup, results))
        except Unavailable as reason:
            results.notes[step.label] = f"skipped: {reason}"
        except BenchError as error:
            results.notes[step.label] = f"failed: {error}"
            failed.append(step.label)
        else:
            if path_of(step) != path:
                raise BenchError("a library or a program changed during the run")
            write_json(path, measured)
            results.add(step.workload.name, step.number, measured)
            continue
        print(f"  {results.notes[step.label]}", file=sys.stderr)
    print(f"This took {(time.monotonic() - started) / 60:.1f} min.", file=sys.stderr)
    return failed
