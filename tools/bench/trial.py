"""A process of field_bench, which works only inside `work` and `finish`."""

import json
import select
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from engine import Engine
from errors import BenchError
from footprint import SAMPLE_SECONDS, Peaks
from process import environment
from results import Measurement
from sites import Site


@dataclass(frozen=True)
class Trial:
    engine: Engine
    site: Site
    child: subprocess.Popen[str]
    errors: IO[str]
    timeout: float

    def work(self, peaks: Peaks | None = None) -> None:
        """Returns when the program has settled, with its DBs open."""
        assert self.child.stdout
        deadline = time.monotonic() + self.timeout
        while not select.select([self.child.stdout], [], [], SAMPLE_SECONDS)[0]:
            if time.monotonic() > deadline:
                raise BenchError(f"not done after {self.timeout:g} s")
            if peaks:
                peaks.sample(self.child.pid, self.site)
        if not self.child.stdout.readline():
            raise self.failure()

    def finish(self) -> tuple[Measurement, str]:
        """Lets it check its DBs. Returns the figures, and the hash of the answers."""
        try:
            output, _ = self.child.communicate(timeout=self.timeout)
        except subprocess.TimeoutExpired:
            raise BenchError(f"not closed after {self.timeout:g} s") from None
        if self.child.returncode != 0:
            raise self.failure()
        line = json.loads(output)
        if self.engine.settings and not line["shale"]:
            raise BenchError("it ran without Shale's settings")
        return Measurement(line["figures"], line["shale"]), line["answers"]

    def failure(self) -> BenchError:
        status = self.child.wait()
        self.errors.seek(0)
        return BenchError(f"exit status {status}: {self.errors.read().strip()[-500:]}")


@contextmanager
def new_trial(
    binary: Path, arguments: list[str], engine: Engine, site: Site, timeout: float
) -> Iterator[Trial]:
    command = [
        *(str(binary), *arguments, "--take_turns", f"--dir={site.root}"),
        *(f"--nvm_dir={site.fast}", f"--wal_on_nvm={bool(site.wal_dir(engine))}"),
        f"--options={';'.join(engine.options)}",
    ]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            command,
            env=environment(engine, site),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as child,
    ):
        try:
            yield Trial(engine, site, child, errors, timeout)
        finally:
            child.kill()
