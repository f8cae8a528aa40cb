package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.shale.test.Sandbox.assertContains;
import static org.shale.test.Sandbox.assertPositive;
import static org.shale.test.Sandbox.assertReadRemotely;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A program that only has its jar swapped. */
class UnchangedProgramTest {
  @RegisterExtension final Sandbox box = new Sandbox();

  @Test
  void getsBothTiersFromTheVariable() throws Exception {
    final Map<String, String> variables = Map.of("SHALE_OPTIONS", box.startTiers());
    final Map<String, Long> first = stats(run(Sandbox.JAR, variables, "16000"));
    assertPositive(first, "rows", "nvm_bytes", "column_compactions", "remote_files");
    assertReadRemotely(first);

    // The SHALE file has the settings now.
    final Map<String, Long> second = stats(run(Sandbox.JAR, Map.of(), "16000", "read"));
    assertPositive(second, "nvm_bytes", "remote_files");
    assertReadRemotely(second);

    final String stock = run(Sandbox.STOCK_JAR, Map.of(), "16000", "read").fails();
    assertContains(stock, "org.rocksdb.RocksDBException", ".sst");
  }

  @Test
  void mayExitWithItsDbOpen() throws Exception {
    run(Sandbox.JAR, Map.of("SHALE_OPTIONS", box.startTiers()), "16000", "exit").succeeds();
    assertPositive(stats(run(Sandbox.JAR, Map.of(), "16000", "read")), "nvm_bytes", "remote_files");
  }

  @Test
  void withoutSettingsWritesWhatStockReads() throws Exception {
    assertContains(run(Sandbox.JAR, Map.of(), "2000").succeeds(), "no such property");
    assertFalse(Files.exists(box.path("db/SHALE")));
    run(Sandbox.STOCK_JAR, Map.of(), "2000", "read").succeeds();
  }

  @Test
  void isToldOfABadVariable() throws Exception {
    assertContains(
        run(Sandbox.JAR, Map.of("SHALE_OPTIONS", "l0_size=lots"), "1").fails(),
        "org.rocksdb.RocksDBException",
        "SHALE_OPTIONS",
        "l0_size=lots is not a size");
    assertEquals(List.of(), Sandbox.list(box.nvm()));
    assertFalse(Files.exists(box.path("db")));
  }

  private Child run(final Path jar, final Map<String, String> variables, final String... args)
      throws IOException {
    final Object[] all = new Object[2 + args.length];
    all[0] = PlainProgram.class;
    all[1] = "db";
    System.arraycopy(args, 0, all, 2, args.length);
    return box.java(variables, List.of(jar, Sandbox.PROGRAMS), all);
  }

  private static Map<String, Long> stats(final Child child) throws Exception {
    return Child.numbersAfter("stats {", child.succeeds());
  }
}
