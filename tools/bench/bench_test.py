#!/usr/bin/env python3
"""Tests the parts of the harness that run no DB."""

import io
import math
import tempfile
import unittest
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from unittest import mock

import capped
import field
import load
import reads
import runner
import ycsb
from db_log import Compaction, Log
from errors import BenchError, Unavailable
from job import Job, Setup
from plan import plan, steps_of
from report import field_tables, targets
from results import Measurement, Results, Round
from shape import LOAD, MIB, SMALL
from workloads import WORKLOADS

LOG = """\
0 Fast CRC32 supported: Not supported on x86
1 [default] [JOB 2] Shale row: 8 cells from #9 to #16, 900 bytes
2 EVENT_LOG_v1 {"time_micros": 2000000, "job": 2, "event": "flush_finished"}
3 EVENT_LOG_v1 {"time_micros": 3000000, "job": 3, "event": "compaction_started", \
"files_L0": [9], "input_data_size": 70}
4 EVENT_LOG_v1 {"time_micros": 4500000, "job": 3, "event": "compaction_finished", \
"output_level": 6}
5 EVENT_LOG_v1 {"time_micros": 5000000, "job": 4, "event": "compaction_started", \
"files_L5": [7], "input_data_size": 80}
6 Shale stats at close: cells=68 spilled_files=2
"""


def results_of(workload: str, figure: str, **values: list[float]) -> Results:
    results = Results()
    for engine, rounds in values.items():
        for number, value in enumerate(rounds):
            results.add(workload, number, {engine: Measurement({figure: value})})
    return results


