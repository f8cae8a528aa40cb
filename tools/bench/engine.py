"""The engines: a library, Shale's settings and RocksDB's options for each."""

from dataclasses import dataclass, replace
from pathlib import Path

from shape import BLOOM, MIB, Shape

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BIN = BUILD / "release/bin"
SHALE_LIBRARY = BUILD / "release/lib"
STOCK_LIBRARY = BUILD / "stock/lib"
JAR = BUILD / "release/java/target/shale-rocksdbjni.jar"

UNIVERSAL = "compaction_style=kCompactionStyleUniversal"
TWO_SUBCOMPACTIONS = "max_subcompactions=2"
BLOBS = (
    "enable_blob_files=1",
    "min_blob_size=1024",
    "enable_blob_garbage_collection=1",
)


@dataclass(frozen=True)
class Engine:
    name: str
    library: Path = SHALE_LIBRARY  # The folder with librocksdb.so.
    settings: str = ""  # Empty for stock behaviour. A site fills in {fast}.
    options: tuple[str, ...] = ()  # They replace the shape's.
    remote: bool = False  # Whether its site has a shale-server.
    transport: str = "shm"  # To that server.
    mirror: bool = False  # Whether it has a second one.
    launcher: tuple[str, ...] = ()  # A command that runs the program.
    one_disk: bool = False  # Whether its WAL is on the disk, unless nvm_dir has it.

    @property
    def on_nvm(self) -> bool:
        return "nvm_dir" in self.settings

    def with_settings(self, more: str) -> "Engine":
        """A key in `more` replaces its own. An engine with no settings gets none."""
        if not self.settings:
            return self
        pairs = filter(str.strip, f"{self.settings};{more}".split(";"))
        by_key = {pair.partition("=")[0].strip(): pair for pair in pairs}
        return replace(self, settings=";".join(by_key.values()))


def tuned_options(shape: Shape) -> tuple[str, ...]:
    """L0 and the base level are as wide as Shale's."""
    files = max(4, shape.l0_size // shape.memtable)
    return (
        f"max_bytes_for_level_base={int(3.5 * shape.l0_size)}",
        f"level0_file_num_compaction_trigger={files}",
        f"level0_slowdown_writes_trigger={max(20, 2 * files)}",
        f"level0_stop_writes_trigger={max(36, 3 * files)}",
        TWO_SUBCOMPACTIONS,
        f"delayed_write_rate={256 * MIB}",
    )


def engines(shape: Shape) -> dict[str, Engine]:
    """By the names that the command line and the results use."""
    matrix = f"l0_size={shape.l0_size};" if shape.l0_size else ""
    nvm = matrix + "nvm_dir={fast};nvm_allow_volatile=true"
    every = [
        Engine("stock", STOCK_LIBRARY),
        Engine("blobdb", STOCK_LIBRARY, options=BLOBS),
        Engine("bloom", STOCK_LIBRARY, options=(BLOOM,)),
        Engine("tuned", STOCK_LIBRARY, options=tuned_options(shape)),
        Engine("universal", STOCK_LIBRARY, options=(UNIVERSAL,)),
        Engine("tiers-off"),
        Engine("auto", settings="auto"),
        Engine("shale", settings=nvm),
        Engine("shale-blobdb", settings=nvm, options=BLOBS),
        Engine("shale-l0", settings=matrix),
        Engine("shale-remote", settings=nvm, remote=True),
        Engine("shale-mirror", settings=nvm, remote=True, mirror=True),
        Engine("shale-tcp", settings=nvm, remote=True, transport="tcp"),
        Engine("shale-tls", settings=nvm, remote=True, transport="tls"),
    ]
    return {engine.name: engine for engine in every}


TITLES = {
    "stock": "stock",
    "blobdb": "stock with BlobDB",
    "bloom": "stock with Bloom filters",
    "tuned": "tuned stock",
    "universal": "stock, universal",
    "tiers-off": "tiers off",
    "auto": "Shale, `auto`",
    "shale": "Shale, NVM",
    "shale-blobdb": "Shale, NVM and BlobDB",
    "shale-l0": "Shale, `l0_size` alone",
    "shale-remote": "Shale, remote tier",
    "shale-mirror": "Shale, mirror",
    "shale-tcp": "Shale, `tcp`",
    "shale-tls": "Shale, `tls`",
}


def title(name: str) -> str:
    return TITLES.get(name, name)
