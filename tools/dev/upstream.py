#!/usr/bin/env python3
"""Fetches the pinned RocksDB source, applies patches/ and refreshes patches.

build/upstream/stock    the release as published
build/upstream/patched  the same with the series applied; edit here
"""

import argparse
import difflib
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "9.10.0"
DEBIAN_PACKAGE = f"rocksdb={VERSION}-1"
DEBIAN_SUITE = "trixie"
SHA256 = "fdccab16133c9d927a183c2648bcea8d956fb41eb1df2aacaa73eb0b95e43724"

ROOT = Path(__file__).resolve().parents[2]
PATCHES = ROOT / "patches"
WORK = ROOT / "build" / "upstream"
STOCK = WORK / "stock"
PATCHED = WORK / "patched"
# What the series last wrote into PATCHED: path -> digest.
APPLIED = WORK / "applied.json"

# The text of the files that differ from STOCK, by relative path.
Overlay = dict[str, str]


class Failure(Exception):
    """An error whose message is complete without a traceback."""


def run(command: list[str], cwd: Path | None = None, stdin: str = "") -> str:
    done = subprocess.run(
        command, cwd=cwd, input=stdin, text=True, capture_output=True, check=False
    )
    if done.returncode != 0:
        raise Failure(f"{' '.join(command)}\n{done.stdout}{done.stderr}")
    return done.stdout


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def checked(archive: Path) -> Path:
    if not archive.is_file():
        raise Failure(f"{archive} does not exist")
    actual = digest(archive.read_bytes())
    if actual != SHA256:
        raise Failure(
            f"{archive} is not the RocksDB {VERSION} release: "
            f"its SHA-256 is {actual}, expected {SHA256}"
        )
    return archive


def debian_mirror() -> str:
    advice = f"set ROCKSDB_TARBALL to the RocksDB {VERSION} release archive"
    if shutil.which("apt-get") is None:
        raise Failure(f"apt-get is missing: {advice}")
    mirrors = run(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    ).split()
    if not mirrors:
        raise Failure(f"apt knows no Debian mirror: run apt-get update, or {advice}")
    return mirrors[0]


def debian_sources(packages: list[str], into: Path) -> None:
    """Downloads with a private apt state, so the machine's stays as it is."""
    print("Downloading from Debian's sources:", *packages, file=sys.stderr)
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        for folder in ("lists/partial", "cache", "parts"):
            (state / folder).mkdir(parents=True)
        # An older Debian may lack the suite's key; the pinned hash is the check.
        (state / "sources.list").write_text(
            f"deb-src [trusted=yes] {debian_mirror()} {DEBIAN_SUITE} main\n"
        )
        apt = ["apt-get", "-qq"]
        for key, leaf in (
            ("Etc::sourcelist", "sources.list"),
            ("Etc::sourceparts", "parts"),
            ("State::lists", "lists"),
            ("Cache", "cache"),
        ):
            apt += ["-o", f"Dir::{key}={state / leaf}"]
        run([*apt, "update"])
        run([*apt, "source", "--download-only", "--tar-only", *packages], into)


