"""Finds what an engine's bytecode needs of org.rocksdb, and Shale's jar lacks.

The JVM links lazily, so a job that passes says nothing of the calls that it did
not make.
"""

import struct
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from trial import expect

PACKAGE = "org/rocksdb/"

# The constant pool, in section 4.4 of the JVM's specification.
UTF8, LONG, DOUBLE, CLASS = 1, 5, 6, 7
MEMBER_REFERENCES = (9, 10, 11)
LAYOUTS = {3: "I", 4: "I", LONG: "Q", DOUBLE: "Q", 15: "BH"}
LAYOUTS |= dict.fromkeys((UTF8, CLASS, 8, 16, 19, 20), "H")
LAYOUTS |= dict.fromkeys((*MEMBER_REFERENCES, 12, 17, 18), "HH")
PUBLIC, PROTECTED, BRIDGE = 0x1, 0x4, 0x40


@dataclass
class JavaClass:
    """A member is NAME:DESCRIPTOR. A use with an empty one is of the class itself."""

    parents: list[str]
    members: dict[str, int] = field(default_factory=dict)  # To their access flags.
    uses: set[tuple[str, str]] = field(default_factory=set)


def parse(code: bytes) -> JavaClass:
    stream = BytesIO(code[8:])

    def read(layout: str = "H") -> tuple[int, ...]:
        return struct.unpack(f">{layout}", stream.read(struct.calcsize(f">{layout}")))

    pool: dict[int, tuple[int, ...]] = {}
    texts: dict[int, str] = {}
    index, (count,) = 1, read()
    while index < count:
        (tag,) = read("B")
        pool[index] = (tag, *read(LAYOUTS[tag]))
        if tag == UTF8:
            texts[index] = stream.read(pool[index][1]).decode(errors="replace")
        index += 2 if tag in (LONG, DOUBLE) else 1

    def name(index: int) -> str:
        return ":".join(texts[part] for part in pool[index][1:])

    _, _, parent, interfaces = read("4H")
    parsed = JavaClass([name(i) for i in (parent, *read(f"{interfaces}H")) if i])
    for _ in ("fields", "methods"):
        for _ in range(*read()):
            access, member, descriptor, attributes = read("4H")
            parsed.members[f"{texts[member]}:{texts[descriptor]}"] = access
            for _ in range(attributes):
                stream.read(read("HI")[1])
    for index, (tag, *parts) in pool.items():
        if tag == CLASS:
            parsed.uses.add((name(index), ""))
        elif tag in MEMBER_REFERENCES:
            parsed.uses.add((name(parts[0]), name(parts[1])))
    return parsed


def classes(jars: Iterable[Path]) -> dict[str, JavaClass]:
    """Those that name org.rocksdb."""
    found = {}
    for jar in jars:
        with zipfile.ZipFile(jar) as archive:
            for entry in archive.namelist():
                code = archive.read(entry) if entry.endswith(".class") else b""
                if PACKAGE.encode() in code:
                    found[entry.removesuffix(".class")] = parse(code)
    return found


def offers(known: dict[str, JavaClass], owner: str, member: str) -> bool:
    """Whether `owner` has the member from a class of org.rocksdb."""
    if owner not in known:
        return False
    access = known[owner].members.get(member, 0)
    if owner.startswith(PACKAGE) and (not member or access & (PUBLIC | PROTECTED)):
        return True
    inherited = bool(member) and not member.startswith("<init>")
    return inherited and any(offers(known, p, member) for p in known[owner].parents)


def overrides(known: dict[str, JavaClass], owner: str) -> list[str]:
    """Leaves out a bridge that differs from one of them only by its return type."""
    members = known[owner].members
    found = [member for member in members if offers(known, owner, member)]
    written = {m.partition(")")[0] for m in found if not members[m] & BRIDGE}
    return [
        m for m in found if not (members[m] & BRIDGE and m.partition(")")[0] in written)
    ]


def expect_linkage(engine: Iterable[Path], stock: Path, shale: Path) -> int:
    """Checks each class, field and method of `stock` that the `engine` jars use or
    override, and returns how many there are. `stock` is the engine's own RocksJava.
    """
    users = classes(engine)
    before, after = users | classes([stock]), users | classes([shale])
    uses = {use for user in users.values() for use in user.uses}
    uses |= {(name, member) for name in users for member in overrides(before, name)}
    needed = [use for use in sorted(uses) if offers(before, *use)]
    expect(needed, "the engine's jars do not use org.rocksdb")
    missing = [" ".join(use) for use in needed if not offers(after, *use)]
    expect(not missing, "\n  ".join([f"{shale.name} lacks:", *missing]))
    return len(needed)
