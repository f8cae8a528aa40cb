"""Writes report.md."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from engine import title
from report import paper, tables, targets
from report.tables import as_markdown
from results import Results
from workloads import WORKLOADS

METHOD = """\
A figure is the median of its rounds, with their range, and each ratio is taken within a
round. A figure with no range had one round, or the same value in each.
The baseline is RocksDB 9.10.0, unpatched and built with Shale's flags; for YCSB it is
Shale's jar with no settings. Every engine's WAL is on the fast device.
docs/benchmarks.md gives the method."""

PAPER = """\
The MatrixKV paper wrote 80 GB, with 8 GB of Optane and a SATA SSD. The ratios
are to stock unless they say otherwise, and above 1
is better."""


def pictures(results: Results, out: Path) -> Iterator[str]:
    if find_spec("matplotlib") is None:
        yield "There are no plots: matplotlib is missing. `make bench` installs it."
        return
    from report import plots

    for file, caption in plots.draw(results, out).items():
        yield f"![{caption}]({file})"


def checksums(results: Results) -> Iterator[str]:
    kinds: dict[str, set[str]] = {}
    for rounds in results.workloads.values():
        for engine, measured in (item for r in rounds for item in r.items()):
            if measured.crc:
                kinds.setdefault(measured.crc, set()).add(title(engine))
    for kind, engines in sorted(kinds.items()):
        yield f"The CRC is in {kind} for: {'; '.join(sorted(engines))}."


def sections(results: Results, out: Path) -> Iterator[str]:
    yield "# Shale against stock RocksDB"
    yield f"**NVM: {results.conditions['NVM']}.**"
    if (scale := results.conditions["SCALE"]) != "1":
        yield f"**Every size is scaled by {scale}. The targets are for a scale of 1.**"
    yield METHOD
    yield from pictures(results, out)

    yield "## Targets"
    yield as_markdown(targets.table(results, measured_only=True))
    unmeasured = {row[0]: 0 for row in targets.table(results) if not row[3]}
    if unmeasured:
        yield f"These have targets that were not measured: {'; '.join(unmeasured)}."
    for step, note in results.notes.items():
        yield f"- {step} {' '.join(note.split())[:400]}"

    yield "## Beside the paper"
    yield PAPER
    yield as_markdown(paper.table(results))

    yield "## Workloads"
    for name in (name for name in WORKLOADS if name in results.workloads):
        workload = WORKLOADS[name]
        yield f"### {name}"
        yield f"{workload.about}."
        for engine in results.engines(name):
            if any(m.crc == "software" for m in results.measurements(name, engine)):
                yield (
                    f"**This build of {title(engine)} has a software CRC, which slows "
                    "its WAL, so a ratio to it flatters Shale.**"
                )
        yield as_markdown(tables.figures(results, workload))
        if len(results.engines(name)) > 2:
            yield as_markdown(tables.ratios(results, workload))

    yield "## The machine and the programs"
    shown = [[k, v] for k, v in results.conditions.items() if not k.endswith("_DIR")]
    yield as_markdown([["", ""], *shown])
    yield "A program is named by the start of its SHA-256."
    yield from checksums(results)


def write(results: Results, out: Path) -> Path:
    path = out / "report.md"
    path.write_text("\n\n".join(sections(results, out)) + "\n")
    return path
