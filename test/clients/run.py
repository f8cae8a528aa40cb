#!/usr/bin/env python3
"""Runs programs that people use RocksDB through on an installed Shale.

Each is a module here, NAME_client.py. Its `check(trial)` installs what it needs
under build/clients/NAME, and returns one line that says what passed.
"""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

from trial import MODES, CheckError, start_trial

CLIENTS = ("flink", "spark", "kafka", "rust", "go", "python")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True)
    parser.add_argument("--client", action="append", choices=CLIENTS)
    parser.add_argument("--mode", action="append", choices=MODES)
    args = parser.parse_args()

    failed = []
    for name in args.client or CLIENTS:
        client = importlib.import_module(f"{name}_client")
        for mode in args.mode or MODES:
            try:
                with start_trial(args.prefix.resolve(), mode) as trial:
                    outcome = client.check(trial)
            except (CheckError, subprocess.SubprocessError) as error:
                outcome = f"FAILED: {error}"
                failed.append(f"{name} ({mode})")
            print(f"{name:7}{mode:6}{outcome}", flush=True)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
