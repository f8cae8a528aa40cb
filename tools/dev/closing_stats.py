"""Reads the `shale.stats` that a DB writes to its LOG as it closes."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path


def in_text(text: str) -> Counter[str]:
    """The sum over every close in `text`."""
    total: Counter[str] = Counter()
    for line in re.findall("Shale stats at close:(.*)", text):
        total.update({name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", line)})
    return total


def in_logs(logs: Iterable[Path]) -> Counter[str]:
    """The sum over every close in those of `logs` that are files."""
    total: Counter[str] = Counter()
    for log in filter(Path.is_file, logs):
        total.update(in_text(log.read_text(errors="replace")))
    return total
