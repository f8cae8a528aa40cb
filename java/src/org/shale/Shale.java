package org.shale;

import java.security.CodeSource;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.rocksdb.Env;
import org.rocksdb.NativeLibraryLoader;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.UnownedEnv;

/** What Shale adds to RocksJava. Every method is safe to call from any thread. */
public final class Shale {
  private static final Map<String, Env> ENVS = new ConcurrentHashMap<>();

  private Shale() {}

  /**
   * Makes sure that {@code org.rocksdb} is Shale's, and loads the native library. The other methods
   * of this package do that too, so only a program that relies on {@code SHALE_OPTIONS} needs it.
   *
   * @throws IllegalStateException if a stock jar comes earlier on the class path
   */
  public static void require() {
    try {
      NativeLibraryLoader.requireShale();
    } catch (final NoSuchMethodError e) {
      final CodeSource stock = NativeLibraryLoader.class.getProtectionDomain().getCodeSource();
      throw new IllegalStateException(
          "org.rocksdb is stock RocksJava, from "
              + (stock == null ? "the boot class path" : stock.getLocation())
              + ", which hides Shale's. Take it off the class path; in Maven, exclude"
              + " org.rocksdb:rocksdbjni",
          e);
    }
    RocksDB.loadLibrary();
  }

  /**
   * Returns an Env for {@code Options.setEnv} that gives the settings, as they are now, to every DB
   * opened on it. They replace those of {@code SHALE_OPTIONS} and of the DB's SHALE file.
   *
   * <p>Like {@link Env#getDefault()}, whose threads it shares, the Env lasts as long as the process
   * and closing it does nothing, so it cannot be freed under an open DB. Equal settings share one.
   *
   * @throws RocksDBException if a value is bad
   */
  public static Env env(final Settings settings) throws RocksDBException {
    return ENVS.computeIfAbsent(settings.normalized(), text -> new UnownedEnv(Native.env(text)));
  }

  /**
   * Returns the property {@code shale.stats} as numbers, which docs/settings.md lists. It is empty
   * for a DB that was opened without settings.
   *
   * @throws IllegalStateException if {@code db.isClosed()}. That is also true of the DB that is
   *     lent to an event listener, where {@code getMapProperty("shale.stats")} works.
   */
  public static Map<String, Long> stats(final RocksDB db) {
    final Map<String, Long> numbers = new TreeMap<>();
    Native.stats(handleOf(db))
        .forEach((name, number) -> numbers.put(name, Long.parseUnsignedLong(number)));
    return Collections.unmodifiableMap(numbers);
  }

  /**
   * Changes {@code l0_size} or {@code max_runs} of an open DB. Any other key that is set must have
   * the value that it already has.
   *
   * @throws RocksDBException with the cause; then nothing has changed
   * @throws IllegalStateException if {@code db.isClosed()}
   */
  public static void changeSettings(final RocksDB db, final Settings changes)
      throws RocksDBException {
    Native.change(handleOf(db), changes.normalized());
  }

  private static long handleOf(final RocksDB db) {
    if (db.isClosed()) {
      throw new IllegalStateException("The DB is closed");
    }
    return db.getNativeHandle();
  }
}
