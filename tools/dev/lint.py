#!/usr/bin/env python3
"""Runs every linter over Shale's own files. Needs build/debug configured."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from layers import report_misplaced_includes
from venvs import CACHE, venv_bin

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "debug"

# clang-tidy spends its time in RocksDB's headers, so the files of a folder are
# checked as one translation unit, unless they are programs of their own.
UNBATCHED = [
    "examples",
    "java/jni",
    "test/dropin",
    "test/limits",
    "test/release",
    "tools",
]


def project_files() -> list[Path]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    return [Path(name) for name in names if (ROOT / name).is_file()]


def is_shell(file: Path) -> bool:
    with (ROOT / file).open("rb") as text:
        return re.match(rb"#!.*sh\b|# shellcheck", text.readline()) is not None


def run(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def with_headers(sources: list[Path]) -> list[Path]:
    seen = set(sources)
    pending = list(sources)
    while pending:
        text = (ROOT / pending.pop()).read_text()
        for name in re.findall(r'#include "shale/(.+)"', text):
            header = Path(name if "/" in name else f"include/shale/{name}")
            if header not in seen:
                seen.add(header)
                pending.append(header)
    return sorted(seen)


def compile_flags(source: Path, commands: dict[str, str]) -> list[str]:
    """Fuzzers and the parts of a batch have no command, and borrow a test's."""
    fallback = commands[str(ROOT / "test/db/operations_test.cc")]
    words = shlex.split(commands.get(str(ROOT / source), fallback))
    return words[1 : words.index("-o")]


def tidy(unit: list[Path], commands: dict[str, str], toolchain: bytes) -> bool:
    """A clean result is remembered by the contents that it depends on."""
    flags = compile_flags(unit[-1], commands)
    digest = hashlib.sha256(toolchain + " ".join(flags).replace(str(ROOT), "").encode())
    for file in with_headers(unit):
        digest.update(str(file).encode() + (ROOT / file).read_bytes())
    stamp = CACHE / "tidy" / digest.hexdigest()
    if stamp.exists():
        return True
    source = ROOT / unit[0]
    if len(unit) > 1:
        source = BUILD / f"tidy_{'_'.join(unit[0].parent.parts)}.cc"
        source.write_text("".join(f'#include "shale/{f}"  // NOLINT\n' for f in unit))
    print(f"clang-tidy {unit[0].parent if len(unit) > 1 else unit[0]}", flush=True)
    config = f"--config-file={ROOT / '.clang-tidy'}"
    done = subprocess.run(
        ["clang-tidy", "--quiet", config, str(source), "--", *flags],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def tidy_all(sources: list[Path], jobs: int) -> bool:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {entry["file"]: entry["command"] for entry in entries}
    toolchain = subprocess.check_output(["clang-tidy", "--version"])
    for file in [ROOT / ".clang-tidy", ROOT / "patches/state.patch"]:
        toolchain += file.read_bytes()
    units: dict[Path, list[Path]] = {}
    for source in sorted(sources):
        batched = str(source.parent) not in UNBATCHED and "fuzzer" not in source.name
        units.setdefault(source.parent if batched else source, []).append(source)
    with ThreadPoolExecutor(jobs) as pool:
        return all(
            list(pool.map(lambda u: tidy(u, commands, toolchain), units.values()))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="rewrite, not check")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()

    files = project_files()
    cxx = [f for f in files if f.suffix in (".c", ".cc", ".h")]
    python = [f for f in files if f.suffix == ".py"]
    tools = venv_bin(ROOT / "tools/dev/requirements.txt")
    ruff = tools / "ruff"
    if args.format:
        done = run("clang-format", "-i", *cxx) and run(ruff, "format", "-n", *python)
        sys.exit(0 if done else 1)
    typed = [f for f in python if f.parts[0] != "test" or "upstream" in f.parts]
    results = {
        "clang-format": run("clang-format", "--dry-run", "-Werror", *cxx),
        "layers": report_misplaced_includes(ROOT, files),
        "shellcheck": run("shellcheck", "-x", *filter(is_shell, files)),
        "ruff": run(ruff, "check", "-n", *python),
        "ruff format": run(ruff, "format", "-n", "--check", *python),
        "mypy": run(tools / "mypy", "--strict", "--cache-dir=build/mypy", *typed),
        "clang-tidy": tidy_all([f for f in cxx if f.suffix == ".cc"], args.jobs),
    }
    if failed := [name for name, passed in results.items() if not passed]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
