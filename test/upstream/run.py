#!/usr/bin/env python3
"""Runs upstream's test suites on Shale, with the tiers off and with all of them on.

It needs the targets upstream_tests and shale-server of the debug preset, which
`make check-upstream` builds first.
"""

import argparse
import json
import re
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, replace
from pathlib import Path

from case import Case, Result, Setup, interrupted, list_cases, program, run_case
from excuses import CATEGORIES, Excuse, read_excuses

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RESULTS = ROOT / "build" / "upstream-tests"
PRESETS = {"on": "debug", "off": "debug", "stock": "stock-debug"}
TITLES = {"on": "tiers on", "off": "tiers off", "stock": "unpatched RocksDB"}

PASSED, SKIPPED, AS_STOCK, FAILED = "passed", "skipped", "as stock", "FAILED"

# With the tiers on, these must be above zero in each suite, and in a whole run.
USED_BY_EACH_SUITE = ["cells_written", "nvm_cell_bytes", "nvm_wal_bytes"]
USED_BY_A_RUN = [
    *USED_BY_EACH_SUITE,
    "column_compactions",
    "hinted_searches",
    "filtered_searches",
    "remote_files",
    "remote_one_sided_reads",
    "remote_rpc_reads",
    "server_written_bytes_total",
]


class Mode:
    """One way to run the cases, and the latest result of each."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.name = name
        self.jobs: int = args.jobs
        bin_dir = ROOT / "build" / PRESETS[name] / "bin"
        self.setup = Setup(bin_dir, name == "on", args.tmp, args.timeout, args.idle)
        self.journal = RESULTS / name / "results.jsonl"
        self.journal.parent.mkdir(parents=True, exist_ok=True)
        self.journal.touch()
        self.results: dict[Case, Result] = {}
        for line in self.journal.read_text().splitlines():
            case, result = json.loads(line)
            self.results[Case(**case)] = Result(**result)
        self.excuses: dict[Case, Excuse] = {}
        self.fail_on_stock: set[Case] = set()

    def output(self, case: Case) -> Path:
        return RESULTS / self.name / f"{case.suite}.{case.name.replace('/', '-')}.txt"

    def verdict(self, case: Case) -> str:
        result = self.results[case]
        if not result.failure:
            return SKIPPED if result.skipped else PASSED
        excuse = self.excuses.get(case)
        if excuse is not None and result.failure in excuse.places:
            return excuse.category
        return AS_STOCK if case in self.fail_on_stock else FAILED

    def record(self, case: Case, result: Result) -> None:
        self.results[case] = result
        with self.journal.open("a") as journal:
            print(json.dumps([asdict(case), asdict(result)]), file=journal)
        if not result.failure:
            self.output(case).unlink()

    def setup_for(self, case: Case) -> Setup:
        excuse = self.excuses.get(case)
        endless = excuse is not None and "timeout" in excuse.places
        return replace(self.setup, timeout=self.setup.idle) if endless else self.setup

    def run(self, cases: list[Case]) -> None:
        with ThreadPoolExecutor(self.jobs) as pool:
            futures = {
                pool.submit(
                    run_case, case, self.setup_for(case), self.output(case)
                ): case
                for case in cases
            }
            try:
                for done, future in enumerate(as_completed(futures), 1):
                    case, result = futures[future], future.result()
                    self.record(case, result)
                    verdict = self.verdict(case)
                    if verdict == FAILED or done % 50 == 0 or done == len(cases):
                        count = f"[{TITLES[self.name]} {done}/{len(cases)}]"
                        print(count, case, verdict, result.failure, flush=True)
            except BaseException:
                interrupted.set()
                pool.shutdown(cancel_futures=True)
                raise

    def counters(self, cases: list[Case]) -> Counter[str]:
        return sum((Counter(self.results[c].counters) for c in cases), Counter())


def failing_on_stock(cases: list[Case], args: argparse.Namespace) -> set[Case]:
    """Builds unpatched RocksDB, and only the suites that `cases` need."""
    preset = PRESETS["stock"]
    targets = sorted({program(Path(), case.suite).name for case in cases})
    subprocess.check_call(["cmake", "--preset", preset], cwd=ROOT)
    build = ["cmake", "--build", f"build/{preset}", f"--parallel={args.build_jobs}"]
    subprocess.check_call([*build, "--target", *targets], cwd=ROOT)
    stock = Mode("stock", args)
    stock.run(cases)
    return {case for case in cases if stock.results[case].failure}


def print_table(mode: Mode, suites: dict[str, list[Case]]) -> None:
    excused = CATEGORIES if mode.setup.tiers else ()
    columns = [PASSED, SKIPPED, *excused, AS_STOCK, FAILED]
    print(f"\n{TITLES[mode.name]:24}", *(f"{c:>9}" for c in ["cases", *columns]))
    everything = [case for cases in suites.values() for case in cases]
    for name, cases in [*suites.items(), ("all", everything)]:
        counts = Counter(map(mode.verdict, cases))
        numbers = [len(cases), *(counts[column] for column in columns)]
        print(f"{name:24}", *(f"{number:9}" for number in numbers))


def check_counters(mode: Mode, suites: dict[str, list[Case]], whole: bool) -> list[str]:
    """A few cases need not reach every tier, so only a whole run is held to that."""
    total = mode.counters([case for cases in suites.values() for case in cases])
    if not mode.setup.tiers:
        return [f"the tiers were off, yet the LOGs have {total}"] if total else []
    print("used:", *(f"{name}={total[name]}" for name in USED_BY_A_RUN))
    if not whole:
        return []
    unused = [name for name in USED_BY_A_RUN if total[name] == 0]
    for suite, cases in suites.items():
        seen = mode.counters(cases)
        unused += [
            f"{name} of {suite}" for name in USED_BY_EACH_SUITE if not seen[name]
        ]
    return [f"a tier was not used: {name} is 0" for name in unused]


def report(mode: Mode, suites: dict[str, list[Case]], whole: bool) -> bool:
    print_table(mode, suites)
    problems = check_counters(mode, suites, whole)
    for case in (case for cases in suites.values() for case in cases):
        failure = mode.results[case].failure
        if mode.verdict(case) == FAILED:
            output = mode.output(case).relative_to(ROOT)
            problems.append(f"{case} ({failure}): see {output}")
        elif case in mode.excuses and not failure:
            print(f"listed, but it passed: {case}")
    for problem in problems:
        print(f"FAILED: {problem}")
    return not problems


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", help="a regular expression for SUITE:CASE")
    add("--tiers", choices=["on", "off"], help="only one of the two runs")
    add("--failed", action="store_true", help="only what failed or has not run yet")
    add("--jobs", type=int, default=3, help="cases at once; many of them sleep")
    add("--build-jobs", type=int, default=1, help="for unpatched RocksDB")
    add("--tmp", type=Path, default=Path("/dev/shm"), help="where the DBs go")
    add("--timeout", type=float, default=900, help="seconds for one case")
    add("--idle", type=float, default=20, help="idle seconds that count as a hang")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    modes = [Mode(name, args) for name in ("on", "off") if args.tiers in (None, name)]
    suites: dict[str, list[Case]] = {}
    for line in (HERE / "suites.txt").read_text().splitlines():
        if line.startswith("#"):
            continue
        suite = Path(line).stem
        cases = list_cases(modes[0].setup.bin_dir, suite)
        if modes[0].setup.tiers:
            modes[0].excuses |= read_excuses(suite, cases)
        if chosen := [case for case in cases if re.search(args.filter, str(case))]:
            suites[suite] = chosen
    if not suites:
        sys.exit(f"no case matches {args.filter}")

    cases = [case for chosen in suites.values() for case in chosen]
    for mode in modes:
        if not args.failed:
            mode.run(cases)
        else:
            done = mode.results
            mode.run([c for c in cases if c not in done or mode.verdict(c) == FAILED])
    last = modes[-1]
    doubtful = [case for case in cases if last.verdict(case) == FAILED]
    if doubtful and not last.setup.tiers:
        fail_on_stock = failing_on_stock(doubtful, args)
        for mode in modes:
            mode.fail_on_stock = fail_on_stock
    passed = [report(mode, suites, whole=not args.filter) for mode in modes]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("interrupted; --failed goes on from here")
    except (OSError, ValueError, re.error, subprocess.CalledProcessError) as error:
        sys.exit(f"{sys.argv[0]}: {error}")
