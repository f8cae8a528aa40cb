"""The tests of the crate rocksdb on the shared library, and some on the static one."""

import json
import re
import shutil
from pathlib import Path

from bindings import Suite
from trial import Trial, expect

VERSION = "0.24.0"
# These compare the compiler's messages for misuse of the crate, and open no DB.
COMPILE_ONLY = ("--skip=_outlive_", "--skip=multiple_refs_as_single_threaded")


def fetch(suite: Suite) -> Path:
    """Returns a copy of the crate, whose Cargo.lock pins all that it needs."""
    crate = suite.home / f"rocksdb-{VERSION}"
    if not crate.exists():
        user = suite.scratch / "user"
        suite.tool("cargo", "new", "--vcs=none", user)
        suite.tool("cargo", "add", f"rocksdb@={VERSION}", cwd=user)
        metadata = json.loads(suite.tool("cargo", "metadata", cwd=user))
        package = next(p for p in metadata["packages"] if p["name"] == "rocksdb")
        # That file would have rustup download another compiler.
        but = shutil.ignore_patterns("rust-toolchain.toml")
        shutil.copytree(Path(package["manifest_path"]).parent, crate, ignore=but)
    return crate


def environment(trial: Trial) -> dict[str, str]:
    return {
        "ROCKSDB_LIB_DIR": f"{trial.prefix}/lib",
        "CARGO_PROFILE_DEV_DEBUG": "false",
        "CARGO_INCREMENTAL": "0",
    }


def executables(messages: str) -> list[Path]:
    built = (json.loads(line).get("executable") for line in messages.splitlines())
    return [Path(path) for path in built if path]


def judge(suite: Suite, output: str, binaries: int) -> str:
    ended = re.findall("^test result: ", output, re.M)
    expect(len(ended) == binaries, f"a crash; see {suite.log}")
    passed, failed, skipped = (
        re.findall(rf"^test (\S+) (?:- should panic )?\.\.\. {result}", output, re.M)
        for result in ("ok", "FAILED", "ignored")
    )
    begun = sum(map(int, re.findall(r"^running (\d+) tests?$", output, re.M)))
    expect(len(passed + failed + skipped) == begun, f"tests are lost; see {suite.log}")
    return suite.verdict(passed, failed, len(skipped))


def check_shared(trial: Trial) -> str:
    suite = Suite("rust", trial)
    crate, env = fetch(suite), environment(trial)
    test = ("cargo", "test", "--tests", "--locked")
    built = suite.tool(*test, "--no-run", "--message-format=json", cwd=crate, **env)
    binaries = executables(built)
    for binary in binaries:
        suite.expect_shared(binary)
    done = suite.test(*test, "--no-fail-fast", "--", *COMPILE_ONLY, cwd=crate, **env)
    return judge(suite, done.stdout, len(binaries))


def check_static(trial: Trial) -> str:
    suite = Suite("rust", trial, "static")
    # Cargo keeps a copy of the archive, and takes a new one if this value changes.
    archive = trial.prefix / "lib/librocksdb.a"
    expect(archive.exists(), f"{archive} is missing")
    env = environment(trial) | {"ROCKSDB_STATIC": str(archive.stat().st_mtime_ns)}
    # The default features link the crate's own codecs, ahead of Shale's.
    flags = ("--locked", "--no-default-features", "--features=bindgen-runtime")
    built = suite.tool(
        *("cargo", "rustc", "--test=test_db", *flags),
        *("--message-format=json", "--", "-C", f"link-args={suite.static_libraries()}"),
        cwd=fetch(suite),
        **env,
    )
    [binary] = executables(built)
    suite.expect_static(binary)
    done = suite.test(binary, *COMPILE_ONLY, cwd=suite.scratch)
    return judge(suite, done.stdout, 1)


def check(trial: Trial) -> str:
    return f"{check_shared(trial)}; static: {check_static(trial)}"
