"""Every workload, and the profiles. docs/benchmarks.md describes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import arrivals
import capped
import checkpoints
import counts
import deep_l0
import instructions
import load
import remote_reads
import service
import wal
import ycsb
from engine import TITLES
from job import Job
from results import Round
from shape import DEEP, FIFTH, GIB, LOAD, PAPER_8, SMALL, Shape


@dataclass(frozen=True)
class Workload:
    name: str
    about: str
    shape: Shape
    measure: Callable[[Job], Round] = load.compare
    engines: tuple[str, ...] = ("stock", "shale")
    # Those that it runs on when they are named.
    others: tuple[str, ...] = tuple(TITLES)
    # Whether the engines take turns within one step.
    together: bool = False
    rounds: int = 3  # In the full profile.
    # The figures to show, if not all.
    shown: tuple[str, ...] = ()
    # Whether WALs are on the disk, and its bytes are counted at the device.
    one_disk: bool = False


WITH_BLOBDB = ("stock", "blobdb", "shale")
ZIPFIAN = partial(load.compare, writer=load.zipfian)
ASCENDING = partial(load.compare, writer=load.SEQUENTIAL)
VALUE_SIZES = {"100b": 100, "1k": 1024, "4k": 4096, "16k": 16384, "64k": 65536}


def of_value_size(label: str, size: int) -> list[Workload]:
    shape = FIFTH.with_values(size)
    rounds = 1 if size == 100 else 3  # 2 GB of those is 18 million puts.
    return [
        Workload(
            f"random-{label}",
            f"Random puts of {size:,} B, and then reads",
            shape,
            load.compare_and_read,
            together=True,
            rounds=rounds,
        ),
        Workload(
            f"sequential-{label}",
            f"Sequential puts of {size:,} B",
            shape,
            ASCENDING,
            rounds=rounds,
        ),
    ]


MAIN = [
    Workload(
        "load",
        "Random puts of 4 KB at RocksDB's default sizes",
        LOAD,
        load.compare_and_read,
        WITH_BLOBDB,
        together=True,
    ),
    Workload(
        "deep", "Random puts of 4 KB, 600 times the memtable", DEEP, engines=WITH_BLOBDB
    ),
    Workload("small", "Random puts of 200 B, with LZ4 and Bloom filters", SMALL),
    Workload(
        "service",
        "Uneven puts and Gets in 20 DBs of 8 families",
        service.SHAPE,
        service.compare,
        others=("blobdb", "universal", "tiers-off", "auto", "shale-blobdb"),
    ),
]

FULL = [
    *MAIN,
    Workload("paper8", "The puts of load, with 8 MiB memtables and SSTs", PAPER_8),
    Workload("capped", "paper8 on a capped disk", PAPER_8, capped.compare, rounds=1),
    Workload(
        "arrivals",
        "The puts of load, arriving at 80% of stock's mean rate on it",
        LOAD,
        arrivals.compare,
    ),
    Workload(
        "tiers-off",
        "Instructions for the same work, on stock and on Shale with no settings",
        replace(LOAD, puts=instructions.KEYS, value_size=100),
        instructions.compare,
        ("stock", "tiers-off"),
        others=(),
        rounds=1,
    ),
    *(w for label, size in VALUE_SIZES.items() for w in of_value_size(label, size)),
    Workload("zipfian", "Zipfian overwrites of 4 KB", FIFTH, ZIPFIAN),
    Workload(
        "ycsb",
        "YCSB with records of 4 KB. The baseline is Shale's jar with no settings",
        FIFTH,
        ycsb.compare,
        ("tiers-off", "shale"),
        others=("auto", "shale-blobdb", "shale-l0", "shale-remote"),
        together=True,
    ),
    Workload("cost-4g", "load, with 4 GB", replace(LOAD, puts=1_000_000), rounds=1),
    Workload("cost-40g", "load, with 40 GB", replace(LOAD, puts=10_000_000), rounds=1),
]

REMOTE = Workload(
    "remote",
    "Random reads: SSTs on the SSD, and in a shale-server over shm",
    replace(LOAD, puts=remote_reads.KEYS, value_size=1000),
    remote_reads.compare,
    ("stock", "shale-remote"),
    others=(),
)

BY_NAME_ONLY = [
    Workload("load-capped", "load on a capped disk", LOAD, capped.compare, rounds=1),
    Workload(
        "load-reread",
        "load, with a read-only phase before the reads",
        LOAD,
        partial(load.compare_and_read, phase_millis=20_000),
        together=True,
    ),
    Workload(
        "overwrite",
        "load, with three puts for each key",
        replace(LOAD, puts=3 * LOAD.puts, puts_per_key=3),
    ),
    Workload("small-threads", "small, from 8 threads", replace(SMALL, threads=8)),
    Workload("small-ascending", "Ascending puts of 200 B", SMALL, ASCENDING),
    Workload("tiny", "small, with values of 100 B", replace(SMALL, value_size=100)),
    Workload("small-zipfian", "Zipfian overwrites of 200 B", SMALL, ZIPFIAN),
    Workload(
        "deep-l0",
        "Reads of an L0 of many rows, all on the fast device",
        LOAD.scaled(0),  # Its size is in rows.
        deep_l0.compare,
        ("stock", "bloom", "shale"),
        others=(),
    ),
    Workload(
        "wal",
        "Synced puts of 200 B",
        replace(LOAD, puts=wal.PUTS, value_size=200),
        wal.compare,
        others=(),
    ),
    Workload(
        "checkpoint",
        "Checkpoints of load's DB at a fiftieth of its sizes, with no writes between",
        LOAD.scaled(0.02),
        checkpoints.compare,
        ("stock", "shale", "shale-remote"),
        others=("tiers-off", "auto"),
        together=True,
    ),
    REMOTE,
    replace(
        REMOTE,
        name="tls",
        about="A load and random reads of remote SSTs, over tcp and over tls",
        measure=remote_reads.compare_servers,
        engines=("shale-tcp", "shale-tls"),
        together=True,
    ),
    replace(
        REMOTE,
        name="mirror",
        about="A load and random reads of remote SSTs, on one server and on two",
        measure=remote_reads.compare_servers,
        engines=("shale-remote", "shale-mirror"),
        together=True,
    ),
]

# With no settings our library behaves as stock, so the demo needs no second build.
DEMO = [
    Workload(
        "demo-load",
        "Random puts of 4 KB",
        replace(LOAD, puts=1_500_000, l0_size=int(0.6 * GIB)),
        engines=("tiers-off", "auto", "shale"),
        shown=(load.THROUGHPUT, load.WORST_SECOND, load.SETTLED, counts.SSD),
        one_disk=True,
    ),
    replace(REMOTE, name="demo-remote", engines=("tiers-off", "shale-remote")),
]

ON_NVM = {w.name: w for w in [*FULL, *BY_NAME_ONLY]}


def on_one_disk(name: str) -> Workload:
    workload = ON_NVM[name]
    return replace(
        workload,
        name=f"ssd-{name}",
        about=f"{workload.about}; with the WAL on the SSD too",
        engines=tuple("auto" if e == "shale" else e for e in workload.engines),
        one_disk=True,
    )


SSD = [
    replace(on_one_disk("load"), measure=partial(load.compare_and_read, confine=True)),
    *map(on_one_disk, ["deep", "small", "service", "ycsb"]),
]
SSD_BY_NAME = map(on_one_disk, ["overwrite", "load-capped", "cost-40g"])

WORKLOADS = ON_NVM | {w.name: w for w in [*SSD, *SSD_BY_NAME, *DEMO]}
PROFILES = {"short": MAIN, "ssd": SSD, "counts": MAIN, "full": FULL, "demo": DEMO}
