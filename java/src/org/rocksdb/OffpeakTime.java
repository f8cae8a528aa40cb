package org.rocksdb;

import java.util.Objects;

/**
 * The option {@code daily_offpeak_time_utc}, for the accessors that patches/java-offpeak.patch
 * gives {@link Options} and {@link DBOptions}. The natives are in jni/offpeak_time.cc.
 */
final class OffpeakTime {
  private OffpeakTime() {}

  /**
   * @throws IllegalArgumentException if no DB would open with it; then nothing has changed
   */
  static void set(final RocksObject options, final String period) {
    Objects.requireNonNull(period, "The off-peak time is null; for none, pass an empty string");
    if (!set(handleOf(options), options instanceof Options, period)) {
      throw new IllegalArgumentException(
          "The off-peak time '"
              + period
              + "' is neither empty nor two different times of day in the form HH:mm-HH:mm,"
              + " such as 23:30-04:00");
    }
  }

  static String get(final RocksObject options) {
    return get(handleOf(options), options instanceof Options);
  }

  private static long handleOf(final RocksObject options) {
    if (!options.isOwningHandle()) {
      throw new IllegalStateException("The options are closed");
    }
    return options.nativeHandle_;
  }

  private static native boolean set(long handle, boolean isOptions, String period);

  private static native String get(long handle, boolean isOptions);
}
