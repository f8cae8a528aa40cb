"""Reads a DB's LOG."""

import json
import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "dev"))
import closing_stats


@dataclass(frozen=True)
class Log:
    text: str
    until: float = math.inf  # Unix time. Later events are left out.

    @staticmethod
    def of(db: Path, until: float = math.inf) -> "Log":
        """The LOG of the last open."""
        return Log((db / "LOG").read_text(errors="replace"), until)

    def events(self, name: str) -> list[dict[str, Any]]:
        pattern = rf'EVENT_LOG_v1 (\{{.*"event": "{name}".*\}})$'
        found = map(json.loads, re.findall(pattern, self.text, re.MULTILINE))
        return [event for event in found if event["time_micros"] / 1e6 <= self.until]

    def settled_at(self) -> float:
        """When the last flush or compaction ended. db_bench itself idles longer."""
        ends = self.events("flush_finished") + self.events("compaction_finished")
        return max((int(event["time_micros"]) for event in ends), default=0) / 1e6

    def stats(self) -> dict[str, float]:
        """`shale.stats` as the DB closed."""
        return dict(closing_stats.in_text(self.text))
