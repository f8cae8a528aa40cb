package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.shale.test.Sandbox.assertContains;
import static org.shale.test.Sandbox.assertPositive;
import static org.shale.test.Sandbox.assertReadRemotely;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Kafka Streams on our jar, with the documented setter. */
class KafkaStreamsTest {
  @RegisterExtension final Sandbox box = new Sandbox();

  @Test
  void stateReachesBothTiersAndSurvivesRestartsAndAWipe() throws Exception {
    final StreamsDriver app = new StreamsDriver(box);
    final Path texts = app.keyValueStore();

    // With Streams' defaults it is a plain DB, under universal compaction.
    assertEquals(0, app.run(0, 100));
    assertFalse(Files.exists(texts.resolve("SHALE")));

    // The setter takes those DBs over as they are.
    app.useSetter();
    app.settings = box.startTiers() + ";disposable=true";
    assertEquals(0, app.run(1, 3000));
    final Path segment = app.segments().get(0);
    assertOnBothTiers(texts);
    assertOnBothTiers(segment);
    assertContains(
        Files.readString(texts.resolve("LOG")), "offpeak_time_utc: " + StreamsProgram.OFFPEAK);

    // After a restart every answer comes from the tiers, and none from the changelog.
    assertEquals(0, app.run(4, 10));
    assertReadRemotely(assertOnBothTiers(texts));
    assertFalse(Files.exists(segment), "the first window has not expired");

    // A wipe deletes only the links. The stores are rebuilt in new namespaces, and the old ones
    // are reclaimed.
    assertTrue(app.wipeAndRun(4, 10) >= StreamsDriver.KEYS);
    assertOnBothTiers(texts);
    for (final String place : List.of(box.nvm().toString(), box.serverUri())) {
      assertEquals(1, shale("gc", place).lines().filter(row -> row.endsWith("/texts")).count());
      // The restore made the first segment anew, and it expired after the last open.
      shale("gc", "--disposable", place);
      final String listing = shale("gc", place);
      assertEquals(1 + app.segments().size(), namespaces(listing, "closed"), listing);
      assertEquals(namespaces(listing, "closed"), namespaces(listing, "\\w+"), listing);
    }
    shale("check", texts.toString());
  }

  private static long namespaces(final String listing, final String state) {
    final Pattern row = Pattern.compile("\\b([0-9a-f]{16}|[0-9a-f]{32}) +" + state);
    return row.matcher(listing).results().count();
  }

  private String shale(final String... args) throws Exception {
    final List<String> command = new ArrayList<>(List.of(args));
    command.add(0, Sandbox.PREFIX.resolve("bin/shale").toString());
    return box.start(Map.of(), command).succeeds();
  }

  // Streams does not hand out its RocksDB objects, so the numbers come from the LOG.
  private Map<String, Long> assertOnBothTiers(final Path store) throws IOException {
    final Map<String, Long> stats =
        Child.numbersAfter("Shale stats at close:", Files.readString(store.resolve("LOG")));
    assertPositive(stats, "nvm_bytes", "column_compactions", "remote_files");
    int cells = 0;
    for (final Path file : Sandbox.list(store)) {
      if (file.toString().endsWith(".sst")
          && Files.isSymbolicLink(file)
          && Files.readSymbolicLink(file).startsWith(box.nvm())) {
        cells++;
      }
    }
    assertTrue(cells > 0, "no cell is in nvm_dir");
    return stats;
  }
}
