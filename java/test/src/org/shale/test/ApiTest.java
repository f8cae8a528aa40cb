package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.shale.test.Sandbox.assertContains;
import static org.shale.test.Sandbox.assertPositive;
import static org.shale.test.Sandbox.assertReadRemotely;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.function.Executable;
import org.rocksdb.Env;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.Status;
import org.rocksdb.TransactionDB;
import org.rocksdb.TransactionDBOptions;
import org.shale.Settings;
import org.shale.Shale;

/** The package org.shale. */
class ApiTest {
  @RegisterExtension final Sandbox box = new Sandbox();

  @Test
  void anEnvTakesADbToBothTiersAndDestroyEmptiesThem() throws Exception {
    final Settings settings =
        new Settings()
            .setL0Size(4 << 20)
            .setNvmDir(box.nvm())
            .setNvmAllowVolatile(true)
            .setRemote(box.startServer());
    try (Options options = options(settings)) {
      try (RocksDB db = RocksDB.open(options, dir("db"))) {
        PlainProgram.write(db, 16000);
        db.put(new byte[] {0}, new byte[] {0}); // The flush left the WAL empty.
        assertPositive(
            Shale.stats(db), "rows", "nvm_wal_bytes", "column_compactions", "remote_files");
      }
      try (RocksDB db = RocksDB.open(options, dir("db"))) {
        PlainProgram.verify(db, 16000);
        assertReadRemotely(Shale.stats(db));
        assertEquals(db.getMapProperty("shale.stats").keySet(), Shale.stats(db).keySet());
      }
      RocksDB.destroyDB(dir("db"), options);
    }
    assertEquals(List.of(), Sandbox.list(box.nvm()));
  }

  @Test
  void eachDbHasItsOwnSettings() throws Exception {
    try (Options small = options(new Settings().setL0Size(8 << 20));
        Options large = options(new Settings().setL0Size(5L << 30));
        Options none = options(new Settings());
        TransactionDBOptions transactions = new TransactionDBOptions();
        RocksDB first = RocksDB.open(small, dir("first"));
        TransactionDB second = TransactionDB.open(large, transactions, dir("second"));
        RocksDB third = RocksDB.open(none, dir("third"))) {
      assertEquals(8L << 20, Shale.stats(first).get("l0_size"));
      assertEquals(5L << 30, Shale.stats(second).get("l0_size"));
      assertEquals(Map.of(), Shale.stats(third));

      Shale.changeSettings(second, new Settings().setL0Size(16 << 20));
      assertEquals(16L << 20, Shale.stats(second).get("l0_size"));
      assertEquals(8L << 20, Shale.stats(first).get("l0_size"));
      assertThrows(
          RocksDBException.class,
          () -> Shale.changeSettings(third, new Settings().setAutoL0Size()));
    }
  }

  @Test
  void anEnvOutlastsItsCloseAndItsSettings() throws Exception {
    final Settings settings = new Settings().setL0Size(8 << 20);
    final Env env = Shale.env(settings);
    settings.setL0Size(16 << 20);
    try (Options options = PlainProgram.options().setEnv(env);
        RocksDB db = RocksDB.open(options, dir("db"))) {
      env.close();
      PlainProgram.write(db, 1000);
      assertPositive(Shale.stats(db), "rows");
      assertEquals(8L << 20, Shale.stats(db).get("l0_size"));
    }
    assertSame(env, Shale.env(new Settings().update(" l0_size = 8 MiB; ")));
  }

