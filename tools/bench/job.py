"""What a workload is given for one step."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from engine import Engine
from results import Measurement, Results, Round
from shape import Shape
from sites import Site, new_site


@dataclass(frozen=True)
class Setup:
    """What the command line chooses for all steps."""

    disk: Path
    fast: Path
    scale: float
    rows: int
    settings: str = ""  # More of Shale's.
    timed: bool = True  # Or else only bytes and counts are wanted.


@dataclass(frozen=True)
class Job:
    setup: Setup
    shape: Shape  # Already scaled.
    engines: list[Engine]  # In the order of their turns.
    earlier: Results

    def site(self, engine: Engine) -> AbstractContextManager[Site]:
        return new_site(engine, self.setup.disk, self.setup.fast)

    def each(self, measure: Callable[[Engine, Site], Measurement]) -> Round:
        """One engine after another, each on a site that is gone before the next."""
        results = {}
        for engine in self.engines:
            with self.site(engine) as site:
                results[engine.name] = measure(engine, site)
        return results

    @contextmanager
    def sites(self) -> Iterator[dict[Engine, Site]]:
        """A site for every engine at once, for those that take many turns."""
        with ExitStack() as stack:
            yield {e: stack.enter_context(self.site(e)) for e in self.engines}


def in_turn(sites: dict[Engine, Site], turn: int) -> list[tuple[Engine, Site]]:
    """AB, BA, AB and so on, so that a drift favours nobody."""
    return list(sites.items())[:: -1 if turn % 2 else 1]
