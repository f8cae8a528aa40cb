"""Reads the lists of the tests that may fail with the tiers on.

excused/SUITE.txt has one test to a line:

    FIXTURE.TEST[/INSTANCES]  WHERE  CATEGORY  REASON

INSTANCES and WHERE are lists with commas. A case is excused only if it first
fails at one of the places in WHERE, so that it cannot hide another fault.
"""

from dataclasses import dataclass
from pathlib import Path

from case import Case

FOLDER = Path(__file__).resolve().parent / "excused"
CATEGORIES = ("shape", "placement", "encoding")


@dataclass(frozen=True)
class Excuse:
    suite: str
    test: str
    instances: frozenset[str]  # Empty for all.
    places: frozenset[str]
    category: str

    def covers(self, case: Case) -> bool:
        fixture, _, rest = case.name.partition(".")
        test, _, instance = rest.partition("/")
        return (
            case.suite == self.suite
            and f"{fixture.rpartition('/')[2]}.{test}" == self.test
            and (not self.instances or instance in self.instances)
        )


def read_excuses(suite: str, cases: list[Case]) -> dict[Case, Excuse]:
    """Raises ValueError for a line that is malformed, repeated or stale."""
    file = FOLDER / f"{suite}.txt"
    lines = file.read_text().splitlines() if file.exists() else []
    excuses: dict[Case, Excuse] = {}
    for number, line in enumerate(lines, 1):
        words = line.split(maxsplit=3)
        if len(words) != 4 or words[2] not in CATEGORIES:
            raise ValueError(
                f"{file}:{number}: expected a test, where it fails, "
                f"one of {', '.join(CATEGORIES)}, and a reason"
            )
        test, _, instances = words[0].partition("/")
        excuse = Excuse(
            suite,
            test,
            frozenset(instances.split(",") if instances else []),
            frozenset(words[1].split(",")),
            words[2],
        )
        covered = [case for case in cases if excuse.covers(case)]
        if not covered or any(case in excuses for case in covered):
            raise ValueError(f"{file}:{number}: {test} is unknown, or listed twice")
        excuses.update(dict.fromkeys(covered, excuse))
    return excuses
