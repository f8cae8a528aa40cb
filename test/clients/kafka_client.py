"""Kafka Streams, with a key-value store and a window store.

The job, its broker and the check of its answers are those of java/test.
"""

import os
import re
import shutil

from state_stores import (
    Engine,
    disposable_settings,
    expect_all_reclaimed,
    expect_counters,
)
from trial import ROOT, Trial

JAVA = ROOT / "java"


def check(trial: Trial) -> str:
    pom = (JAVA / "test/pom.xml").read_text()
    (version,) = re.findall("<kafka.version>(.*)</", pom)
    kafka = Engine.install(
        trial,
        "kafka",
        f"org.apache.kafka:kafka-streams:{version}",
        f"org.apache.kafka:kafka_2.13:{version}",
        "org.slf4j:slf4j-simple:1.7.36",
        "org.junit.jupiter:junit-jupiter-api:5.11.4",
    )
    names = kafka.check_linkage(trial, "kafka-streams")
    kafka.compile(
        trial,
        "-Xprefer:source",
        "-sourcepath",
        f"{JAVA}/test/src{os.pathsep}{JAVA}/examples",
        JAVA / "test/src/org/shale/test/StreamsTrial.java",
    )
    kafka.java(
        trial.jar,
        f"-Dshale.prefix={trial.prefix}",
        f"-Dshale.build={kafka.classes}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "org.shale.test.StreamsTrial",
        trial.work,
        kafka.stock_jar,
        disposable_settings(trial),
    )
    for store in ("key-value", "window"):
        expect_counters(trial, trial.work / "logs" / store)
    shutil.rmtree(trial.work / "state")
    expect_all_reclaimed(trial)
    return (
        f"Kafka Streams {version}: {names} names link; right answers from the stores "
        f"of {kafka.stock_jar.stem}, through restarts and an expiry"
    )
