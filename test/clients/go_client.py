"""The tests of grocksdb, on the shared library and then on the static one."""

import json
import re
from pathlib import Path

from bindings import Suite
from trial import Trial, expect

MODULE = "github.com/linxGnu/grocksdb@v1.9.8"


def build(suite: Suite, name: str, *flags: str, libraries: str) -> Path:
    source = json.loads(suite.tool("go", "mod", "download", "-json", MODULE))["Dir"]
    binary = suite.home / name
    # Go would keep a binary that it takes for current, whatever the library.
    binary.unlink(missing_ok=True)
    suite.tool(
        *("go", "test", "-c", "-vet=off", "-o", binary, *flags),
        cwd=Path(source),
        CGO_CFLAGS=f"-I{suite.trial.prefix}/include",
        CGO_LDFLAGS=libraries,
    )
    return binary


def run(suite: Suite, binary: Path) -> str:
    output = suite.test(binary, "-test.v", cwd=suite.scratch).stdout
    # A crash ends the output before this line.
    expect(re.search("^(PASS|FAIL)$", output, re.M), f"a crash; see {suite.log}")
    passed, failed, skipped = (
        re.findall(rf"^--- {result}: (\S+)", output, re.M)
        for result in ("PASS", "FAIL", "SKIP")
    )
    return suite.verdict(passed, failed, len(skipped))


def check_shared(trial: Trial) -> str:
    suite = Suite("go", trial)
    binary = build(suite, "shared", libraries=f"-L{trial.prefix}/lib")
    suite.expect_shared(binary)
    return run(suite, binary)


def check_static(trial: Trial) -> str:
    suite = Suite("go", trial, "static")
    libraries = suite.static_libraries()
    binary = build(suite, "static", "-tags=grocksdb_no_link", libraries=libraries)
    suite.expect_static(binary)
    return run(suite, binary)


def check(trial: Trial) -> str:
    return f"{check_shared(trial)}; static: {check_static(trial)}"
