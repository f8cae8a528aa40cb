"""The tests of rocksdb-ng, which is built from its source against the prefix."""

import sys
from pathlib import Path
from xml.etree import ElementTree

from bindings import Suite
from trial import Trial, expect

BINDING = "rocksdb-ng==2.4.0"
TOOLS = ("pytest==9.2.0", "Cython==3.3.2", "pkgconfig==1.5.5", "setuptools==80.9.0")


def install(suite: Suite) -> Path:
    """Returns the venv. It is made anew for another prefix or other versions."""
    venv = suite.home / "venv"
    stamp, wanted = venv / "complete", f"{suite.trial.prefix} {BINDING} {TOOLS}"
    if not stamp.exists() or stamp.read_text() != wanted:
        suite.tool(sys.executable, "-m", "venv", "--clear", venv)
        pip = (venv / "bin/pip", "install", "--no-cache-dir")
        suite.tool(*pip, *TOOLS, "wheel==0.45.1")
        from_source = ("--no-binary=rocksdb-ng", "--no-build-isolation")
        suite.tool(*pip, *from_source, BINDING, CFLAGS="-g0", CXXFLAGS="-g0")
        stamp.write_text(wanted)
    return venv


def check(trial: Trial) -> str:
    suite = Suite("python", trial)
    venv = install(suite)
    suite.expect_shared(next(venv.glob("lib/*/site-packages/rocksdb/_rocksdb*.so")))

    report = trial.work / "report.xml"
    pytest = (venv / "bin/pytest", "--pyargs", "rocksdb.tests", f"--junitxml={report}")
    done = suite.test(*pytest, cwd=trial.work)
    # The other codes are for a crash, an interruption or no tests.
    expect(done.returncode in (0, 1), f"pytest did not finish; see {suite.log}")
    passed, failed, skipped = [], [], 0
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.attrib['classname'].split('.')[-1]}.{case.attrib['name']}"
        if case.find("failure") is not None or case.find("error") is not None:
            failed.append(name)
        elif case.find("skipped") is not None:
            skipped += 1
        else:
            passed.append(name)
    return suite.verdict(passed, failed, skipped)
