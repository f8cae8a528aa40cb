"""The engines: a library, Shale's settings and db_bench flags for each."""

from dataclasses import dataclass, replace
from pathlib import Path

from shape import MIB, Shape

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BIN = BUILD / "release/bin"
SHALE_LIBRARY = BUILD / "release/lib"
STOCK_LIBRARY = BUILD / "stock/lib"
JAR = BUILD / "release/java/target/shale-rocksdbjni.jar"

NEWEST_VERSION = "11.8.1"
# Shale's base level, in units of l0_size.
BASE_OVER_L0 = 3.5


@dataclass(frozen=True)
class Engine:
    name: str
    library: Path = SHALE_LIBRARY  # The folder with librocksdb.so.
    settings: str = ""  # Empty for stock behaviour. A site fills in {fast}.
    flags: tuple[str, ...] = ()  # For db_bench.
    remote: bool = False  # Whether its site has a shale-server.
    driver: Path = BIN / "bench_driver"
    launcher: tuple[str, ...] = ()  # A command that runs the program.

    @property
    def on_nvm(self) -> bool:
        return "nvm_dir" in self.settings


def tuned_flags(shape: Shape) -> tuple[str, ...]:
    """L0 and the base level are as wide as Shale's."""
    files = max(4, shape.l0_size // shape.memtable)
    return (
        f"--max_bytes_for_level_base={int(BASE_OVER_L0 * shape.l0_size)}",
        f"--level0_file_num_compaction_trigger={files}",
        f"--level0_slowdown_writes_trigger={max(20, 2 * files)}",
        f"--level0_stop_writes_trigger={max(36, 3 * files)}",
        "--subcompactions=2",
        f"--delayed_write_rate={256 * MIB}",
    )


def engines(shape: Shape) -> dict[str, Engine]:
    """By the names that the command line and the results use."""
    matrix = f"l0_size={shape.l0_size}"
    nvm = f"{matrix};nvm_dir={{fast}};nvm_allow_volatile=true"
    stock = Engine("stock", STOCK_LIBRARY)
    every = [
        stock,
        replace(stock, name="tuned", flags=tuned_flags(shape)),
        replace(stock, name="universal", flags=("--compaction_style=1",)),
        Engine("newest"),  # newest.py gives it its library and driver.
        Engine("tiers-off"),
        Engine("shale", settings=nvm),
        Engine("shale-l0", settings=matrix),
        Engine("shale-remote", settings=nvm, remote=True),
        Engine("placed", settings=f"{nvm};ablate=columns,wide_levels,hints,filters"),
        Engine("columns", settings=f"{nvm};ablate=wide_levels,hints,filters"),
        Engine("wide-levels", settings=f"{nvm};ablate=hints,filters"),
        Engine("hints", settings=f"{nvm};ablate=filters"),
    ]
    return {engine.name: engine for engine in every}


TITLES = {
    "stock": "stock 9.10.0",
    "tuned": "tuned stock",
    "universal": "stock, universal",
    "newest": f"stock {NEWEST_VERSION}",
    "tiers-off": "tiers off",
    "shale": "Shale",
    "shale-l0": "Shale, l0_size alone",
    "shale-remote": "Shale, remote tier",
    "placed": "L0 placed on NVM",
    "columns": "+ columns",
    "wide-levels": "+ wide levels",
    "hints": "+ hints",
}


def title(name: str) -> str:
    return TITLES.get(name, name)
