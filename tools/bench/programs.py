"""The command lines of db_bench and the driver, which give a DB the same options."""

from engine import BIN, Engine
from process import Run, run
from shape import KEY_SIZE, Shape
from sites import Site


def db_bench(engine: Engine, site: Site, flags: list[str], total_ops: int = 0) -> Run:
    """A later flag replaces an earlier one, and the engine's come last."""
    command = [str(BIN / "db_bench"), f"--db={site.db}"]
    if wal_dir := site.wal_dir(engine):
        command.append(f"--wal_dir={wal_dir}")
    if total_ops:
        command += ["--report_interval_seconds=1", f"--report_file={site.report}"]
    return run(engine, site, [*command, *flags, *engine.flags], total_ops)


def db_bench_flags(shape: Shape) -> list[str]:
    return [
        *(f"--{name}={value}" for name, value in shape.options().items()),
        f"--compression_type={'lz4' if shape.lz4 else 'none'}",
        f"--key_size={KEY_SIZE}",
        f"--value_size={shape.value_size}",
        f"--num={shape.puts}",
        f"--threads={shape.threads}",
        f"--writes={shape.puts // shape.threads}",
        "--seed=1",
    ]


def options_string(engine: Engine, site: Site, shape: Shape, reads: bool) -> str:
    """Reads are direct, so what a load left in the page cache is no factor."""
    options: dict[str, object] = {
        **shape.options(),
        "compression": "kLZ4Compression" if shape.lz4 else "kNoCompression",
        "use_direct_reads": int(reads),
    }
    if wal_dir := site.wal_dir(engine):
        options["wal_dir"] = wal_dir
    return ";".join(f"{name}={value}" for name, value in options.items())


def driver(engine: Engine, site: Site, shape: Shape, job: str, **more: object) -> Run:
    arguments = {
        "db": site.db,
        "options": options_string(engine, site, shape, reads=job == "read"),
        "num": shape.puts,
        "value_size": shape.value_size,
        "report_file": site.report,
        **more,
    }
    command = [str(engine.driver), job, *(f"{k}={v}" for k, v in arguments.items())]
    return run(engine, site, command, shape.puts if job in ("write", "arrive") else 0)
