"""The command lines of db_bench and the driver, which give a DB the same options."""

from collections.abc import Iterable

from engine import BIN, TWO_SUBCOMPACTIONS, UNIVERSAL, Engine
from process import Run, run
from shape import BLOOM, KEY_SIZE, LZ4, UNCOMPRESSED, Shape
from sites import Site

# db_bench spells every other option as an options string does.
DB_BENCH_SPELLING = {
    BLOOM: "bloom_bits=10",
    LZ4: "compression_type=lz4",
    UNCOMPRESSED: "compression_type=none",
    UNIVERSAL: "compaction_style=1",
    TWO_SUBCOMPACTIONS: "subcompactions=2",
}


def as_flags(options: Iterable[str]) -> list[str]:
    return [f"--{DB_BENCH_SPELLING.get(option, option)}" for option in options]


def db_bench(engine: Engine, site: Site, flags: list[str], total_ops: int = 0) -> Run:
    """A later flag replaces an earlier one, and the engine's come last."""
    command = [str(BIN / "db_bench"), f"--db={site.db}"]
    if wal_dir := site.wal_dir(engine):
        command.append(f"--wal_dir={wal_dir}")
    if total_ops:
        command += ["--report_interval_seconds=1", f"--report_file={site.report}"]
    return run(engine, site, [*command, *flags, *as_flags(engine.options)], total_ops)


def db_bench_flags(shape: Shape) -> list[str]:
    return [
        *as_flags(shape.options()),
        f"--key_size={KEY_SIZE}",
        f"--value_size={shape.value_size}",
        f"--num={shape.puts // shape.puts_per_key}",
        f"--threads={shape.threads}",
        f"--writes={shape.puts // shape.threads}",
        "--seed=1",
    ]


def options_string(engine: Engine, site: Site, shape: Shape, reads: bool) -> str:
    """Reads are direct, unless the engine has a page cache of its own."""
    options = [*shape.options(), f"use_direct_reads={int(reads)}", *engine.options]
    if wal_dir := site.wal_dir(engine):
        options.append(f"wal_dir={wal_dir}")
    return ";".join(options)


def driver(engine: Engine, site: Site, shape: Shape, job: str, **more: object) -> Run:
    arguments = {
        "db": site.db,
        "options": options_string(engine, site, shape, reads=job == "read"),
        "num": shape.puts,
        "value_size": shape.value_size,
        "report_file": site.report,
        **more,
    }
    command = [str(BIN / "bench_driver"), job]
    command += [f"{name}={value}" for name, value in arguments.items()]
    return run(engine, site, command, shape.puts if job in ("write", "arrive") else 0)
