"""Spark structured streaming: sums by window, with and without changelogs.

Four JVMs in turn go on from one checkpoint: on stock's jar, twice on Shale's, and
on stock's again.
"""

import base64
import os
import random
import zlib
from collections import defaultdict
from pathlib import Path

from state_stores import (
    Engine,
    disposable_settings,
    expect_all_reclaimed,
    expect_counters,
)
from trial import Trial, expect

VERSION = "4.3.0"
JOB = Path(__file__).parent / "spark"
KEYS = 6000
WINDOW_SECONDS = 180  # As in the job.
QUERIES = ("changelogs", "snapshots")

# Whether a JVM is on Shale, and the minutes of event time that it gets, one to a
# batch. Every window spans a restart, and the last minute only ends the others.
RUNS = ((False, [0]), (True, [1, 2, 3]), (True, [4, 6]), (False, [10]))

Groups = dict[tuple[int, int], list[tuple[int, bytes]]]


def write_batch(folder: Path, minute: int, groups: Groups) -> None:
    chance = random.Random(minute)
    path = folder / f"{minute}.csv"
    with path.open("w") as file:
        for key in chance.choices(range(KEYS), k=KEYS):
            time, amount = minute * 60 + chance.randrange(60), chance.randrange(10**6)
            text = base64.b64encode(chance.randbytes(1500))
            file.write(f"{time},{key},{amount},{text.decode()}\n")
            groups[time - time % WINDOW_SECONDS, key].append((amount, text))
    os.utime(path, (minute * 60, minute * 60))  # Spark takes the oldest first.


def answers(groups: Groups) -> list[str]:
    last = max(start for start, _ in groups)
    return sorted(
        f"{start},{key},{len(rows)},{sum(amount for amount, _ in rows)},"
        f"{zlib.crc32(max(text for _, text in rows))}"
        for (start, key), rows in groups.items()
        if start < last
    )


def run_job(spark: Engine, trial: Trial, on_shale: bool, minute: int) -> None:
    output = spark.java(
        trial.jar if on_shale else spark.stock_jar,
        "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
        "--add-opens=java.base/sun.util.calendar=ALL-UNNAMED",
        f"-Djava.io.tmpdir={trial.work}/local",
        f"-Dlog4j2.configurationFile={JOB}/log4j2.properties",
        "WindowSums",
        trial.work,
        *QUERIES,
        SHALE_OPTIONS=disposable_settings(trial),
        SPARK_LOCAL_IP="127.0.0.1",
    )
    for query, log in zip(QUERIES, output.split("Starting query")[1:], strict=True):
        (trial.work / query / f"LOG.{minute}").write_text(log)


def check(trial: Trial) -> str:
    spark = Engine.install(trial, "spark", f"org.apache.spark:spark-sql_2.13:{VERSION}")
    names = spark.check_linkage(trial, "spark-")
    spark.compile(trial, JOB / "WindowSums.java")
    for folder in ("in", "local"):
        (trial.work / folder).mkdir()
    groups: Groups = defaultdict(list)
    for on_shale, minutes in RUNS:
        for minute in minutes:
            write_batch(trial.work / "in", minute, groups)
        run_job(spark, trial, on_shale, minutes[0])

    expected = answers(groups)
    for query in QUERIES:
        folder = trial.work / query
        rows = [row for out in folder.glob("*.csv") for row in out.read_text().split()]
        wrong = sorted({*rows} ^ {*expected})[:4]
        expect(
            sorted(rows) == expected,
            f"{query}: {len(rows)} rows for {len(expected)}, which differ in {wrong}",
        )
        expect(
            any(folder.rglob("*.changelog")) == (query == "changelogs"),
            f"{query}: Spark made the other kind of checkpoint",
        )
        expect_counters(trial, folder)
    expect_all_reclaimed(trial)
    return (
        f"Spark {VERSION}: {names} names link; {len(expected)} right rows with and "
        f"without changelogs, through reloads, and restarts from and to "
        f"{spark.stock_jar.stem}"
    )
