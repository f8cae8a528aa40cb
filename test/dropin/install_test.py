#!/usr/bin/env python3
"""Uses the packages as a user would: outside the checkout, and not as root."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/dev"))
from shale_server import serve

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PACKAGES = ROOT / "build/packages"
NOBODY = 65534
AS_USER = (
    {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
)
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def output(*command):
    return subprocess.check_output(command, text=True)


def own_dir(stack, parent):
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent)))
    if AS_USER:
        os.chown(path, NOBODY, NOBODY)
    return path


def numbers(text):
    return {k: int(v) for k, v in re.findall(r"^(\w+): (\d+)$", text, re.MULTILINE)}


def symbols(library):
    """The names that a program could have been linked to, with their kinds."""
    lines = output("nm", "--dynamic", "--defined-only", library).splitlines()
    return {name: kind for _, kind, name in map(str.split, lines)}


class InstallTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        home = own_dir(stack, "/var/tmp")
        output("tar", "-xf", next(PACKAGES.glob("*.tar.gz")), "-C", home)
        cls.shale = next(home.glob("shale-*"))

        cls.stock = home / "stock"
        stock = Path(output(ROOT / "tools/dev/stock-prefix").strip())
        shutil.copytree(stock / "include/rocksdb", cls.stock / "include/rocksdb")
        static = shutil.ignore_patterns("*.a")
        shutil.copytree(stock / "lib", cls.stock / "lib", True, static)
        on_stock = [f"-I{cls.stock}/include", f"-L{cls.stock}/lib", "-lrocksdb"]
        cls.program, cls.c_program = home / "program", home / "c_program"
        for compiler, source, program in [
            (["g++", "-std=c++17"], "program.cc", cls.program),
            (["gcc", "-std=c99"], "program.c", cls.c_program),
        ]:
            output(*compiler, *WARNINGS, HERE / source, *on_stock, "-o", program)

    def setUp(self):
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.work = own_dir(self.stack, "/var/tmp")
        self.nvm = own_dir(self.stack, "/dev/shm")
        self.on_nvm = f"l0_size=4M; nvm_dir={self.nvm}; nvm_allow_volatile=true"
        self.bin = self.shale / "bin"

    def attempt(self, *command, on=None, **variables):
        variables |= {"PATH": "/usr/local/bin:/usr/bin:/bin"}
        variables |= {"LD_LIBRARY_PATH": on / "lib"} if on else {}
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(
            command, cwd=self.work, env=variables, check=False, **merged, **AS_USER
        )

    def run_ok(self, *command, **how):
        done = self.attempt(*command, **how)
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def all_tiers(self):
        server = serve(self.bin, self.work, "64M", **AS_USER)
        self.server = self.stack.enter_context(server)
        return f"{self.on_nvm}; remote={self.server.uri}"

    def lose_the_tiers(self):
        self.server.stop()
        for namespace in self.nvm.iterdir():
            shutil.rmtree(namespace)

    def expect_all_tiers(self, text):
        for name in ["column_compactions", "nvm_bytes", "remote_one_sided_reads"]:
            self.assertGreater(numbers(text)[name], 0, name)

    def write(self, settings):
        return self.run_ok(
            self.program, "write", "db", on=self.shale, SHALE_OPTIONS=settings
        )

    def run_main_job(self):
        flags = ["--num=20000", "--value_size=1000", "--write_buffer_size=1000000"]
        self.run_ok(
            *[self.bin / "db_bench", "--db=db", "--benchmarks=fillrandom", *flags],
            SHALE_OPTIONS=self.all_tiers(),
        )
        log = (self.work / "db/LOG").read_text()
        self.assertIn(" column_compactions=", log)
        if os.uname().machine == "x86_64":
            self.assertIn("Fast CRC32 supported: Supported", log)
        report = json.loads(self.run_ok(self.bin / "shale", "check", "--json", "db"))
        for tier in ["nvm", "remote"]:
            self.assertGreater(report["checked"][tier]["files"], 0)

    def test_headers_and_symbols_are_stocks(self):
        output("diff", "-r", *(p / "include/rocksdb" for p in [self.shale, self.stock]))
        ours = symbols(self.shale / "lib/librocksdb.so.9")
        # Inline functions and templates are weak, and programs have their own.
        wanted = [
            name
            for name, kind in symbols(self.stock / "lib/librocksdb.so.9").items()
            if kind in "TDBR" or re.match("_ZT[VIS]N7rocksdb", name)
        ]
        self.assertGreater(len(wanted), 7000)
        # The linker's, a lambda's, and an internal constructor that takes one
        # more argument where io_uring is built in.
        excused = "_init$|_fini$|.*_MUl|_ZN7rocksdb21PosixRandomAccessFileC"
        missing = [name for name in wanted if name not in ours]
        self.assertEqual([n for n in missing if not re.match(excused, n)], [])

    def test_tarball_is_relocatable_and_runs_the_main_job(self):
        files = [self.shale / "lib/librocksdb.so.9", *self.bin.iterdir()]
        dynamic = output("readelf", "--dynamic", *files)
        self.assertNotIn(str(ROOT), dynamic)
        for word in ["RUNPATH", "snappy", "lz4", "zstd", "libz.so", "bz2", "liburing"]:
            self.assertIn(word, dynamic)
        self.run_main_job()

    @unittest.skipUnless(shutil.which("dpkg-deb"), "not a Debian system")
    def test_deb_keeps_clear_of_the_systems_rocksdb_and_runs_the_main_job(self):
        deb = next(PACKAGES.glob("*.deb"))
        depends = output("dpkg-deb", "--field", deb, "Depends")
        self.assertIn("libpmem2", depends)
        self.assertNotIn("rocksdb", depends)
        for name in output("dpkg-deb", "--vextract", deb, self.work / "root").split():
            self.assertRegex(name, r"/$|^\./opt/shale/|/shale(-server(\.service)?)?$")
        self.bin = self.work / "root/opt/shale/bin"
        self.run_main_job()

    def test_programs_built_for_stock_get_all_tiers(self):
        settings = self.all_tiers()
        text = self.write(settings)
        self.expect_all_tiers(text)
        self.assertGreater(numbers(text)["flushes"], 10)
        self.expect_all_tiers(
            self.run_ok(self.c_program, "c_db", on=self.shale, SHALE_OPTIONS=settings)
        )

    def test_stock_db_moves_in_and_out_again(self):
        text = self.run_ok(self.program, "write", "db", on=self.stock)
        self.assertNotIn("rows", text)
        self.run_ok(
            self.program, "read", "db", on=self.shale, SHALE_OPTIONS=self.all_tiers()
        )
        self.expect_all_tiers(self.write(""))
        self.run_ok(self.bin / "shale", "drain", "db")
        self.lose_the_tiers()
        self.run_ok(self.program, "read", "db", on=self.stock)

    def test_stock_opens_checkpoints_backups_and_drained_dbs(self):
        self.expect_all_tiers(self.write(self.all_tiers()))
        for command in ["checkpoint", "backup"]:
            self.run_ok(self.program, command, "db", command, on=self.shale)
        self.run_ok(self.bin / "shale", "drain", "db")
        self.assertEqual(list(self.nvm.iterdir()), [])
        self.lose_the_tiers()
        for db in ["checkpoint", "backup", "db"]:
            self.run_ok(self.program, "read", db, on=self.stock)

    def test_stock_reads_a_db_in_nvm_dir_and_shale_takes_it_back(self):
        self.assertGreater(numbers(self.write(self.on_nvm))["rows"], 0)
        self.run_ok(self.program, "read", "db", on=self.stock)
        self.assertIn("l0_size", self.run_ok(self.program, "read", "db", on=self.shale))

    def test_stock_refuses_remote_files_and_a_lost_nvm_dir(self):
        self.write(self.all_tiers())
        refused = self.attempt(self.program, "read", "db", on=self.stock).stdout
        self.assertRegex(refused, "^(IO error|Corruption)")
        self.run_ok(self.program, "read", "db", on=self.shale)

        shutil.rmtree(self.work / "db")
        self.write(self.on_nvm)
        # Only the WAL: a missing table is the easy case.
        for wal in self.nvm.glob("*/*.log"):
            wal.unlink()
        refused = self.attempt(self.program, "read", "db", on=self.stock).stdout
        self.assertRegex(refused, "^(IO error|Corruption)")

    def test_tools_take_a_uri(self):
        uri = "--fs_uri=shale://" + self.all_tiers()
        fill = ["--benchmarks=fillseq", "--num=20000", "--value_size=1000"]
        self.run_ok(
            self.bin / "db_bench", "--db=db", uri, *fill, "--write_buffer_size=1000000"
        )
        self.assertIn(" remote_files=", (self.work / "db/LOG").read_text())
        ldb = [self.bin / "ldb", "--db=db", uri]
        self.run_ok(*ldb, "put", "greeting", "hello")
        self.assertIn("settings, from the Env", (self.work / "db/LOG").read_text())
        self.assertEqual(self.run_ok(*ldb, "get", "greeting"), "hello\n")
        text = self.run_ok(self.bin / "sst_dump", uri, "--file=db", "--command=verify")
        tables = list(self.work.glob("db/*.sst"))
        self.assertEqual(text.count("The file is ok"), len(tables))

    def test_examples_build_with_cmake_and_pkg_config(self):
        examples = self.shale / "share/doc/shale/examples"
        flags = [f"-DCMAKE_{x}_FLAGS={' '.join(WARNINGS)}" for x in ["C", "CXX"]]
        cmake = shutil.which("cmake")
        prefix = f"-DCMAKE_PREFIX_PATH={self.shale}"
        self.run_ok(cmake, "-S", examples, "-B", "built", prefix, *flags)
        self.run_ok(cmake, "--build", "built")
        flags = self.run_ok(
            *["pkg-config", "--cflags", "--libs", "rocksdb"],
            PKG_CONFIG_PATH=self.shale / "lib/pkgconfig",
        )
        self.run_ok("gcc", examples / "example.c", *flags.split(), "-o", "built/by_pc")
        for name in ["example_cc", "example_c", "by_pc"]:
            program, on = f"built/{name}", self.shale if name == "by_pc" else None
            stats = numbers(self.run_ok(program, name, self.on_nvm, on=on))
            self.assertEqual(stats["rows"], 1)
            self.assertGreater(stats["nvm_bytes"], 0)
            refused = self.attempt(program, name, "l0_size=lots", on=on)
            self.assertIn("l0_size=lots is not a size", refused.stdout)


if __name__ == "__main__":
    unittest.main(verbosity=2)
