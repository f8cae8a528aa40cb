"""Runs a shale-server for a test or a benchmark."""

import re
import select
import subprocess
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 120


class ServerError(Exception):
    pass


@dataclass
class Server:
    uri: str
    process: "subprocess.Popen[str]"
    metrics_port: int = 0

    def counters(self) -> Counter[str]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://127.0.0.1:{self.metrics_port}/metrics"
        with direct.open(url, timeout=30) as reply:
            found = re.findall(r"^shale_(\w+) (\d+)$", reply.read().decode(), re.M)
        return Counter({name: int(number) for name, number in found})

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
            self.process.wait()


@contextmanager
def serve(
    bin_dir: Path,
    root: Path,
    memory: str = "8M",
    socket_dir: Path | None = None,
    transport: str = "shm",
    secret_file: Path | None = None,
    **popen: Any,
) -> Iterator[Server]:
    """Yields a ready server that keeps its files in root/server.

    Any transport but shm takes a free port of the loopback address.
    A socket's path holds about 100 bytes, so a deep `root` needs a `socket_dir`.
    """
    place = f"{socket_dir or root}/socket" if transport == "shm" else "127.0.0.1:0"
    uri = f"{transport}://{place}"
    command = [f"{bin_dir}/shale-server", f"--listen={uri}", f"--dir={root}/server"]
    command += [f"--memory={memory}", "--metrics=127.0.0.1:0"]
    command += [f"--secret_file={secret_file}"] if secret_file else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as child:
        server = Server(uri, child)
        try:
            assert child.stdout is not None
            spoke, _, _ = select.select([child.stdout], [], [], PATIENCE_SECONDS)
            line = child.stdout.readline() if spoke else ""
            ready = re.search(r"ready on (.*) with .* port (\d+)", line)
            if ready is None:
                raise ServerError("shale-server did not start")
            server.uri, server.metrics_port = ready[1], int(ready[2])
            yield server
        finally:
            server.stop()
