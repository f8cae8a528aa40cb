"""Holds the direction of includes. docs/design.md has the reasons."""

import re
from pathlib import Path

# A folder may include itself and those after it.
LAYERS = ["api", "db", "table", "env", "wal", "nvm_l0", "remote", "base"]


def may_include(file: Path, header: Path) -> bool:
    folder, target = file.parts[0], header.parts[0]
    if folder in ("patches", "hooks", "include"):
        return target == "hooks" if folder == "patches" else target.endswith(".h")
    if folder not in LAYERS:
        return True
    if target == "hooks":
        # Hooks only declare; the folder that a matter belongs to defines them.
        return file.suffix == ".cc" and folder not in ("remote", "base")
    if target.endswith(".h"):
        return folder == "api"
    return target in LAYERS[LAYERS.index(folder) :] and (
        folder != "table" or target in ("table", "base")
    )


def report_misplaced_includes(root: Path, files: list[Path]) -> bool:
    """Returns whether there are none."""
    misplaced = [
        f"{file} must not include {header}"
        for file in files
        if file.suffix in (".cc", ".h", ".patch")
        for header in re.findall(r'#include "shale/(.+)"', (root / file).read_text())
        if not may_include(file, Path(header))
    ]
    print(*misplaced, sep="\n", end="\n" if misplaced else "")
    return not misplaced
