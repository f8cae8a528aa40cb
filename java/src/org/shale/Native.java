package org.shale;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.SortedMap;
import java.util.TreeMap;
import org.rocksdb.RocksDBException;
import org.rocksdb.Status;

/** The calls into include/shale, by way of jni/shale_jni.cc. */
final class Native {
  private Native() {}

  /** Checks a string of settings, and returns them with their paths made absolute. */
  static SortedMap<String, String> parse(final String settings) throws RocksDBException {
    Shale.require();
    return split(normalize(settings.getBytes(UTF_8)));
  }

  static long env(final String settings) {
    Shale.require();
    return newEnv(settings.getBytes(UTF_8));
  }

  static void change(final long db, final String settings) throws RocksDBException {
    changeSettings(db, settings.getBytes(UTF_8));
  }

  static SortedMap<String, String> stats(final long db) {
    Shale.require();
    return split(getStats(db));
  }

  static RocksDBException badSettings(final String cause) {
    final String message = "Shale settings: " + cause;
    return new RocksDBException(
        message, new Status(Status.Code.InvalidArgument, Status.SubCode.None, message));
  }

  private static SortedMap<String, String> split(final byte[] text) {
    final SortedMap<String, String> values = new TreeMap<>();
    for (final String item : new String(text, UTF_8).split(";")) {
      final int equals = item.indexOf('=');
      if (equals >= 0) {
        values.put(item.substring(0, equals), item.substring(equals + 1));
      }
    }
    return values;
  }

  // Called from C++.
  private static void refuse(final byte[] cause) throws RocksDBException {
    throw badSettings(new String(cause, UTF_8));
  }

  private static native byte[] normalize(byte[] settings) throws RocksDBException;

  private static native long newEnv(byte[] settings);

  private static native void changeSettings(long db, byte[] settings) throws RocksDBException;

  private static native byte[] getStats(long db);
}