def download(target: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        debian_sources([DEBIAN_PACKAGE], Path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_suffix(f".{os.getpid()}")
        shutil.copyfile(checked(next(Path(name).glob("*.orig.tar.*"))), partial)
        partial.replace(target)


def archive_path() -> Path:
    if given := os.environ.get("ROCKSDB_TARBALL"):
        return checked(Path(given).expanduser())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cached = cache / "shale" / f"rocksdb-{VERSION}.tar.gz"
    if not cached.exists() or digest(cached.read_bytes()) != SHA256:
        download(cached)
    return cached


def unpack(tree: Path) -> None:
    if tree.exists():
        return
    archive = archive_path()
    partial = tree.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    tar = ["tar", "--no-same-owner", "--strip-components=1", "-xf", str(archive)]
    run([*tar, "-C", str(partial)])
    partial.rename(tree)


def series() -> list[Path]:
    return [PATCHES / name for name in (PATCHES / "series").read_text().split()]


def text_of(overlay: Overlay, path: str) -> str:
    return overlay[path] if path in overlay else (STOCK / path).read_text()


def apply(overlay: Overlay, patch: str, fuzz: int = 0) -> Overlay:
    paths = [line[6:] for line in patch.splitlines() if line.startswith("+++ b/")]
    if not paths:
        return overlay
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for path in paths:
            (scratch / path).parent.mkdir(parents=True, exist_ok=True)
            (scratch / path).write_text(text_of(overlay, path))
        run(["patch", "-p1", "--force", f"--fuzz={fuzz}"], scratch, patch)
        return overlay | {path: (scratch / path).read_text() for path in paths}


def diff(old: Overlay, new: Overlay) -> str:
    return "".join(
        line
        for path in sorted(old.keys() | new.keys())
        for line in difflib.unified_diff(
            text_of(old, path).splitlines(keepends=True),
            text_of(new, path).splitlines(keepends=True),
            f"a/{path}",
            f"b/{path}",
        )
    )


def apply_series() -> Overlay:
    overlay: Overlay = {}
    for patch in series():
        try:
            overlay = apply(overlay, patch.read_text())
        except Failure as failure:
            raise Failure(f"{patch.name} does not apply: {failure}") from None
    return overlay


def record(overlay: Overlay) -> None:
    digests = {path: digest(text.encode()) for path, text in overlay.items()}
    APPLIED.write_text(json.dumps(digests, indent=1))


def prepare() -> None:
    """Writes only files that the series changed since the last call."""
    if not PATCHED.exists():
        APPLIED.unlink(missing_ok=True)
    unpack(STOCK)
    unpack(PATCHED)
    overlay = apply_series()
    applied = json.loads(APPLIED.read_text()) if APPLIED.exists() else {}
    changed: Overlay = {}
    for path in sorted(applied.keys() | overlay.keys()):
        before = applied.get(path) or digest((STOCK / path).read_bytes())
        wanted = text_of(overlay, path)
        present = digest((PATCHED / path).read_bytes())
        if digest(wanted.encode()) in (before, present):
            continue
        if present != before:
            raise Failure(
                f"both patches/ and {PATCHED / path} changed; "
                f"save your edit and remove {PATCHED}"
            )
        changed[path] = wanted
    for path, text in changed.items():
        (PATCHED / path).write_text(text)
    record(overlay)


def edited_tree() -> Overlay:
    overlay: Overlay = {}
    for file in STOCK.rglob("*"):
        path = str(file.relative_to(STOCK))
        if file.is_file() and file.read_bytes() != (PATCHED / path).read_bytes():
            if path.startswith("include/rocksdb/"):
                raise Failure(f"{path}: the public headers must stay as they are")
            overlay[path] = (PATCHED / path).read_text()
    return overlay


def refresh(name: str) -> None:
    """Folds the edits of the patched tree into one patch, old or new."""
    prepare()
    target = PATCHES / (Path(name).name.removesuffix(".patch") + ".patch")
    wanted = edited_tree()
    edit = diff(apply_series(), wanted)
    patches = series()
    if target not in patches:
        patches.append(target)
    texts: dict[Path, str] = {}
    overlay: Overlay = {}
    for patch in patches:
        old = patch.read_text() if patch.exists() else "Say here why.\n\n"
        after = apply(overlay, old, fuzz=2)
        if patch == target:
            after = apply(after, edit, fuzz=2)
        texts[patch] = old.partition("--- a/")[0] + diff(overlay, after)
        overlay = after
    if diff(overlay, wanted):
        raise Failure(f"the edit depends on a patch that follows {target.name}")
    for patch, text in texts.items():
        if not patch.exists() or patch.read_text() != text:
            patch.write_text(text)
    (PATCHES / "series").write_text("".join(f"{p.name}\n" for p in patches))
    record(overlay)
    print(f"Refreshed {target.relative_to(ROOT)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("prepare", help="unpack and patch")
    commands.add_parser("refresh", help=refresh.__doc__).add_argument("patch")
    args = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    with (WORK / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if args.command == "prepare":
                prepare()
            else:
                refresh(args.patch)
        except Failure as failure:
            sys.exit(f"error: {failure}")


if __name__ == "__main__":
    main()
