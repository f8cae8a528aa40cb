"""What the checks of Spark and Kafka Streams share."""

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from linkage import expect_linkage
from trial import ROOT, Trial, expect, logged_stats

PATIENCE_SECONDS = 1800
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.shale</groupId><artifactId>client</artifactId><version>0</version>
  <dependencies>{}</dependencies>
</project>"""
DEPENDENCY = """<dependency>
  <groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>
</dependency>"""


def run(*command: object, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        [str(word) for word in command],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    expect(done.returncode == 0, f"{command[0]} failed:\n{done.stdout[-6000:]}")
    return done.stdout


@dataclass
class Engine:
    """An engine's jars, and a job of ours that is compiled against them."""

    jars: list[Path]  # Without RocksJava.
    stock_jar: Path
    classes: Path

    @classmethod
    def install(cls, trial: Trial, name: str, *artifacts: str) -> "Engine":
        """Each artifact is GROUP:NAME:VERSION."""
        home = ROOT / "build/clients" / name / artifacts[0].rpartition(":")[2]
        if not (home / "jars").exists():
            home.mkdir(parents=True, exist_ok=True)
            pom, fetched = home / "pom.xml", home / "fetching"
            listed = [DEPENDENCY.format(*each.split(":")) for each in artifacts]
            pom.write_text(POM.format("".join(listed)))
            run("mvn", "-B", "-q", "-f", pom, COPY, f"-DoutputDirectory={fetched}")
            fetched.rename(home / "jars")
        (stock,) = home.glob("jars/rocksdbjni-*.jar")
        jars = sorted({*home.glob("jars/*.jar")} - {stock})
        return cls(jars, stock, trial.work / "classes")

    def check_linkage(self, trial: Trial, prefix: str) -> int:
        own = [jar for jar in self.jars if jar.name.startswith(prefix)]
        return expect_linkage(own, self.stock_jar, trial.jar)

    def class_path(self, rocksjava: Path) -> str:
        return os.pathsep.join(map(str, (self.classes, rocksjava, *self.jars)))

    def compile(self, trial: Trial, *arguments: object) -> None:
        lint = ("-Xlint:all,-path,-classfile", "-Werror", "-proc:none")
        path = self.class_path(trial.jar)
        run("javac", *lint, "-cp", path, "-d", self.classes, *arguments)

    def java(self, rocksjava: Path, *arguments: object, **variables: str) -> str:
        quick = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
        path = self.class_path(rocksjava)
        return run("java", *quick, "-cp", path, *arguments, env=os.environ | variables)


def disposable_settings(trial: Trial) -> str:
    """The trial's. With the tiers, a few megabytes of state reach the server."""
    if trial.mode != "tiers":
        return trial.settings
    trial.work.chmod(0o1700)  # Witnesses stay below a sticky directory.
    return trial.settings.replace("auto", "l0_size=4M;disposable=true", 1)


def expect_counters(trial: Trial, logs: Path) -> None:
    """Checks that the DBs whose LOGs are in `logs` used what the mode gives them."""
    stats = logged_stats(logs)
    if trial.mode == "off":
        expect(not stats, f"{logs.name}: Shale was on: {stats}")
        return
    names = ["rows", "cells", "indexed_memtables"]
    if trial.mode == "tiers":
        stats["remote_reads"] = stats["remote_rpc_reads"]
        stats["remote_reads"] += stats["remote_one_sided_reads"]
        names += ["nvm_bytes", "column_compactions", "remote_files", "remote_reads"]
    for name in names:
        expect(stats[name] > 0, f"{logs.name}: no {name} in {dict(stats)}")


def expect_all_reclaimed(trial: Trial) -> None:
    """For when the stores' directories are gone."""
    if trial.server is None or trial.nvm_dir is None:
        return
    gc = (trial.prefix / "bin/shale", "gc", "--json")
    for place in (trial.nvm_dir, trial.server.uri):
        run(*gc, "--disposable", place)
        left = json.loads(run(*gc, place))["namespaces"]
        expect(not left, f"{place} keeps {left}")
    files = [*trial.nvm_dir.iterdir(), *trial.work.glob(".shale-disposable-*/*")]
    expect(not files, f"files are left: {files}")
