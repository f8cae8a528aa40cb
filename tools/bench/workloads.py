"""Every workload, and the profiles. docs/benchmarks.md describes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import arrivals
import capped
import deep_l0
import instructions
import load
import remote_reads
import wal
import ycsb
from job import Job
from results import Round
from shape import GIB, LOAD, PAPER_8, SMALL, Shape


@dataclass(frozen=True)
class Workload:
    name: str
    about: str
    measure: Callable[[Job], Round]
    shape: Shape
    # Roughly what a stock engine and a Shale take on two cores, for the progress.
    seconds: tuple[float, float]
    # The baseline first.
    engines: tuple[str, ...] = ("stock", "shale")
    # How many of the engines, from the first, have DBs at once and are one step.
    together: int = 1
    # Only the full profile runs these, and for one round.
    extras: tuple[str, ...] = ()
    rounds: int = 3
    # The figures to show, if not all.
    shown: tuple[str, ...] = ()

    @property
    def baseline(self) -> str:
        return self.engines[0]

    @property
    def subject(self) -> str:
        return "shale" if "shale" in self.engines else self.engines[-1]


OTHER_STOCK = ("tuned", "universal")
BY_DRIVER = partial(load.compare, writer=load.by_driver("uniform"))
WITH_NEWEST = ("newest", "shale")
ABLATION = ("stock", "placed", "columns", "wide-levels", "hints", "shale")
VALUE_SIZES = {"100b": 100, "1k": 1024, "4k": 4096, "16k": 16384, "64k": 65536}


def of_value_size(label: str, size: int) -> list[Workload]:
    shape = SMALL.with_values(size)
    # 2 GB of the smallest values is 18 million puts.
    slow = size == 100
    return [
        Workload(
            f"random-{label}",
            f"Random puts of {size:,} B, and then reads",
            load.compare_and_read,
            shape,
            (90, 75) if slow else (32, 23),
            together=2,
            rounds=1 if slow else 3,
        ),
        Workload(
            f"sequential-{label}",
            f"Sequential puts of {size:,} B",
            partial(load.compare, writer=load.SEQUENTIAL),
            shape,
            (35, 35) if slow else (10, 10),
            rounds=1 if slow else 3,
        ),
    ]


FULL = [
    Workload(
        "load",
        "Random puts of 4 KB at RocksDB's default sizes, and then reads",
        load.compare_and_read,
        LOAD,
        (95, 52),
        ("stock", "shale", "shale-l0"),
        together=2,
        extras=(*OTHER_STOCK, "shale-remote"),
    ),
    Workload(
        "paper8",
        "The same puts at an eighth of the paper's sizes",
        load.compare,
        PAPER_8,
        (105, 55),
        extras=(*OTHER_STOCK, "shale-l0", "shale-remote"),
    ),
    Workload(
        "capped",
        "paper8 with the disk held to the speed of the paper's SSD",
        capped.compare,
        PAPER_8,
        (220, 70),
        rounds=1,  # The cap sets the times.
    ),
    Workload(
        "arrivals",
        "The puts of load, arriving at 80% of stock's mean rate on it",
        arrivals.compare,
        LOAD,
        (85, 82),
        together=2,
    ),
    Workload(
        "tiers-off",
        "Instructions for the same work, on stock and on Shale with no settings",
        instructions.compare,
        replace(LOAD, puts=instructions.KEYS, value_size=100),
        (15, 15),
        ("stock", "tiers-off"),
        rounds=1,  # The counts repeat.
    ),
    *(w for label, size in VALUE_SIZES.items() for w in of_value_size(label, size)),
    Workload(
        "threads",
        "Random puts of 4 KB from 8 threads",
        load.compare,
        replace(SMALL, threads=8),
        (20, 12),
    ),
    Workload(
        "zipfian",
        "Zipfian overwrites of 4 KB",
        partial(load.compare, writer=load.zipfian),
        SMALL,
        (14, 10),
    ),
    Workload(
        "lz4",
        "Random puts of 4 KB with LZ4",
        load.compare,
        replace(SMALL, lz4=True),
        (22, 14),
    ),
    Workload(
        "ycsb",
        "YCSB with records of 4 KB. The baseline is Shale's jar with no settings",
        ycsb.compare,
        SMALL,
        (85, 75),
        ("tiers-off", "shale"),
        together=2,
    ),
    Workload(
        "ablation",
        "Random puts of 4 KB and then reads, adding Shale's parts one by one",
        load.compare_and_read,
        SMALL,
        (32, 27),
        ABLATION,
        together=len(ABLATION),
        rounds=1,
    ),
    Workload(
        "newest-load",
        "The puts of load, from the driver, with the newest stock",
        BY_DRIVER,
        LOAD,
        (90, 31),
        WITH_NEWEST,
        rounds=1,
    ),
    Workload(
        "newest-paper8",
        "The puts of paper8, from the driver, with the newest stock",
        BY_DRIVER,
        PAPER_8,
        (110, 45),
        WITH_NEWEST,
        rounds=1,
    ),
    Workload(
        "cost-4g",
        "The puts of load, with 4 GB of them",
        load.compare,
        replace(LOAD, puts=1_000_000),
        (32, 16),
        rounds=1,
    ),
    Workload(
        "cost-40g",
        "The puts of load, with 40 GB of them",
        load.compare,
        replace(LOAD, puts=10_000_000),
        (520, 210),
        rounds=1,
    ),
]

BY_NAME_ONLY = [
    Workload(
        "deep-l0",
        "Reads of an L0 of many rows, all on the fast device",
        deep_l0.compare,
        LOAD.scaled(0),  # Its size is in rows.
        (45, 55),
    ),
    Workload(
        "wal",
        "Synced puts of 200 B",
        wal.compare,
        replace(LOAD, puts=wal.PUTS, value_size=200),
        (20, 15),
        together=2,
    ),
    Workload(
        "remote",
        "Random reads: SSTs on the SSD, and in a shale-server over shm",
        remote_reads.compare,
        replace(LOAD, puts=remote_reads.KEYS, value_size=1000),
        (8, 8),
        ("stock", "shale-remote"),
    ),
]

# With no settings our library is stock, so the demo needs no second build.
DEMO = [
    Workload(
        "demo-load",
        "Random puts of 4 KB",
        load.compare,
        replace(LOAD, puts=1_500_000, l0_size=int(0.6 * GIB)),
        (50, 24),
        ("tiers-off", "shale"),
        shown=(load.THROUGHPUT, load.WORST_SECOND, load.SETTLED, load.SSD),
    ),
    replace(
        BY_NAME_ONLY[-1], name="demo-remote", engines=("tiers-off", "shale-remote")
    ),
]

WORKLOADS = {w.name: w for w in [*FULL, *BY_NAME_ONLY, *DEMO]}
PROFILES = {
    "short": ["load", "paper8", "arrivals", "tiers-off", "random-4k"],
    "full": [w.name for w in FULL],
    "demo": [w.name for w in DEMO],
}
