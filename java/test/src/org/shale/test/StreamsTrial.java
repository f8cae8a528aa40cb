package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * The job of test/clients/kafka_client.py: StreamsTrial DIRECTORY STOCK_JAR SETTINGS. It leaves the
 * stores' LOGs under DIRECTORY/logs.
 */
public final class StreamsTrial {
  private StreamsTrial() {}

  public static void main(final String[] args) throws Exception {
    final Sandbox box = Sandbox.in(Path.of(args[0]));
    try {
      final StreamsDriver app = new StreamsDriver(box);
      app.classPath =
          Stream.concat(Stream.of(Path.of(args[1])), Broker.CLASS_PATH.stream()).toList();
      assertEquals(0, app.run(0, 100));

      // Shale takes over stock's stores, and restores nothing. Streams' options come first.
      app.classPath = Broker.CLASS_PATH;
      app.settings = args[2];
      assertEquals(0, app.run(0, 100));
      assertEquals(!app.settings.isEmpty(), Files.exists(app.keyValueStore().resolve("SHALE")));

      app.useSetter();
      final List<Path> segments = app.segments();
      for (final int bytesPerKey : List.of(3000, 10)) {
        assertEquals(0, app.run(1, bytesPerKey));
        keepLog(app.keyValueStore(), box.path("logs/key-value"), bytesPerKey);
        keepLog(segments.get(0), box.path("logs/window"), bytesPerKey);
      }

      assertEquals(0, app.run(4, 10));
      assertFalse(Files.exists(segments.get(0)), "the first window has not expired");
    } finally {
      box.killChildren();
    }
  }

  private static void keepLog(final Path store, final Path dir, final int run) throws Exception {
    Files.copy(store.resolve("LOG"), Files.createDirectories(dir).resolve("LOG." + run));
  }
}
