"""The report, in Markdown."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from report import tables
from results import Results
from workloads import WORKLOADS


def sections(results: Results, timed: bool, aligned: bool = False) -> Iterator[str]:
    for name in results.workloads:
        yield f"{WORKLOADS[name].about}."
        yield tables.as_markdown(tables.figures(results, name, timed), aligned)
    if not timed and len(stats := tables.stats(results)) > 1:
        yield tables.as_markdown(stats, aligned)
    for step, note in results.notes.items():
        yield f"**{step} {' '.join(note.split())[:400]}**"
    yield "\n".join(f"- {name}: {value}" for name, value in results.conditions.items())


def write(results: Results, timed: bool, out: Path) -> Path:
    parts = ["# Shale beside stock RocksDB", *sections(results, timed)]
    picture = out / "throughput.png"
    picture.unlink(missing_ok=True)
    if timed and find_spec("matplotlib"):
        from report import plot

        if plot.draw(results, picture):
            parts.insert(1, f"![Puts in each second of load]({picture.name})")
    path = out / "report.md"
    path.write_text("\n\n".join(parts) + "\n")
    return path
