package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.rocksdb.RocksDB;
import org.shale.Shale;

/** A DB that goes as Flink's do: it is closed, and then its directory is removed. */
class DisposableTest {
  @RegisterExtension final Sandbox box = new Sandbox();

  static final class Program {
    public static void main(final String[] args) throws Exception {
      try (RocksDB db = RocksDB.open(args[0])) {
        db.put(new byte[1], new byte[1]);
        db.compactRange();
        System.out.println("stats: " + Shale.stats(db));
      }
      for (final File file : new File(args[0]).listFiles()) {
        Files.delete(file.toPath());
      }
      Files.delete(Path.of(args[0]));
      System.exit(0);
    }
  }

  @Test
  void theTiersAreEmptiedThoughTheProgramExitsAtOnce() throws Exception {
    final String output =
        box.java(
                Map.of("SHALE_OPTIONS", box.startTiers() + ";disposable=true"),
                List.of(Sandbox.JAR, Sandbox.PROGRAMS),
                Program.class,
                box.path("db"))
            .succeeds();
    Sandbox.assertPositive(Child.numbersAfter("stats:", output), "nvm_bytes", "remote_files");

    assertEquals(List.of(), Sandbox.list(box.nvm()));
    final String shale = Sandbox.PREFIX.resolve("bin/shale").toString();
    final String listing =
        box.start(Map.of(), List.of(shale, "gc", "--json", box.serverUri())).succeeds();
    assertFalse(listing.contains("\"id\""), listing);
  }
}
