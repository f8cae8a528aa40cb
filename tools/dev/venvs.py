#!/usr/bin/env python3
"""Prints the bin/ of a venv with the given requirements, and makes it if need be."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shale"


def venv_bin(requirements: Path) -> Path:
    venv = CACHE / f"venv-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]}"
    if not (venv / "complete").exists():
        shutil.rmtree(venv, ignore_errors=True)
        subprocess.check_call([sys.executable, "-m", "venv", venv], stdout=sys.stderr)
        install = [str(venv / "bin/pip"), "install", "-q", "-r", str(requirements)]
        subprocess.check_call(install, stdout=sys.stderr)
        (venv / "complete").touch()
    return venv / "bin"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirements", type=Path)
    print(venv_bin(parser.parse_args().requirements))
