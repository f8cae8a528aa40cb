package org.rocksdb;

import java.util.Objects;

/**
 * Drops Flink's expired state during compactions. Flink's state backend links against these names,
 * which stock RocksJava lacks. {@code java/jni/flink_filter.cc} draws the values that it reads.
 *
 * <p>An entry has expired once its timestamp plus the TTL is at or before the current time.
 * Whatever cannot be judged is kept: a malformed value, or one for which a callback throws.
 */
public final class FlinkCompactionFilter extends AbstractCompactionFilter<Slice> {
  private static final int TIMESTAMP_BYTES = Long.BYTES;

  /** How the values of a column family are laid out. */
  public enum StateType {
    /** Nothing expires. */
    Disabled,
    /** Each value has one timestamp. */
    Value,
    /** Each value is a list, whose elements have one each. */
    List
  }

  /** Is called on RocksDB's threads, and on several at once. */
  public interface TimeProvider {
    /** Returns the time, in the unit of the timestamps. */
    long currentTimestamp();
  }

  /** Parses lists whose elements differ in length. Each is used by one compaction. */
  public interface ListElementFilter {
    /** Returns where the first live element starts, or the list's length if there is none. */
    int nextUnexpiredOffset(byte[] list, long ttl, long currentTimestamp);
  }

  /** Is called on RocksDB's threads, and on several at once. */
  public interface ListElementFilterFactory {
    /** Returns a parser for one compaction. */
    ListElementFilter createListElementFilter();
  }

  /**
   * What expires in one column family. A compaction asks for the time at its first entry, and again
   * after each {@code queryTimeAfterNumEntries}.
   */
  public static final class Config {
    private static final Config DISABLED = createNotList(StateType.Disabled, 0, 0, 0);

    private final StateType type;
    private final int timestampOffset;
    private final long ttl;
    private final long queryTimeAfterNumEntries;
    private final int stride; // Of a list's elements, or 0 if they need a parser.
    private final ListElementFilterFactory parsers;

    private Config(final StateType type, final int timestampOffset, final long ttl,
        final long queryTimeAfterNumEntries, final int stride,
        final ListElementFilterFactory parsers) {
      requireAtLeast(0, timestampOffset, "timestampOffset");
      requireAtLeast(0, ttl, "ttl");
      requireAtLeast(0, queryTimeAfterNumEntries, "queryTimeAfterNumEntries");
      this.type = Objects.requireNonNull(type, "type");
      this.timestampOffset = timestampOffset;
      this.ttl = ttl;
      this.queryTimeAfterNumEntries = queryTimeAfterNumEntries;
      this.stride = stride;
      this.parsers = parsers;
    }

    /** For values with a timestamp at {@code timestampOffset}. */
    public static Config createNotList(final StateType type, final int timestampOffset,
        final long ttl, final long queryTimeAfterNumEntries) {
      if (type == StateType.List) {
        throw new IllegalArgumentException(
            "A list needs createForList or createForFixedElementList");
      }
      return new Config(type, timestampOffset, ttl, queryTimeAfterNumEntries, 0, null);
    }

    /** For value, reducing and aggregating state. */
    public static Config createForValue(final long ttl, final long queryTimeAfterNumEntries) {
      return createNotList(StateType.Value, 0, ttl, queryTimeAfterNumEntries);
    }

    /** For map state, whose values start with a byte that says whether they are null. */
    public static Config createForMap(final long ttl, final long queryTimeAfterNumEntries) {
      return createNotList(StateType.Value, 1, ttl, queryTimeAfterNumEntries);
    }

    /** For list state. {@code fixedElementLength} counts the timestamp and one delimiter. */
    public static Config createForFixedElementList(
        final long ttl, final long queryTimeAfterNumEntries, final int fixedElementLength) {
      requireAtLeast(TIMESTAMP_BYTES + 1, fixedElementLength, "fixedElementLength");
      return new Config(StateType.List, 0, ttl, queryTimeAfterNumEntries, fixedElementLength, null);
    }

    /** For list state whose elements differ in length. */
    public static Config createForList(final long ttl, final long queryTimeAfterNumEntries,
        final ListElementFilterFactory parsers) {
      return new Config(StateType.List, 0, ttl, queryTimeAfterNumEntries, 0,
          Objects.requireNonNull(parsers, "the ListElementFilterFactory"));
    }

    private static void requireAtLeast(final long least, final long value, final String name) {
      if (value < least) {
        throw new IllegalArgumentException(name + " is " + value + ", and must be " + least
            + " or more");
      }
    }
  }

  /** Makes the filters of one column family. They keep everything until it is configured. */
  public static class FlinkCompactionFilterFactory
      extends AbstractCompactionFilterFactory<FlinkCompactionFilter> {
    private final TimeProvider time;
    private final Logger logger;
    private volatile Config config = Config.DISABLED;

    /** Reports nothing. */
    public FlinkCompactionFilterFactory(final TimeProvider time) {
      this(time, null);
    }

    /** Takes over {@code logger}, which may be null. It is told what a callback throws. */
    public FlinkCompactionFilterFactory(final TimeProvider time, final Logger logger) {
      this.time = Objects.requireNonNull(time, "the TimeProvider");
      this.logger = logger;
    }

    /** Holds for the compactions that start from now on. The column family may be open. */
    public void configure(final Config config) {
      this.config = Objects.requireNonNull(config, "config");
    }

    @Override
    public FlinkCompactionFilter createCompactionFilter(final Context context) {
      return new FlinkCompactionFilter(new Callbacks(config, time, logger));
    }

    @Override
    public String name() {
      return "FlinkCompactionFilterFactory";
    }

    @Override
    public void close() {
      super.close();
      if (logger != null) {
        logger.close();
      }
    }
  }

  /** What one native filter calls, by name. */
  private static final class Callbacks {
    private final Config config;
    private final TimeProvider time;
    private final Logger logger;
    private ListElementFilter parser;

    Callbacks(final Config config, final TimeProvider time, final Logger logger) {
      this.config = config;
      this.time = time;
      this.logger = logger;
    }

    long now() {
      return time.currentTimestamp();
    }

    int firstLive(final byte[] list, final long now) {
      if (parser == null) {
        parser = config.parsers.createListElementFilter();
      }
      return parser.nextUnexpiredOffset(list, config.ttl, now);
    }

    void report(final Throwable thrown) {
      if (logger != null) {
        logger.log(InfoLogLevel.ERROR_LEVEL, "State that may have expired is kept: " + thrown);
      }
    }
  }

  private FlinkCompactionFilter(final Callbacks callbacks) {
    super(create(callbacks, callbacks.config.type.ordinal(), callbacks.config.timestampOffset,
        callbacks.config.stride, callbacks.config.ttl, callbacks.config.queryTimeAfterNumEntries));
  }

  private static native long create(Callbacks callbacks, int type, int timestampOffset, int stride,
      long ttl, long queryTimeAfterNumEntries);
}
