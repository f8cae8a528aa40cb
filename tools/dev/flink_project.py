"""Builds the Flink jobs of test/clients/flink, and says how to run one."""

import functools
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/clients/flink"
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


@functools.cache
def libraries() -> list[Path]:
    pom = ROOT / "test/clients/flink/pom.xml"
    subprocess.run(
        ["mvn", "--batch-mode", "--quiet", "--file", str(pom), "compile"],
        env={"MAVEN_OPTS": " ".join(QUICK_JVM)} | os.environ,
        stdout=sys.stderr,
        check=True,
    )
    jars = (BUILD / "target/classpath").read_text().split(":")
    return [BUILD / "target/classes", *map(Path, jars)]


def library(name: str) -> Path:
    return next(jar for jar in libraries() if jar.name.startswith(name))


def version() -> str:
    return library("flink-core").parent.name


def command(main: str, jar: Path | None, work: Path, flags: list[str]) -> list[str]:
    """With `jar` in place of Flink's own RocksDB, if there is one."""
    path = [jar if jar and "frocksdbjni" in j.name else j for j in libraries()]
    (work / "local").mkdir(parents=True, exist_ok=True)
    return [
        "java",
        *flags,
        f"-Djava.io.tmpdir={work / 'local'}",
        f"-XX:ErrorFile={work / 'crash.txt'}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        f"--class-path={':'.join(map(str, path))}",
        f"org.shale.flink.{main}",
        str(work),
    ]
