#!/usr/bin/env python3
"""Prints the directory of the portable toolchain, and makes it if it is missing.

It is conda-forge's GCC 12 on glibc 2.28, with GCC 8's libstdc++ in place of its own,
the headers of a recent kernel, and archives of what the library bundles. Prints
nothing if PORTABLE=0, or if this machine cannot make it.
"""

import fcntl
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from upstream import Failure, debian_sources, digest, run

# Any change to what this file makes needs a new name.
NAME = "toolchain-2"
TARGET = "x86_64-conda-linux-gnu"
GCC = "12.4.0"
OLD_GCC = "8.5.0"
COMPILER = [
    f"gxx_impl_linux-64={GCC}",
    # Later assemblers emit a relocation for `push` that older linkers, which may
    # link librocksdb.a, turn into a call.
    "binutils_impl_linux-64=2.40",
    "sysroot_linux-64=2.28",
]
OLD_RUNTIME = [
    f"libstdcxx-devel_linux-64={OLD_GCC}",
    f"libstdcxx-ng={OLD_GCC}",
    f"libgcc-ng={OLD_GCC}",
    "openssl=1.1.1h",  # For the tests.
]
PARTS = [
    "kernel-headers_linux-64=6.12.0",
    "bzip2=1.0.8",
    "lz4-c=1.9.4",
    "lz4-c-static=1.9.4",
    "zlib=1.3.1",
    "zstd=1.5.7",
    "zstd-static=1.5.7",
]
# conda-forge has no archives of these, and Debian's are not position-independent.
SOURCES = {
    "gflags_2.2.2": "34af2f15cf7367513b352bdcd2493ab14ce43692d2dcd9dfc499492966c64dcf",
    "liburing_2.9": "57e9b36e4ac1e46b8e0351dfb1694dc59638fc25e384b4ba36d87b800b16db1a",
    "snappy_1.2.2": "90f74bc1fbf78a6c56b3c4a082a05103b3a56bb17bca1a27e052ea11723292dc",
}
# Under /usr: headers of what is loaded at run time, and the libraries that tests link.
BORROWED = [
    "include/infiniband/*",
    "include/libpmem2*",
    "include/nlohmann",
    "share/cmake/nlohmann_json",
    "include/openssl/*",
    "include/rdma/rdma_cma.h",
    "include/x86_64-linux-gnu/openssl/*",
    *(
        f"lib/x86_64-linux-gnu/lib{name}.so"
        for name in ["crypto", "ibverbs", "pmem2", "rdmacm", "ssl"]
    ),
]
CMAKE_FILE = f"""\
set(SHALE_PORTABLE_DIR ${{CMAKE_CURRENT_LIST_DIR}})
set(CMAKE_C_COMPILER ${{SHALE_PORTABLE_DIR}}/gcc/bin/{TARGET}-gcc)
set(CMAKE_CXX_COMPILER ${{SHALE_PORTABLE_DIR}}/gcc/bin/{TARGET}-g++)
set(CMAKE_FIND_ROOT_PATH ${{SHALE_PORTABLE_DIR}}/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(GFLAGS_NOTHREADS OFF)
"""


