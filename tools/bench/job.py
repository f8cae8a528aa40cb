"""What a workload is given for one step."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from engine import Engine, engines
from results import Results
from shape import Shape
from sites import Site, new_site


@dataclass(frozen=True)
class Setup:
    """What the command line chooses for all steps."""

    disk: Path
    fast: Path
    scale: float
    rows: int


@dataclass(frozen=True)
class Job:
    setup: Setup
    shape: Shape  # Already scaled.
    engines: list[Engine]  # In the order of their turns.
    earlier: Results

    def with_l0_size(self, size: int) -> list[Engine]:
        """The same engines, for a workload that chooses its own budget."""
        resized = engines(replace(self.shape, l0_size=size))
        return [resized[engine.name] for engine in self.engines]

    def site(self, engine: Engine) -> AbstractContextManager[Site]:
        return new_site(engine, self.setup.disk, self.setup.fast)

    @contextmanager
    def sites(self) -> Iterator[dict[Engine, Site]]:
        """A site for every engine at once, for those that take many turns."""
        with ExitStack() as stack:
            yield {e: stack.enter_context(self.site(e)) for e in self.engines}


def in_turn(sites: dict[Engine, Site], turn: int) -> list[tuple[Engine, Site]]:
    """AB, BA, AB and so on, so that a drift favours nobody."""
    return list(sites.items())[:: -1 if turn % 2 else 1]
