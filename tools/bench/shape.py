"""How much a workload writes, and the sizes and options of its DB."""

from dataclasses import dataclass, replace

MIB = 1 << 20
GIB = 1 << 30
KEY_SIZE = 16

LZ4 = "compression=kLZ4Compression"
UNCOMPRESSED = "compression=kNoCompression"
BLOOM = "block_based_table_factory={filter_policy=bloomfilter:10}"


@dataclass(frozen=True)
class Shape:
    """The defaults are those of the workload `load`."""

    puts: int = 2_500_000
    puts_per_key: int = 1
    value_size: int = 4096
    l0_size: int = GIB  # With 0, Shale chooses.
    memtable: int = 64 * MIB  # And the size of an SST.
    base_level: int = 256 * MIB
    threads: int = 1
    storage: tuple[str, ...] = (
        UNCOMPRESSED,
        "use_direct_io_for_flush_and_compaction=1",
    )

    @property
    def data_bytes(self) -> int:
        return self.puts * (KEY_SIZE + self.value_size)

    def scaled(self, factor: float) -> "Shape":
        """The data and every size alike, down to the least that a DB accepts."""
        return replace(
            self,
            puts=max(int(self.puts * factor), 100),
            l0_size=self.l0_size and max(int(self.l0_size * factor), 4 * MIB),
            memtable=max(int(self.memtable * factor), 64 << 10),
            base_level=max(int(self.base_level * factor), 256 << 10),
        )

    def with_values(self, size: int) -> "Shape":
        """The same number of bytes, in values of another size."""
        return replace(self, value_size=size, puts=self.data_bytes // (KEY_SIZE + size))

    def options(self) -> list[str]:
        """As in RocksDB's options string."""
        return [
            f"write_buffer_size={self.memtable}",
            f"target_file_size_base={self.memtable}",
            f"max_bytes_for_level_base={self.base_level}",
            "max_background_jobs=4",
            "level_compaction_dynamic_level_bytes=1",
            # db_bench's defaults, where they are not the library's.
            "enable_pipelined_write=1",
            f"delayed_write_rate={8 * MIB}",
            *self.storage,
        ]


LOAD = Shape()
FIFTH = LOAD.scaled(0.2)
PAPER_8 = replace(LOAD, memtable=8 * MIB, base_level=32 * MIB)
DEEP = replace(PAPER_8, puts=1_250_000, l0_size=128 * MIB)
SMALL = Shape(puts=16_000_000, value_size=200, l0_size=256 * MIB, storage=(LZ4, BLOOM))
