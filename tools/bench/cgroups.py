"""Runs programs in a new cgroup, of version 1 or 2, with some limits."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from errors import Unavailable

NUMBERS = itertools.count()


@dataclass(frozen=True)
class Limits:
    """Each version's controller, and what to write to which of its files."""

    v1: str
    v1_files: dict[str, str]
    v2: str
    v2_files: dict[str, str]


def place(mounts: str, own_groups: str, limits: Limits) -> tuple[Path, dict[str, str]]:
    """Returns where to make the cgroup, and its files."""
    for line in mounts.splitlines():
        _, mount, kind, options = line.split()[:4]
        if kind == "cgroup" and limits.v1 in options.split(","):
            groups = (entry.split(":", 2) for entry in own_groups.splitlines())
            own = next(p for _, names, p in groups if limits.v1 in names.split(","))
            # In a container the mount's root is already the process's own group.
            below = Path(mount + own)
            return below if below.is_dir() else Path(mount), limits.v1_files
        enabled = Path(mount) / "cgroup.subtree_control"
        if kind == "cgroup2" and limits.v2 in enabled.read_text().split():
            return Path(mount), limits.v2_files
    raise Unavailable(
        f"no {limits.v1} cgroup is mounted, "
        f"and the root's cgroup.subtree_control lacks {limits.v2}"
    )


@contextmanager
def launcher(limits: Limits) -> Iterator[tuple[str, ...]]:
    """Yields a command that runs a program in the cgroup."""
    if os.geteuid() != 0:
        raise Unavailable(f"a cgroup that limits {limits.v2} needs root")
    parent, files = place(
        Path("/proc/self/mounts").read_text(),
        Path("/proc/self/cgroup").read_text(),
        limits,
    )
    group = parent / f"shale-bench-{os.getpid()}-{next(NUMBERS)}"
    try:
        try:
            group.mkdir()
            for name, limit in files.items():
                (group / name).write_text(limit)
        except OSError as error:
            raise Unavailable(f"no cgroup can limit {limits.v2}: {error}") from None
        yield ("sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs"))
    finally:
        if group.exists():
            group.rmdir()


def memory(size: int) -> Limits:
    return Limits(
        "memory",
        {"memory.limit_in_bytes": str(size)},
        "memory",
        {"memory.max": str(size)},
    )
