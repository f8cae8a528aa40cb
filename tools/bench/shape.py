"""How much a workload writes, and the sizes and options of its DB."""

from dataclasses import dataclass, replace

MIB = 1 << 20
GIB = 1 << 30
KEY_SIZE = 16


@dataclass(frozen=True)
class Shape:
    """The defaults are those of the workload `load`."""

    puts: int = 2_500_000
    value_size: int = 4096
    l0_size: int = GIB
    memtable: int = 64 * MIB  # And the size of an SST.
    base_level: int = 256 * MIB
    threads: int = 1
    lz4: bool = False

    @property
    def data_bytes(self) -> int:
        return self.puts * (KEY_SIZE + self.value_size)

    def scaled(self, factor: float) -> "Shape":
        """The data and every size alike, down to the least that a DB accepts."""
        return replace(
            self,
            puts=max(int(self.puts * factor), 100),
            l0_size=max(int(self.l0_size * factor), 4 * MIB),
            memtable=max(int(self.memtable * factor), 64 << 10),
            base_level=max(int(self.base_level * factor), 256 << 10),
        )

    def with_values(self, size: int) -> "Shape":
        """The same number of bytes, in values of another size."""
        return replace(self, value_size=size, puts=self.data_bytes // (KEY_SIZE + size))

    def options(self) -> dict[str, int]:
        """By the names that db_bench and an options string share."""
        return {
            "write_buffer_size": self.memtable,
            "target_file_size_base": self.memtable,
            "max_bytes_for_level_base": self.base_level,
            "max_background_jobs": 4,
            "use_direct_io_for_flush_and_compaction": 1,
            "level_compaction_dynamic_level_bytes": 1,
            # db_bench's defaults, where they are not the library's.
            "enable_pipelined_write": 1,
            "delayed_write_rate": 8 * MIB,
        }


LOAD = Shape()
PAPER_8 = replace(LOAD, memtable=8 * MIB, base_level=32 * MIB)
SMALL = LOAD.scaled(0.2)
