package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.shale.test.Sandbox.assertContains;

import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.rocksdb.FlinkCompactionFilter.Config;
import org.rocksdb.FlinkCompactionFilter.FlinkCompactionFilterFactory;
import org.rocksdb.FlinkCompactionFilter.StateType;
import org.rocksdb.FlinkCompactionFilter.TimeProvider;
import org.rocksdb.InfoLogLevel;
import org.rocksdb.Logger;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;

/** FlinkCompactionFilter, without Flink. As there, it is configured once the DB is open. */
class FlinkFilterTest {
  private static final long NOW = 1000;
  private static final long TTL = 100;
  private static final long OLD = NOW - TTL;
  private static final long LIVE = OLD + 1;
  private static final int STRIDE = 10;

  private final List<String> log = new CopyOnWriteArrayList<>();
  private volatile TimeProvider time = () -> NOW;
  private FlinkCompactionFilterFactory filters;
  private Options options;
  private RocksDB db;

  @BeforeEach
  void open(@TempDir final Path dir) throws RocksDBException {
    RocksDB.loadLibrary();
    final Logger logger =
        new Logger(InfoLogLevel.DEBUG_LEVEL) {
          @Override
          protected void log(final InfoLogLevel level, final String message) {
            log.add(message);
          }
        };
    filters = new FlinkCompactionFilterFactory(() -> time.currentTimestamp(), logger);
    options = new Options().setCreateIfMissing(true).setDisableAutoCompactions(true);
    options.setMergeOperatorName("stringappendtest");
    options.setCompactionFilterFactory(filters); // Needs fix-java-filter-factory.
    db = RocksDB.open(options, dir.toString());
  }

  @AfterEach
  void close() {
    db.close();
    options.close();
    filters.close();
  }

  @Test
  void nothingExpiresUntilItIsConfigured() throws Exception {
    assertKept(list(OLD));
    filters.configure(Config.createForValue(TTL, 1));
    assertKept(list(LIVE));
    assertNull(filtered(list(OLD)));
    filters.configure(Config.createNotList(StateType.Disabled, 0, TTL, 1));
    assertKept(list(OLD));
  }

  @Test
  void aMapHasItsTimestampAfterAFlag() throws Exception {
    filters.configure(Config.createForMap(TTL, 1));
    assertKept(ByteBuffer.allocate(9).putLong(1, LIVE).array());
    assertNull(filtered(ByteBuffer.allocate(9).putLong(1, OLD).array()));
    assertKept(new byte[] {1});
    assertKept(new byte[8]);
  }

  @Test
  void theSumOfTimestampAndTtlDoesNotWrap() throws Exception {
    filters.configure(Config.createForValue(Long.MAX_VALUE, 1));
    assertKept(list(1));
    assertKept(list(Long.MAX_VALUE));
    assertNull(filtered(list(Long.MIN_VALUE)));
  }

  @Test
  void whatIsMalformedIsKept() throws Exception {
    filters.configure(Config.createForValue(TTL, 1));
    assertKept(new byte[0]);
    assertKept(new byte[7]);
    filters.configure(Config.createForFixedElementList(TTL, 1, STRIDE));
    assertKept(new byte[0]);
    assertKept(Arrays.copyOf(list(OLD, OLD), STRIDE + 3));
    for (final int offset : new int[] {-1, STRIDE}) {
      filters.configure(Config.createForList(TTL, 1, () -> (list, ttl, now) -> offset));
      assertKept(list(OLD));
    }
  }

  @Test
  void aListLosesItsExpiredFront() throws Exception {
    for (final Config config :
        List.of(
            Config.createForFixedElementList(TTL, 1, STRIDE),
            Config.createForList(TTL, 1, () -> FlinkFilterTest::parse))) {
      filters.configure(config);
      assertKept(list(LIVE, OLD));
      assertArrayEquals(list(LIVE, NOW), filtered(list(0, OLD, LIVE, NOW)));
      assertNull(filtered(list(0, OLD)));

      for (final byte[] operand : List.of(list(0, OLD), list(OLD, LIVE), list(NOW))) {
        db.merge(key(0), operand);
      }
      db.merge(key(1), list(OLD));
      db.compactRange();
      assertArrayEquals(list(LIVE, NOW), db.get(key(0)));
      assertNull(db.get(key(1)));
    }
  }

  @Test
  void aCompactionAsksTheTimeEverySoOftenFromOneThreadAndThenDetachesIt() throws Exception {
    final AtomicInteger queries = new AtomicInteger();
    final Set<Thread> threads = ConcurrentHashMap.newKeySet();
    time =
        () -> {
          threads.add(Thread.currentThread());
          return queries.incrementAndGet() == 2 ? NOW : 0;
        };
    filters.configure(Config.createForValue(TTL, 10));
    for (int i = 0; i < 25; i++) {
      db.put(key(i), list(OLD));
    }
    db.compactRange();
    for (int i = 0; i < 25; i++) {
      assertEquals(i / 10 == 1, db.get(key(i)) == null, "key " + i);
    }
    assertEquals(3, queries.get());
    assertEquals(1, threads.size());
    assertTrue(threads.iterator().next().isDaemon());
    assertFalse(threads.iterator().next().isAlive());
  }

  @Test
  void whatACallbackThrowsIsLoggedAndTheStateIsKept() throws Exception {
    filters.configure(Config.createForList(TTL, 1, () -> fail("no parser")));
    assertKept(list(OLD));
    filters.configure(Config.createForList(TTL, 1, () -> (list, ttl, now) -> fail("bad list")));
    assertKept(list(OLD));
    filters.configure(Config.createForValue(TTL, 1));
    time = () -> fail("no time");
    assertKept(list(OLD));
    assertContains(log.toString(), "no parser", "bad list", "no time");

    time = () -> NOW;
    assertNull(filtered(list(OLD)));
  }

  @Test
  void aBadConfigIsRefused() {
    assertContains(
        assertThrows(IllegalArgumentException.class, () -> Config.createForMap(-1, 1)).getMessage(),
        "ttl is -1");
    assertThrows(IllegalArgumentException.class, () -> Config.createForFixedElementList(1, 1, 8));
    assertThrows(
        IllegalArgumentException.class, () -> Config.createNotList(StateType.List, 0, 1, 1));
  }

  private static <T> T fail(final String message) {
    throw new AssertionError(message);
  }

  private static int parse(final byte[] list, final long ttl, final long now) {
    int offset = 0;
    while (offset < list.length && ByteBuffer.wrap(list).getLong(offset) + ttl <= now) {
      offset += STRIDE;
    }
    return Math.min(offset, list.length);
  }

  private static byte[] key(final int number) {
    return new byte[] {(byte) number};
  }

  /** Each element is one byte after its timestamp. A list of one is a value too. */
  private static byte[] list(final long... timestamps) {
    final ByteBuffer bytes = ByteBuffer.allocate(timestamps.length * STRIDE);
    for (final long timestamp : timestamps) {
      bytes.putLong(timestamp).put((byte) 'x').put((byte) ',');
    }
    return Arrays.copyOf(bytes.array(), bytes.capacity() - 1);
  }

  private byte[] filtered(final byte[] value) throws RocksDBException {
    db.put(key(0), value);
    db.compactRange();
    return db.get(key(0));
  }

  private void assertKept(final byte[] value) throws RocksDBException {
    assertArrayEquals(value, filtered(value));
  }
}
