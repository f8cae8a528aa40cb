"""What a client's check is given: an installed Shale, and tiers to run on."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools/dev"))
import closing_stats  # noqa: E402
from shale_server import Server, serve  # noqa: E402

MODES = ("off", "auto", "tiers")


class CheckError(Exception):
    pass


@dataclass
class Trial:
    prefix: Path  # Where Shale is installed.
    mode: str
    work: Path  # Empty, on a disk, and removed afterwards.
    settings: str = ""
    nvm_dir: Path | None = None
    server: Server | None = None

    @property
    def jar(self) -> Path:
        return self.prefix / "share/java/shale-rocksdbjni.jar"

    def environment(self, **more: str) -> dict[str, str]:
        return os.environ | {"SHALE_OPTIONS": self.settings} | more


def expect(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)


def logged_stats(folder: Path) -> Counter[str]:
    """The sum of shale.stats over every close in the LOGs under `folder`."""
    return closing_stats.in_logs(folder.rglob("*LOG*"))


@contextmanager
def start_trial(prefix: Path, mode: str) -> Iterator[Trial]:
    with ExitStack() as stack:

        def folder(parent: str) -> Path:
            made = tempfile.TemporaryDirectory(prefix="shale-", dir=parent)
            return Path(stack.enter_context(made))

        trial = Trial(prefix, mode, folder("/var/tmp"))
        if mode == "auto":
            trial.settings = "auto"
        elif mode == "tiers":
            trial.nvm_dir = folder("/dev/shm")
            trial.server = stack.enter_context(
                serve(prefix / "bin", folder("/var/tmp"), memory="64M")
            )
            trial.settings = f"auto;nvm_dir={trial.nvm_dir};remote={trial.server.uri}"
            trial.settings += ";nvm_allow_volatile=true"
        yield trial
