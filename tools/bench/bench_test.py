#!/usr/bin/env python3
"""Tests the parts of the harness that run no DB."""

import io
import tempfile
import unittest
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path
from unittest import mock

import capped
import cgroups
import counts
import load
import reads
import runner
import ycsb
from db_log import Log
from engine import STOCK_LIBRARY, engines
from errors import BenchError, Unavailable
from footprint import allocated_bytes
from job import Job, Setup
from plan import choose, plan, steps_of
from programs import as_flags, db_bench_flags
from report import field_tables, tables
from results import Measurement, Results, Round
from shape import DEEP, FIFTH, LOAD, MIB, SMALL
from workloads import WORKLOADS

LOG = """\
1 EVENT_LOG_v1 {"time_micros": 1000000, "job": 2, "event": "flush_started"}
2 EVENT_LOG_v1 {"time_micros": 2000000, "job": 2, "event": "flush_finished"}
3 EVENT_LOG_v1 {"time_micros": 3000000, "job": 3, "event": "compaction_started", \
"input_data_size": 1048576}
4 EVENT_LOG_v1 {"time_micros": 4500000, "job": 3, "event": "compaction_finished"}
5 EVENT_LOG_v1 {"time_micros": 5000000, "job": 4, "event": "compaction_started", \
"input_data_size": 3145728}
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
        self.assertEqual(log.stats(), {"cells": 68, "spilled_files": 2})

    def test_jobs_are_summed_over_dbs_until_each_has_settled(self) -> None:
        jobs = counts.of_jobs([Log(LOG), Log(LOG, until=4.9)])
        self.assertEqual((jobs["flushes"], jobs["compactions"]), (2, 3))
        self.assertEqual(jobs["largest compaction, MiB"], 3)

    def test_space_counts_blobs_and_each_file_once(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            db = Path(name)
            for file in "1.sst", "2.blob", "LOG":
                (db / file).write_bytes(b"x" * MIB)
            (db / "3.sst").hardlink_to(db / "1.sst")
            (db / "4.sst").symlink_to("1.sst")
            self.assertAlmostEqual(allocated_bytes(db) / MIB, 2, 1)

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


class WorkloadsTest(unittest.TestCase):
    def test_sizes_scale_alike(self) -> None:
        self.assertEqual(FIFTH.l0_size // FIFTH.memtable, LOAD.l0_size // LOAD.memtable)
        self.assertAlmostEqual(
            FIFTH.with_values(100).data_bytes / FIFTH.data_bytes, 1, 4
        )

    def test_flags(self) -> None:
        direct = "--use_direct_io_for_flush_and_compaction=1"
        deep = {"--num=1250000", "--write_buffer_size=8388608", direct}
        self.assertLess(deep, set(db_bench_flags(DEEP)))
        small = {"--num=16000000", "--compression_type=lz4", "--bloom_bits=10"}
        self.assertLess(small, set(db_bench_flags(SMALL)))
        self.assertNotIn(direct, db_bench_flags(SMALL))
        self.assertIn("--min_blob_size=1024", as_flags(engines(LOAD)["blobdb"].options))

    def test_service_leaves_the_budget_to_shale(self) -> None:
        shape = WORKLOADS["service"].shape.scaled(0.5)
        self.assertNotIn("l0_size", engines(shape)["shale"].settings)

    def test_settings_replace_those_of_shale_and_leave_stock_alone(self) -> None:
        more = "l0_size=50M;ablate=hints"
        self.assertEqual(engines(DEEP)["shale-l0"].with_settings(more).settings, more)
        self.assertEqual(engines(DEEP)["tiers-off"].with_settings(more).settings, "")


class TablesTest(unittest.TestCase):
    def test_ratios_are_taken_within_a_round_to_each_baseline(self) -> None:
        results = results_of(
            "load", "x", stock=[10, 20, 5], blobdb=[30], shale=[30, 40, 20]
        )
        self.assertEqual(
            tables.figures(results, "load")[1],
            ["x", "10 (5–20)", "30", "30 (20–40)", "3 (2–4)", "1"],
        )

    def test_counts_show_no_times(self) -> None:
        results = results_of("load", load.SETTLED, stock=[9], shale=[3])
        table = tables.figures(results, "load", timed=False)
        self.assertNotIn(load.SETTLED, [row[0] for row in table])

    def test_markdown(self) -> None:
        text = tables.as_markdown([["a", "b"], ["long", "2"]])
        self.assertEqual(text, "| a | b |\n|---|---|\n| long | 2 |")

    def test_a_failed_program_is_shown(self) -> None:
        results = results_of("q", "files", stock=[3])
        self.assertEqual(field_tables.pair(results, "q", "files"), "3 → failed")


class PlanTest(unittest.TestCase):
    def test_rounds_alternate(self) -> None:
        steps = plan("full", ["load"], ["stock", "shale"], 0)
        pair = ("stock", "shale")
        self.assertEqual([s.engines for s in steps], [pair, pair[::-1], pair])

    def test_counts_take_each_engine_alone(self) -> None:
        steps = plan("counts", [], [], 0)
        self.assertEqual({len(s.engines) for s in steps}, {1})
        self.assertEqual(
            {s.workload.name for s in steps}, {"load", "deep", "small", "service"}
        )

    def test_first_rounds_come_first(self) -> None:
        steps = plan("short", ["deep", "small"], ["shale"], 2)
        self.assertEqual([s.workload.name for s in steps], ["deep", "small"] * 2)

    def test_patterns(self) -> None:
        known = ["queue", "queue-range", "counters"]
        self.assertEqual(choose("program", known, ["queue*", "queue"]), known[:2])

    def test_arrivals_bring_the_load_that_sets_their_rate(self) -> None:
        steps = plan("short", ["arrivals"], ["shale"], 0)
        self.assertEqual([s.label for s in steps], ["load (stock)", "arrivals (shale)"])

    def test_bad_names(self) -> None:
        for workloads, named in (["lod"], []), ([], ["shal"]), (["wal"], ["tuned"]):
            with self.assertRaises(BenchError):
                plan("short", workloads, named, 0)


class RunTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.root = Path(directory.name)
        self.stock, self.shale = self.root / "stock.so", self.root / "shale.so"
        self.stock.write_text("a")
        self.shale.write_text("a")
        self.measured: list[str] = []
        self.trouble: BaseException | None = None
        self.results = Results()

    def library(self, folder: Path) -> Path:
        return self.stock if folder == STOCK_LIBRARY else self.shale

    def measure(self, job: Job) -> Round:
        [engine] = job.engines
        if engine.name == "shale" and self.trouble:
            raise self.trouble
        self.measured.append(engine.name)
        return {engine.name: Measurement({"x": 1})}

    def bench(
        self, profile: str = "short", settings: str = "", fresh: bool = False
    ) -> list[str]:
        workload = replace(WORKLOADS["small"], measure=self.measure)
        steps = steps_of(workload, profile, [], 2)
        setup = Setup(self.root, self.root, 1e-4, 1, settings, profile != "counts")
        self.results = Results()
        with (
            redirect_stderr(io.StringIO()),
            mock.patch("fingerprint.library", self.library),
        ):
            return runner.run(steps, setup, self.results, self.root / "steps", fresh)

    def test_a_rerun_goes_on(self) -> None:
        self.trouble = KeyboardInterrupt()
        self.assertRaises(KeyboardInterrupt, self.bench)
        self.trouble = None
        self.bench()
        self.assertEqual(self.measured, ["stock", "shale", "shale", "stock"])
        self.bench(fresh=True)
        self.assertEqual(len(self.measured), 8)

    def test_a_change_to_shale_renews_all_times(self) -> None:
        self.bench()
        self.shale.write_text("b")
        self.bench()
        self.assertEqual(self.measured.count("stock"), 4)

    def test_the_counts_of_stock_outlast_changes_to_shale(self) -> None:
        self.bench("counts")
        self.measured.clear()
        self.shale.write_text("b")
        self.bench("counts")
        self.bench("counts", settings="ablate=hints")
        self.assertEqual(self.measured, ["shale"] * 4)
        self.assertEqual(self.results.ratios("small", "x", "shale", "stock"), [1, 1])
        self.stock.write_text("b")
        self.bench("counts")
        self.assertEqual(self.measured[4:], ["stock"] * 2)

    def test_a_step_during_which_the_library_changed_is_not_saved(self) -> None:
        self.measured = mock.Mock(append=lambda _: self.shale.write_text("b"))
        self.assertRaises(BenchError, self.bench)
        self.assertEqual(list(self.root.glob("steps/*")), [])

    def test_failed_and_skipped_steps_are_noted_and_tried_again(self) -> None:
        for self.trouble, failed in (BenchError("x"), 1), (Unavailable("x"), 0):
            self.assertEqual(len(self.bench()), failed)
            self.assertEqual(list(self.results.notes), ["small (shale)"])
        self.trouble = None
        self.bench()
        self.assertEqual(self.measured, ["stock", "stock", "shale", "shale"])
        self.assertEqual(self.results.notes, {})

    def test_cgroup_v2(self) -> None:
        mounts = f"cgroup2 {self.root} cgroup2 rw 0 0"
        (self.root / "cgroup.subtree_control").write_text("cpu memory\n")
        limits = capped.limits("8:0")
        self.assertRaises(Unavailable, cgroups.place, mounts, "0::/", limits)
        (self.root / "cgroup.subtree_control").write_text("cpu io\n")
        self.assertEqual(
            cgroups.place(mounts, "0::/", limits),
            (self.root, {"io.max": "8:0 wbps=354000000 rbps=445000000"}),
        )


if __name__ == "__main__":
    unittest.main()
