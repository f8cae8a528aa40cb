"""The directories of one DB, and its server if it has one."""

import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from engine import BIN, Engine
from errors import BenchError

sys.path.append(str(Path(__file__).resolve().parents[1] / "dev"))
from shale_server import Server, ServerError, serve

# The server's memory.
POOL = "768M"


@dataclass(frozen=True)
class Site:
    root: Path  # On the disk.
    fast: Path
    server: Server | None = None
    mirror: Server | None = None
    secret_file: Path | None = None

    @property
    def db(self) -> Path:
        return self.root / "db"

    @property
    def report(self) -> Path:
        """Where a program lists the operations of each second."""
        return self.root / "report.csv"

    def settings(self, engine: Engine) -> str:
        remote = f"remote={self.server.uri}" if self.server else ""
        mirror = f"remote_mirror={self.mirror.uri}" if self.mirror else ""
        secret = f"remote_secret_file={self.secret_file}" if self.secret_file else ""
        own = engine.settings.replace("{fast}", str(self.fast)).strip(";")
        return ";".join(filter(None, [own, remote, mirror, secret]))

    def wal_dir(self, engine: Engine) -> Path | None:
        """Nothing if it stays in the DB directory, or nvm_dir moves it."""
        return None if engine.on_nvm or engine.one_disk else self.fast / "wal"

    def per_second(self) -> list[int]:
        text = self.report.read_text() if self.report.exists() else ""
        return [int(line.split(",")[1]) for line in text.split("\n")[1:-1]]


@contextmanager
def new_site(engine: Engine, disk: Path, fast: Path) -> Iterator[Site]:
    with ExitStack() as stack:

        def directory(parent: Path | None) -> Path:
            made = tempfile.TemporaryDirectory(prefix="bench-", dir=parent)
            return Path(stack.enter_context(made))

        root, nvm = directory(disk), directory(fast)
        secret = root / "secret" if engine.transport == "tls" else None
        if secret:
            secret.write_text(secrets.token_hex(32))

        def start(home: Path) -> Server:
            log = stack.enter_context(tempfile.TemporaryFile("w+"))
            sockets = directory(None)
            try:
                return stack.enter_context(
                    serve(
                        BIN, home, POOL, sockets, engine.transport, secret, stderr=log
                    )
                )
            except ServerError as error:
                log.seek(0)
                raise BenchError(f"{error}:\n{log.read()}") from None

        server = start(root) if engine.remote else None
        mirror = start(directory(root)) if engine.mirror else None
        yield Site(root, nvm, server, mirror, secret)
