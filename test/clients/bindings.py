"""Runs and judges the test suite of a language's binding."""

import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from trial import ROOT, Trial, expect, logged_stats

HERE = Path(__file__).parent
PATIENCE_SECONDS = 3600

Command = Sequence[str | Path]


class Suite:
    """One run of a binding's tests, or of some of them."""

    def __init__(self, client: str, trial: Trial, label: str = "suite") -> None:
        self.client = client
        self.trial = trial
        self.home = ROOT / "build/clients" / client
        self.home.mkdir(parents=True, exist_ok=True)
        self.log = self.home / f"{label}-{trial.mode}.log"
        self.log.write_text("")
        self.scratch = Path(tempfile.mkdtemp(dir=trial.work))
        self.served = self.server_counters()

    def server_counters(self) -> Counter[str]:
        return self.trial.server.counters() if self.trial.server else Counter()

    def run(
        self, command: Command, cwd: Path, env: Mapping[str, str]
    ) -> "subprocess.CompletedProcess[str]":
        found = {
            "LD_LIBRARY_PATH": f"{self.trial.prefix}/lib",
            "PKG_CONFIG_PATH": f"{self.trial.prefix}/lib/pkgconfig",
        }
        with self.log.open("a") as log:
            done = subprocess.run(
                command,
                cwd=cwd,
                env=self.trial.environment(**found, **env),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                errors="replace",
                timeout=PATIENCE_SECONDS,
                check=False,
            )
            log.write(done.stdout)
        return done

    def tool(self, *command: str | Path, cwd: Path | None = None, **env: str) -> str:
        """The output of a command that must succeed."""
        done = self.run(command, cwd or self.home, env)
        expect(done.returncode == 0, f"{command[0]} failed; see {self.log}")
        return done.stdout

    def test(
        self, *command: str | Path, cwd: Path, **env: str
    ) -> "subprocess.CompletedProcess[str]":
        """Runs tests, and keeps the LOGs of the DBs that they open."""
        keeper = self.scratch / "keep_logs.so"
        self.tool("cc", "-shared", "-fPIC", "-o", keeper, HERE.parent / "keep_logs.c")
        for name in ("TMPDIR", "SHALE_TEST_KEPT_LOGS"):
            (self.scratch / name).mkdir()
            env[name] = str(self.scratch / name)
        return self.run(command, cwd, env | {"LD_PRELOAD": str(keeper)})

    def static_libraries(self) -> str:
        flags = self.tool("pkg-config", "--static", "--libs", "rocksdb")
        return flags.strip().replace("-lrocksdb", "-l:librocksdb.a")

    def expect_shared(self, binary: Path) -> None:
        ours = f"=> {self.trial.prefix}/lib/librocksdb.so.9 "
        expect(ours in self.tool("ldd", binary), f"{binary} does not load Shale")

    def expect_static(self, binary: Path) -> None:
        loads = self.tool("ldd", binary)
        expect("librocksdb" not in loads, f"{binary} loads a shared RocksDB")

    def counters(self) -> str:
        """Proves that the DBs ran in the trial's mode."""
        kept = self.scratch / "SHALE_TEST_KEPT_LOGS"
        opens = len(list(kept.iterdir()))
        expect(opens, "no DB was opened")
        stats = logged_stats(kept)
        if self.trial.mode == "off":
            expect(not stats, "Shale was on")
            return f"{opens} opens"
        proof = {"indexed_memtables": stats["indexed_memtables"]}
        if self.trial.mode == "tiers":
            proof |= {name: stats[name] for name in ("mapped_wals", "mapped_cells")}
            served = self.server_counters() - self.served
            proof["server_bytes_written"] = served["server_written_bytes_total"]
        counts = " ".join(f"{name}={count}" for name, count in proof.items())
        expect(all(proof.values()), f"a path was not taken: {counts}")
        return f"{opens} opens, {counts}"

    def verdict(self, passed: list[str], failed: list[str], skipped: int = 0) -> str:
        expect(passed, f"no test passed; see {self.log}")
        expect(not failed, f"{', '.join(sorted(failed))}; see {self.log}")
        return f"{len(passed)} passed, {skipped} skipped ({self.counters()})"
