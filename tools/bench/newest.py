"""The newest stock RocksDB: conda-forge's build, with the driver compiled for it."""

import subprocess
from dataclasses import replace
from pathlib import Path

from engine import BUILD, NEWEST_VERSION, ROOT, Engine
from errors import BenchError, Unavailable


def prepare(engine: Engine) -> Engine:
    fetch = [str(ROOT / "tools/dev/stock-prefix"), NEWEST_VERSION]
    found = subprocess.run(fetch, capture_output=True, text=True, check=False)
    if found.returncode != 0:
        raise Unavailable(found.stderr.strip()[-500:])
    prefix = Path(found.stdout.strip())
    source = Path(__file__).with_name("driver.cc")
    driver = BUILD / f"bench/bench_driver-{NEWEST_VERSION}"
    if not driver.exists() or driver.stat().st_mtime < source.stat().st_mtime:
        driver.parent.mkdir(exist_ok=True)
        command = ["g++", "-std=c++20", "-O2", f"-I{prefix}/include", str(source)]
        command += [f"-L{prefix}/lib", "-lrocksdb", "-o", f"{driver}.new"]
        built = subprocess.run(command, capture_output=True, text=True, check=False)
        if built.returncode != 0:
            raise BenchError(f"the driver did not compile:\n{built.stderr[-2000:]}")
        Path(f"{driver}.new").replace(driver)
    return replace(engine, library=prefix / "lib", driver=driver)