def replace(path: Path, target: Path) -> None:
    """Never writes into `path`, which may be a hard link into conda's cache."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def make_compiler(home: Path, conda: str) -> None:
    create = [conda, "create", "--yes", "--override-channels"]
    create += ["--channel", "conda-forge", "--prefix"]
    gcc, old = home / "gcc", home / "old"
    run([*create, str(gcc), *COMPILER])
    run([*create, str(old), "--no-deps", *OLD_RUNTIME])
    run([*create, str(home / "parts"), "--no-deps", *PARTS])
    (home / "sysroot").symlink_to(gcc / TARGET / "sysroot")
    (home / "toolchain.cmake").write_text(CMAKE_FILE)

    own = gcc / "lib/gcc" / TARGET / GCC
    # It would put this directory in every RUNPATH.
    (own / "specs").unlink()
    replace(own / "include/c++", old / TARGET / "include/c++" / OLD_GCC)
    for name in ["libstdc++.a", "libstdc++fs.a"]:
        replace(own / name, old / "lib/gcc" / TARGET / OLD_GCC / name)
    for name in ["libstdc++.so", "libstdc++.so.6", "libgcc_s.so", "libgcc_s.so.1"]:
        replace(own / name, old / "lib" / name)
    # With these the sysroot's loader runs a program as RHEL 8 would.
    for name in ["libstdc++.so.6", "libgcc_s.so.1"]:
        replace(home / "sysroot/lib64" / name, old / "lib" / name)


def fill_sysroot(home: Path) -> None:
    usr, parts = home / "sysroot/usr", home / "parts"
    for folder in (parts / TARGET / "sysroot/usr/include").iterdir():
        if folder.name in ["asm", "asm-generic", "linux", "rdma"]:
            replace(usr / "include" / folder.name, folder)
    for file in [*parts.glob("include/*.h"), *parts.glob("lib/*.a")]:
        replace(usr / file.relative_to(parts), file)
    for pattern in BORROWED:
        for file in Path("/usr").glob(pattern):
            name = str(file.relative_to("/usr")).replace("x86_64-linux-gnu/", "")
            replace(usr / name, file)
    for name in ["bzip2", "lz4-c", "zlib", "zstd"]:
        record = next(parts.glob(f"conda-meta/{name}-[0-9]*.json"))
        package = Path(json.loads(record.read_text())["extracted_package_dir"])
        licence = next(package.glob("info/licenses/**/LICENSE"))
        shutil.copyfile(licence, home / "licenses" / name)


def build_sources(home: Path, work: Path) -> None:
    debian_sources([name.split("_")[0] for name in SOURCES], work)
    usr = home / "sysroot/usr"
    for name, sha256 in SOURCES.items():
        archive = work / f"{name}.orig.tar.gz"
        if not archive.exists() or digest(archive.read_bytes()) != sha256:
            raise Failure(f"Debian's {archive.name} is missing or has another SHA-256")
        run(["tar", "--no-same-owner", "-xf", archive.name], work)
        source = work / name.replace("_", "-")
        if name.startswith("liburing"):
            tools = home / "gcc/bin" / TARGET
            compilers = [f"--cc={tools}-gcc", f"--cxx={tools}-g++"]
            run(["./configure", f"--prefix={usr}", "--use-libc", *compilers], source)
            folders = [f"includedir={usr}/include", f"libdevdir={usr}/lib"]
            how = ["ENABLE_SHARED=0", "CFLAGS=-O2 -fPIC", *folders]
            run(["make", "-C", "src", "install", *how], source)
            licence = "LICENSE"
        else:
            settings = [
                f"CMAKE_TOOLCHAIN_FILE={home}/toolchain.cmake",
                f"CMAKE_INSTALL_PREFIX={usr}",
                "CMAKE_INSTALL_LIBDIR=lib",
                "CMAKE_BUILD_TYPE=Release",
                "CMAKE_POSITION_INDEPENDENT_CODE=ON",
                "CMAKE_POLICY_VERSION_MINIMUM=3.5",
                "BUILD_gflags_LIB=ON",
                "BUILD_gflags_nothreads_LIB=OFF",
                "REGISTER_INSTALL_PREFIX=OFF",
                "SNAPPY_BUILD_BENCHMARKS=OFF",
                "SNAPPY_BUILD_TESTS=OFF",
            ]
            run(["cmake", "-GNinja", "-Bout", *(f"-D{s}" for s in settings)], source)
            run(["ninja", "-Cout", "install"], source)
            licence = next(source.glob("COPYING*")).name
        shutil.copyfile(source / licence, home / "licenses" / name.split("_")[0])


def main() -> None:
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), "")
    able = conda and shutil.which("apt-get") and os.uname().machine == "x86_64"
    if os.environ.get("PORTABLE") == "0" or not able:
        return
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shale"
    cache.mkdir(parents=True, exist_ok=True)
    home = cache / NAME
    with (cache / "toolchain.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "complete").exists():
            print(f"Making the portable toolchain in {home}", file=sys.stderr)
            shutil.rmtree(home, ignore_errors=True)
            (home / "licenses").mkdir(parents=True)
            make_compiler(home, conda)
            fill_sysroot(home)
            with tempfile.TemporaryDirectory() as work:
                build_sources(home, Path(work))
            (home / "complete").touch()
    print(home)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"{failure}\nPORTABLE=0 builds with the system's toolchain instead.")
