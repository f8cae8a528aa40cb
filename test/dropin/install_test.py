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
import zipfile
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
# What RHEL 8 has.
NEWEST = {"GLIBC": "2.28", "GLIBCXX": "3.4.25", "CXXABI": "1.3.11", "GCC": "7.0.0"}
RUNTIME = [
    *["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6"],
    *["libpthread.so.0", "librt.so.1", "libgcc_s.so.1", "libstdc++.so.6"],
]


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


def release(version):
    return [int(number) for number in version.split(".")]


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

        with zipfile.ZipFile(next(cls.shale.glob("share/java/*.jar"))) as jar:
            cls.in_jar = jar.namelist()
            name = next(name for name in cls.in_jar if name.endswith(".so"))
            cls.jni = Path(jar.extract(name, home))
        cls.make_old_system(home / "old")

    @classmethod
    def make_old_system(cls, old):
        """Makes old/bin, whose programs see glibc 2.28, GCC 8's libraries, and
        those of LD_LIBRARY_PATH."""
        toolchain = Path(output(ROOT / "tools/dev/toolchain.py").strip())
        for folder in ["bin", "lib", "openssl/lib"]:
            (old / folder).mkdir(parents=True)
        for name in RUNTIME:
            shutil.copy(toolchain / "sysroot/lib64" / name, old / "lib")
        for name in ["libssl.so.1.1", "libcrypto.so.1.1"]:
            shutil.copy(toolchain / "old/lib" / name, old / "openssl/lib")
        cls.old, cls.old_gxx = old, next(toolchain.glob("gcc/bin/*-g++"))
        flags = [f"-I{cls.stock}/include", f"-L{cls.shale}/lib", "-lrocksdb"]
        program = old / "program"
        output(cls.old_gxx, "-pthread", HERE / "program.cc", *flags, "-o", program)
        for path in [program, *(cls.shale / "bin").iterdir()]:
            script = old / "bin" / path.name
            script.write_text(
                "#!/bin/sh\nexport LD_BIND_NOW=1 LD_PRELOAD=$PRELOAD\n"
                f"exec {old}/lib/{RUNTIME[0]} --inhibit-cache"
                f" --library-path {old}/lib:{cls.shale}/lib"
                f'${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}} {path} "$@"\n'
            )
            script.chmod(0o755)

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
        paths = set(re.findall(r"PATH\).*\[(.*)\]", dynamic))
        self.assertEqual(paths, {"$ORIGIN/../lib"})
        self.assertIn("RUNPATH", dynamic)
        self.run_main_job()
        log = (self.work / "db/LOG").read_text()
        for name in ["Snappy", "Zlib", "BZip2", "LZ4", "LZ4HC"]:
            self.assertIn(f"k{name}Compression supported: 1", log)
        self.assertIn("kZSTD supported: 1", log)

    def test_no_file_needs_more_than_rhel_8_has(self):
        for file in [self.shale / "lib/librocksdb.so.9", self.jni, *self.bin.iterdir()]:
            text = output("readelf", "--dynamic", "--version-info", file)
            needed = set(re.findall(r"NEEDED.*\[(.*)\]", text))
            self.assertLessEqual(needed, {*RUNTIME, "librocksdb.so.9"}, file)
            versions = re.findall(r"Name: ([A-Z]+)_(\S+)", text)
            self.assertTrue(versions, file)
            for name, version in versions:
                self.assertLessEqual(release(version), release(NEWEST[name]), file)

    def test_what_is_bundled_is_hidden_and_has_its_licence(self):
        bundled = re.compile(
            "^(ZSTD_|LZ4_|BZ2_|io_uring_|deflate|crc32$|_ZN6snappy|_ZN6google)"
            "|St10filesystem"
        )
        archive = output("nm", "-gj", self.shale / "lib/librocksdb.a").split()
        for names in [symbols(self.shale / "lib/librocksdb.so.9"), archive]:
            exposed = [n for n in names if bundled.search(n)]
            self.assertEqual([n for n in exposed if not n.startswith("shale_")], [])
        for name in ["bzip2", "gflags", "liburing", "lz4-c", "snappy", "zlib", "zstd"]:
            self.assertTrue((self.shale / "share/doc/shale/licenses" / name).exists())
            self.assertIn(f"META-INF/licenses/{name}", self.in_jar)

    def test_all_runs_on_glibc_2_28_with_no_other_library(self):
        self.bin = self.old / "bin"
        self.run_main_job()
        settings = f"{self.on_nvm}; remote={self.server.uri}"
        program = [self.bin / "program", "write", "other"]
        self.expect_all_tiers(
            self.run_ok(*program, SHALE_OPTIONS=settings, PRELOAD=self.jni)
        )
        self.run_ok(self.bin / "ldb", "--db=other", "checkconsistency")
        self.run_ok(self.bin / "sst_dump", "--help")

    def secret(self):
        secret = self.work / "secret"
        secret.write_text("sixteen bytes or more")
        return secret

    def test_a_tier_names_the_library_that_it_lacks(self):
        for settings, words in [
            ("remote=rdma://127.0.0.1:1", "librdmacm.so.1.*install librdmacm1"),
            (
                f"remote=tls://127.0.0.1:1; remote_secret_file={self.secret()}",
                "libssl.so.3.*libssl.so.1.1.*install libssl3.*openssl-libs",
            ),
        ]:
            program = [self.old / "bin/program", "write", "db"]
            refused = self.attempt(*program, SHALE_OPTIONS=settings)
            self.assertEqual(refused.returncode, 1, refused.stdout)
            self.assertRegex(refused.stdout, words)

    def test_tls_joins_openssl_1_1_to_the_systems(self):
        secret = self.secret()
        server = self.stack.enter_context(
            serve(self.bin, self.work, transport="tls", secret_file=secret, **AS_USER)
        )
        program = [self.old / "bin/program", "write", "db"]
        how = {
            "on": self.old / "openssl",
            "SHALE_OPTIONS": f"l0_size=4M; remote={server.uri}; "
            f"remote_secret_file={secret}",
        }
        self.assertGreater(numbers(self.run_ok(*program, **how))["remote_files"], 0)
        secret.write_text("another secret, as long")
        self.assertIn("refused the secret", self.attempt(*program, **how).stdout)

    def test_a_cpu_without_avx_works_and_an_older_one_is_refused(self):
        def on(cpu):
            qemu = [shutil.which("qemu-x86_64"), "-cpu", cpu]
            return self.attempt(
                *qemu, self.c_program, cpu, on=self.shale, SHALE_OPTIONS="auto"
            )

        done = on("Westmere")
        self.assertEqual(done.returncode, 0, done.stdout)
        stats = numbers(done.stdout)
        self.assertGreater(stats["rows"] + stats["column_compactions"], 0)
        self.assertIn("needs a CPU with PCLMUL", on("Nehalem").stdout)
        if release(os.confstr("CS_GNU_LIBC_VERSION").split()[1]) >= [2, 33]:
            self.assertIn("CPU ISA level is lower than required", on("core2duo").stdout)

    def test_static_library_links_as_rust_and_go_link_it(self):
        archive = self.work / "static/librocksdb.a"
        archive.parent.mkdir()
        archive.symlink_to(self.shale / "lib/librocksdb.a")
        flags = [f"-I{self.shale}/include", f"-L{archive.parent}"]
        flags += ["-lrocksdb", "-lstdc++", "-lm"]
        # A program's own compression libraries, whole, must not clash with ours.
        own = ["-lz", "-lsnappy", "-llz4", "-lzstd", "-lbz2"]
        own = ["-Wl,--whole-archive,-Bstatic", *own, "-Wl,--no-whole-archive,-Bdynamic"]
        output("gcc", HERE / "program.c", *own, *flags, "-o", self.work / "c")
        self.assertNotIn("rocksdb", output("readelf", "--dynamic", self.work / "c"))
        self.expect_all_tiers(self.run_ok("./c", "db", SHALE_OPTIONS=self.all_tiers()))

        flags = self.run_ok(
            *["pkg-config", "--static", "--cflags", "--libs", "rocksdb"],
            PKG_CONFIG_PATH=self.shale / "lib/pkgconfig",
        ).split()
        source, program = HERE / "by_uri.cc", self.work / "by_uri"
        output(
            "g++", "-std=c++17", source, f"-L{archive.parent}", *flags, "-o", program
        )
        stats = numbers(self.run_ok(program, f"shale://{self.on_nvm}", "uri_db"))
        self.assertGreater(stats["nvm_bytes"], 0)

    @unittest.skipUnless(shutil.which("dpkg-deb"), "not a Debian system")
    def test_deb_keeps_clear_of_the_systems_rocksdb_and_runs_the_main_job(self):
        deb = next(PACKAGES.glob("*.deb"))
        depends = output("dpkg-deb", "--field", deb, "Depends")
        self.assertNotRegex(depends, "rocksdb|pmem|rdma|ssl")
        recommends = output("dpkg-deb", "--field", deb, "Recommends")
        self.assertRegex(recommends, "libpmem2.*libssl.*librdmacm")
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
