#!/usr/bin/env python3
"""Runs upstream's db_stress briefly on a matrix with tiny columns."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools/dev"))
import closing_stats
from shale_server import serve

FLAGS = {
    "threads": 4,
    "max_key": 100000,
    "column_families": 2,
    "clear_column_family_one_in": 0,
    "reopen": 2,
    "progress_reports": 0,
    "write_buffer_size": 262144,
    "target_file_size_base": 262144,
    "max_bytes_for_level_base": 1048576,
    "max_background_compactions": 4,
    "value_size_mult": 32,
    "readpercent": 20,
    "prefixpercent": 5,
    "writepercent": 59,
    "delpercent": 5,
    "delrangepercent": 1,
    "iterpercent": 10,
    "use_merge": 1,
    "use_multiget": 1,
    "verify_iterator_with_expected_state_one_in": 5,
    "acquire_snapshot_one_in": 500,
    "snapshot_hold_ops": 2000,
    "flush_one_in": 1000,
    "compact_range_one_in": 150000,
    "compact_files_one_in": 100000,
    "ingest_external_file_one_in": 10000,
    "checkpoint_one_in": 15000,
    "backup_one_in": 30000,
    "verify_checksum_one_in": 20000,
    "file_checksum_impl": "crc32c",
}
MAX_RUNS = {"auto": 3, "disk": 2, "nvm": 3, "remote": 6}
MOST_DBS = 4
# For each thread. With fewer, stock may leave no run to move.
MIN_STOCK_OPS = 30000
SCALE = {"SHALE_TEST_MIN_CELL_BYTES": "12288", "SHALE_TEST_JOB_BYTES": "150000"}


def counters(db):
    total = closing_stats.in_logs(db.glob("LOG*"))
    total["partial_merges"] = total["run_merges"] - total["full_merges"]
    return total


def stress_one_db(args, extra, settings, root):
    db = root / "db"
    expected = root / "expected"
    expected.mkdir(parents=True)
    flags = FLAGS | {"db": db, "expected_values_dir": expected}

    def stress(ops, variable, **more):
        more["ops_per_thread"] = ops
        words = [f"--{k}={v}" for k, v in (flags | more).items()]
        return subprocess.run(
            [args.db_stress, *words, *extra],
            env=os.environ | SCALE | {"SHALE_OPTIONS": variable},
            check=False,
        ).returncode

    # The runs of stock's tree are at the top, and must be moved down.
    static = {"level_compaction_dynamic_level_bytes": 0}
    status = stress(max(args.ops // 5, MIN_STOCK_OPS), "", **static)
    flags["destroy_db_initially"] = 0
    # One run takes its settings as a URI, and the others from the variable.
    if args.place == "nvm":
        flags["fs_uri"], settings = f"shale://{settings}", ""
    # Rows with range tombstones are never folded.
    folding = {"delrangepercent": 0, "delpercent": 6, "flush_one_in": 400}
    ops = args.ops * 2 // 5
    status = status or stress(ops, settings, **folding, **static)
    status = status or stress(ops, settings)
    return status, counters(db)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db_stress", required=True)
    parser.add_argument("--ops", type=int, default=150000, help="for each thread")
    parser.add_argument("place", choices=list(MAX_RUNS))
    args, extra = parser.parse_known_args()

    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as disk,
        tempfile.TemporaryDirectory(dir="/dev/shm") as nvm,
        ExitStack() as stack,
    ):
        settings = f"l0_size=4M;max_runs={MAX_RUNS[args.place]}"
        wanted = ["column_compactions", "hinted_searches", "filtered_searches"]
        wanted += ["full_merges", "run_moves", "indexed_memtables"]
        if args.place == "auto":
            settings += ";auto"
            wanted += ["guide_bytes", "drains_for_reads"]
            extra = ["--compression_type=lz4", *extra]
        elif args.place == "disk":
            wanted += ["folds"]
        else:
            settings += f";nvm_dir={nvm};nvm_allow_volatile=true;nvm_dir_limit=512K"
            wanted += ["partial_merges", "spilled_files"]
            wanted += ["recycled_cells", "recycled_wals"]
        if args.place == "remote":
            server = stack.enter_context(serve(Path(args.db_stress).parent, Path(disk)))
            settings += f";remote={server.uri}"
            wanted += ["remote_one_sided_reads", "remote_rpc_reads"]
        # Timing decides some paths, so further DBs are stressed until each has run.
        seen = Counter()
        for number in range(MOST_DBS):
            status, more = stress_one_db(args, extra, settings, Path(disk, str(number)))
            seen += more
            missing = [name for name in wanted if seen[name] == 0]
            if status != 0 or not missing:
                break
    print({name: seen[name] for name in wanted})
    if status != 0 or missing:
        sys.exit(f"db_stress exited with {status}; counters at zero: {missing}")


if __name__ == "__main__":
    main()
