package org.shale.test;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.rocksdb.FlushOptions;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;

/** A RocksJava program that uses no class of Shale's: PlainProgram DB_DIR KEYS [read|exit]. */
final class PlainProgram {
  private PlainProgram() {}

  public static void main(final String[] args) throws Exception {
    if (System.getProperty("load.file") != null) {
      System.load(System.getProperty("load.file"));
    }
    if (System.getProperty("load.dir") != null) {
      RocksDB.loadLibrary(List.of(System.getProperty("load.dir")));
    }
    final int keys = Integer.parseInt(args[1]);
    try (Options options = options();
        RocksDB db = RocksDB.open(options, args[0])) {
      if (args.length == 2) {
        write(db, keys);
      } else if (args[2].equals("exit")) {
        put(db, keys);
        System.exit(0);
      }
      verify(db, keys);
      try {
        System.out.println("stats " + db.getMapProperty("shale.stats"));
      } catch (final RocksDBException e) {
        System.out.println("no such property");
      }
    }
    Files.readAllLines(Path.of("/proc/self/maps")).stream()
        .filter(line -> line.contains("/"))
        .map(line -> "mapped " + line.substring(line.indexOf('/')))
        .distinct()
        .forEach(System.out::println);
  }

  static Options options() {
    return new Options().setCreateIfMissing(true).setWriteBufferSize(512 << 10);
  }

  /** Writes 1 KB for each key, spread over the key space, and flushes. */
  static void write(final RocksDB db, final int keys) throws RocksDBException {
    put(db, keys);
    try (FlushOptions flush = new FlushOptions()) {
      db.flush(flush);
    }
  }

  static void verify(final RocksDB db, final int keys) throws RocksDBException {
    for (int i = 0; i < keys; i++) {
      if (!Arrays.equals(value(i), db.get(key(i)))) {
        throw new AssertionError("key " + i + " has the wrong value");
      }
    }
  }

  private static void put(final RocksDB db, final int keys) throws RocksDBException {
    for (int i = 0; i < keys; i++) {
      db.put(key(i), value(i));
    }
  }

  private static byte[] key(final int i) {
    return Integer.toHexString(Integer.reverse(i)).getBytes(UTF_8);
  }

  private static byte[] value(final int i) {
    final byte[] value = new byte[1000];
    new Random(i).nextBytes(value);
    return value;
  }
}
