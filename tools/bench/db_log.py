"""Reads a DB's LOG."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Compaction:
    started: float  # Unix time.
    ended: float
    input_bytes: int
    from_l0: bool  # To a deeper level, and not from L0 to L0.


class Log:
    def __init__(self, text: str) -> None:
        self.text = text

    @staticmethod
    def of(db: Path) -> "Log":
        """The LOG of the last open."""
        return Log((db / "LOG").read_text(errors="replace"))

    def events(self, name: str) -> list[dict[str, Any]]:
        pattern = rf'EVENT_LOG_v1 (\{{.*"event": "{name}".*\}})$'
        return [json.loads(e) for e in re.findall(pattern, self.text, re.MULTILINE)]

    def settled_at(self) -> float:
        """When the last flush or compaction ended. db_bench itself idles longer."""
        ends = self.events("flush_finished") + self.events("compaction_finished")
        return max((int(event["time_micros"]) for event in ends), default=0) / 1e6

    def compactions(self) -> list[Compaction]:
        ends = {e["job"]: e for e in self.events("compaction_finished")}
        return [
            Compaction(
                event["time_micros"] / 1e6,
                ends[event["job"]]["time_micros"] / 1e6,
                event["input_data_size"],
                bool(event.get("files_L0")) and ends[event["job"]]["output_level"] > 0,
            )
            for event in self.events("compaction_started")
            if event["job"] in ends
        ]

    def row_bytes(self) -> int:
        """All that flushes wrote as cells."""
        return sum(map(int, re.findall(r"Shale row: .*, (\d+) bytes", self.text)))

    def counters(self) -> dict[str, int]:
        closing = "".join(re.findall("Shale stats at close:(.*)", self.text))
        return {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", closing)}

    def crc(self) -> str:
        found = re.search(r"Fast CRC32 supported: (Not|Supported)", self.text)
        return {"Not": "software", "Supported": "hardware"}[found[1]] if found else ""