class FiguresTest(unittest.TestCase):
    def test_log(self) -> None:
        log = Log(LOG)
        self.assertEqual(log.settled_at(), 4.5)
        self.assertEqual(log.compactions(), [Compaction(3, 4.5, 70, True)])
        self.assertEqual(log.row_bytes(), 900)
        self.assertEqual(log.counters(), {"cells": 68, "spilled_files": 2})
        self.assertEqual(log.crc(), "software")

    def test_ycsb_latency_is_from_the_intended_start(self) -> None:
        output = (
            "[READ], 99thPercentileLatency(us), 5\n"
            "[STEADY], 99thPercentileLatency(us), 70\n"
            "[STEADY], 99.9PercentileLatency(us), 900\n"
        )
        self.assertEqual(
            ycsb.parse_latencies(output),
            {ycsb.latency("p99"): 70, ycsb.latency("p99.9"): 900},
        )

    def test_worst_second_leaves_out_the_first_quarter(self) -> None:
        self.assertEqual(load.worst_second([1, 1, 9, 5, 9, 9, 9, 9], 10), 0.5)

    def test_a_drift_that_both_engines_share_is_no_error(self) -> None:
        self.assertAlmostEqual(reads.margin([2, 4, 8], [1, 2, 4]), 0)
        self.assertGreater(reads.margin([2, 4, 8], [4, 2, 1]), 1)

    def test_sizes_scale_alike(self) -> None:
        self.assertEqual(SMALL.l0_size // SMALL.memtable, LOAD.l0_size // LOAD.memtable)
        self.assertAlmostEqual(
            SMALL.with_values(100).data_bytes / SMALL.data_bytes, 1, 4
        )


class TargetsTest(unittest.TestCase):
    def row(self, results: Results, what: str) -> list[str]:
        return next(r for r in targets.table(results) if r[1].startswith(what))

    def test_ratios_are_taken_within_a_round(self) -> None:
        results = results_of(
            "load", load.SETTLED, stock=[90, 60, 80], shale=[30, 30, 20]
        )
        self.assertEqual(
            self.row(results, "sooner")[3:],
            ["3×", "2–4", "3", "met, not in every round"],
        )
        self.assertEqual(self.row(results, "throughput")[-1], "not measured")

    def test_the_best_stock_is_the_one_to_beat(self) -> None:
        rates: dict[str, list[float]] = {"stock": [10], "tuned": [20], "shale": [25]}
        best = "throughput over the best"
        results = results_of("load", load.THROUGHPUT, **rates)
        self.assertEqual(self.row(results, best)[-1], "not measured")
        results = results_of("load", load.THROUGHPUT, **rates, universal=[50])
        self.assertEqual(self.row(results, best)[3:], ["0.5×", "", "1", "MISSED"])


class PlanTest(unittest.TestCase):
    def test_rounds_alternate_and_extras_run_once(self) -> None:
        steps = plan("full", ["load"], ["stock", "shale", "tuned"], 0)
        pair = ("stock", "shale")
        self.assertEqual(
            [s.engines for s in steps], [pair, ("tuned",), pair[::-1], pair]
        )

    def test_first_rounds_come_first(self) -> None:
        steps = plan("short", ["threads", "lz4"], ["shale"], 3)
        self.assertEqual(
            [s.round for s in steps],
            [("threads", 0), ("lz4", 0), ("threads", 1), ("threads", 2)]
            + [("lz4", 1), ("lz4", 2)],
        )

    def test_arrivals_bring_the_load_that_sets_their_rate(self) -> None:
        steps = plan("short", ["arrivals"], ["shale"], 0)
        self.assertEqual([s.label for s in steps], ["load (stock)", "arrivals (shale)"])

    def test_bad_names(self) -> None:
        for workloads, engines in (["lod"], []), ([], ["shal"]), (["lz4"], ["tuned"]):
            with self.assertRaises(BenchError):
                plan("short", workloads, engines, 0)


class RunTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.root = Path(directory.name)
        self.path = self.root / "results.json"
        self.conditions = {"library": "a"}
        self.measured: list[str] = []
        self.trouble: BaseException | None = None

    def measure(self, job: Job) -> Round:
        [engine] = job.engines
        if engine.name == "shale" and self.trouble:
            raise self.trouble
        self.measured.append(engine.name)
        return {engine.name: Measurement({"x": 1})}

    def bench(self, limit: float = math.inf) -> list[str]:
        steps = steps_of(
            replace(WORKLOADS["lz4"], measure=self.measure), "short", [], 2
        )
        with (
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            mock.patch("preflight.conditions", lambda *_: self.conditions),
        ):
            results = runner.resume(self.path, dict(self.conditions), fresh=False)
            setup = Setup(self.root, self.root, 1e-4, 1)
            return runner.run(steps, setup, results, self.path, limit)

    def test_a_rerun_goes_on(self) -> None:
        self.trouble = KeyboardInterrupt()
        self.assertRaises(KeyboardInterrupt, self.bench)
        self.trouble = None
        self.bench()
        self.assertEqual(self.measured, ["stock", "shale", "shale", "stock"])

    def test_a_later_round_that_does_not_fit_is_left_whole_for_a_rerun(self) -> None:
        self.bench(limit=0)
        self.assertEqual(self.measured, ["stock", "shale"])
        self.bench(limit=1.5 * runner.FIXED_SECONDS)  # One step's worth.
        self.assertEqual(self.measured, ["stock", "shale"])
        self.bench(limit=3 * runner.FIXED_SECONDS)
        self.assertEqual(self.measured, ["stock", "shale", "shale", "stock"])

    def test_another_library_starts_again(self) -> None:
        self.bench()
        self.conditions["library"] = "b"
        self.bench()
        self.assertEqual(len(self.measured), 8)
        [kept] = self.root.glob("results-*.json")
        self.assertEqual(Results.read(kept).conditions, {"library": "a"})

    def test_a_step_during_which_the_library_changed_is_not_saved(self) -> None:
        self.measured = mock.Mock(append=lambda _: self.conditions.update(library="b"))
        self.assertRaises(BenchError, self.bench)
        self.assertFalse(self.path.exists())

    def test_failed_and_skipped_steps_are_noted_and_tried_again(self) -> None:
        for self.trouble, failed in (BenchError("x"), 1), (Unavailable("x"), 0):
            self.assertEqual(len(self.bench()), failed)
            self.assertEqual(list(Results.read(self.path).notes), ["lz4 (shale)"])
        self.trouble = None
        self.bench()
        self.assertEqual(self.measured, ["stock", "stock", "shale", "shale"])
        self.assertEqual(Results.read(self.path).notes, {})

    def test_cgroup_v2(self) -> None:
        mounts = f"cgroup2 {self.root} cgroup2 rw 0 0"
        (self.root / "cgroup.subtree_control").write_text("cpu memory\n")
        self.assertRaises(Unavailable, capped.controller, mounts, "0::/", "8:0")
        (self.root / "cgroup.subtree_control").write_text("cpu io\n")
        self.assertEqual(
            capped.controller(mounts, "0::/", "8:0"),
            (self.root, {"io.max": "8:0 wbps=354000000 rbps=445000000"}),
        )


class FieldTest(unittest.TestCase):
    def test_programs_are_chosen_by_pattern(self) -> None:
        known = ["queue", "queue-range", "counters"]
        self.assertEqual(field.choose(known, []), known)
        self.assertEqual(field.choose(known, ["queue*", "queue"]), known[:2])
        with self.assertRaisesRegex(BenchError, "no program is named stack"):
            field.choose(known, ["queue", "stack"])

    def test_times_are_judged_by_the_median_ratio(self) -> None:
        for middle, text in [(3, "1.50"), (4, "**2.00, missed**")]:
            shale: list[float] = [middle, 9, 2]
            results = results_of("q", "cpu_seconds", stock=[2, 2, 2], shale=shale)
            self.assertEqual(field_tables.time_ratio(results, "q", "cpu_seconds"), text)

    def test_space_has_an_allowance(self) -> None:
        for shale, missed in [(46, False), (47, True)]:
            results = results_of(
                "q", "idle_space", stock=[20 * MIB], shale=[shale * MIB]
            )
            self.assertEqual("missed" in field_tables.space_bound(results, "q"), missed)

    def test_a_failed_run_is_shown(self) -> None:
        results = results_of("q", "files", stock=[3])
        self.assertEqual(field_tables.pair(results, "q", "files"), "3 → failed")


if __name__ == "__main__":
    unittest.main()