  @Test
  void everySetterHasItsKey() throws Exception {
    final Settings settings =
        new Settings()
            .setL0Size(1 << 30)
            .setMaxRuns(3)
            .setNvmDir(Path.of("/absent/pmem"))
            .setNvmDirLimit(1L << 40)
            .setNvmAllowVolatile(true)
            .setNvmWal(false)
            .setRemote("shm:///absent/socket")
            .setRemoteMirror("shm:///absent/mirror")
            .setDisposable(true)
            .setRemoteMinLevel(2)
            .setRemoteSecretFile(Path.of("/absent/secret"))
            .setRemoteTimeout(Duration.ofSeconds(3));
    settings.validate();
    assertEquals(
        "disposable=true;"
            + "l0_size=1G;max_runs=3;nvm_allow_volatile=true;nvm_dir=/absent/pmem;nvm_dir_limit=1T;"
            + "nvm_wal=false;"
            + "remote=shm:///absent/socket;remote_min_level=2;remote_mirror=shm:///absent/mirror;"
            + "remote_secret_file=/absent/secret;"
            + "remote_timeout_ms=3000",
        new Settings().update(settings.toString()).toString());
  }

  @Test
  void anUpdateIsAllOrNothing() throws Exception {
    final Settings settings = new Settings().setNvmWal(false).update("nvm_dir=/absent/é🪨=");
    assertRefused(() -> settings.update("nvm_wal=true;größe🪨=1"), "unknown key 'größe🪨'");
    assertEquals("nvm_dir=/absent/é🪨=;nvm_wal=false", settings.toString());
  }

  @Test
  void badValuesAreNamed() {
    assertRefused(() -> Shale.env(new Settings().setL0Size(1024)), "l0_size=1K is too small");
    assertRefused(() -> Shale.env(new Settings().setL0Size(-1)), "l0_size=-1 is not a size");
    assertRefused(new Settings().setRemote("here")::validate, "remote", "here");
    assertRefused(new Settings().setRemoteMinLevel(-1)::validate, "remote_min_level=-1");
    assertRefused(new Settings().setRemoteTimeout(Duration.ZERO)::validate, "remote_timeout_ms=0");
    assertRefused(new Settings().setNvmDir(Path.of("/a;nvm_wal=0"))::validate, "nvm_dir", "';'");
    final Executable unset = () -> new Settings().setRemote(null);
    assertEquals("remote", assertThrows(NullPointerException.class, unset).getMessage());
  }

  @Test
  void badPlacesFailTheOpen() {
    assertOpenFails(new Settings().setNvmDir(box.nvm()), "nvm_allow_volatile");
    assertOpenFails(new Settings().setNvmDir(box.path("absent")), dir("absent"));
    assertOpenFails(
        new Settings().setRemote("shm://" + dir("nobody")).setRemoteTimeout(Duration.ofMillis(100)),
        dir("nobody"));
  }

  @Test
  void aClosedDbHasNoStats() throws Exception {
    final RocksDB db = RocksDB.open(dir("db"));
    db.close();
    assertThrows(IllegalStateException.class, () -> Shale.stats(db));
  }

  @Test
  void theExampleRuns() throws Exception {
    final List<Path> classPath = List.of(Sandbox.JAR, Sandbox.EXAMPLES);
    assertContains(
        box.java(Map.of(), classPath, example.Tiers.class, "db", box.nvm(), box.startServer())
            .succeeds(),
        "rows after a flush: 1\nremote files after a compaction: 1\nhello\n");
  }

  private String dir(final String name) {
    return box.path(name).toString();
  }

  private void assertOpenFails(final Settings settings, final String cause) {
    final Executable open =
        () -> {
          try (Options options = options(settings)) {
            RocksDB.open(options, dir("db")).close();
          }
        };
    assertContains(assertThrows(RocksDBException.class, open).getMessage(), cause);
    assertFalse(Files.exists(box.path("db")));
  }

  private static Options options(final Settings settings) throws RocksDBException {
    return PlainProgram.options().setEnv(Shale.env(settings));
  }

  private static void assertRefused(final Executable call, final String... parts) {
    final RocksDBException e = assertThrows(RocksDBException.class, call);
    assertEquals(Status.Code.InvalidArgument, e.getStatus().getCode());
    assertContains(e.getMessage(), parts);
  }
}
