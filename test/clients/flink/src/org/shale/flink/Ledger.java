package org.shale.flink;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.StateDescriptor;
import org.apache.flink.api.common.state.StateTtlConfig;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Keeps each kind of state with a TTL, and timers. All that it ever reads of a key goes into that
 * key's digest, so a record that is lost or repeated, or one wrong read, changes the result.
 */
final class Ledger extends KeyedProcessFunction<Integer, Long, Long> {
  private static final long serialVersionUID = 1;

  static final int KEYS = 3000;
  /** In ticks of the clock, of which each epoch is one. */
  private static final Duration TTL = Duration.ofMillis(3);

  /** What the scenario can have done for every key. */
  enum Order {
    COMPACT,
    /** Adds up the digests, and counts what is alive. */
    SUM,
    /** Counts what RocksDB holds, and then what of that is alive. */
    INSPECT;

    long of(final int key) {
      return -1 - ((long) ordinal() * KEYS + key);
    }
  }

  static final Map<String, Long> TOTALS = new ConcurrentSkipListMap<>();
  static final AtomicInteger OBEYED = new AtomicInteger();

  private transient ValueState<Long> digest;
  private transient ValueState<byte[]> value;
  private transient MapState<Integer, Long> map;
  private transient ListState<Long> fixed;
  private transient ListState<String> variable;
  private transient List<StateDescriptor<?, ?>> expiring;
  private transient boolean compacted;

  static int keyOf(final long record) {
    return record < 0 ? (int) ((-1 - record) % KEYS) : new SplittableRandom(record).nextInt(KEYS);
  }

  @Override
  public void open(final OpenContext context) {
    final var runtime = getRuntimeContext();
    expiring = new ArrayList<>();
    digest = runtime.getState(new ValueStateDescriptor<>("digest", Types.LONG));
    value = runtime.getState(withTtl(new ValueStateDescriptor<>("value", byte[].class)));
    map = runtime.getMapState(withTtl(new MapStateDescriptor<>("map", Types.INT, Types.LONG)));
    fixed = runtime.getListState(withTtl(new ListStateDescriptor<>("fixed", Types.LONG)));
    variable = runtime.getListState(withTtl(new ListStateDescriptor<>("variable", Types.STRING)));
  }

  private <T extends StateDescriptor<?, ?>> T withTtl(final T state) {
    state.enableTimeToLive(StateTtlConfig.newBuilder(TTL).build());
    expiring.add(state);
    return state;
  }

  @Override
  public void processElement(final Long record, final Context context, final Collector<Long> out)
      throws Exception {
    if (record < 0) {
      obey(Order.values()[(int) ((-1 - record) / KEYS)]);
      OBEYED.incrementAndGet();
      return;
    }
    compacted = false;
    final SplittableRandom random = new SplittableRandom(~record);
    fold(record);
    if (random.nextInt(4) == 0) {
      fold(read().hashCode());
    }
    final byte[] bytes = new byte[1000];
    random.nextBytes(bytes);
    value.update(bytes);
    map.put(random.nextInt(8), record);
    map.remove(random.nextInt(32));
    fixed.add(record);
    variable.add(record + ",".repeat(random.nextInt(200)));
    context.timerService().registerEventTimeTimer(record / Feed.EPOCH + 2 + random.nextInt(2));
  }

  @Override
  public void onTimer(final long time, final OnTimerContext context, final Collector<Long> out)
      throws Exception {
    fold(time);
  }

  private void obey(final Order order) throws Exception {
    if (order == Order.SUM) {
      final Map<String, List<Object>> alive = read();
      TOTALS.merge("digest", fold(alive.hashCode()), Long::sum);
      count("before", alive);
      compacted = false;
    } else if (order == Order.INSPECT) {
      count("stored", ClockedBackend.rewound(this::read));
      count("alive", read());
    } else if (!compacted) {
      for (final StateDescriptor<?, ?> state : expiring) {
        // RocksDB does not filter the value that a compaction merges operands into.
        ClockedBackend.compact(state);
        ClockedBackend.compact(state);
      }
      compacted = true;
    }
  }

  private Map<String, List<Object>> read() throws Exception {
    final byte[] bytes = value.value();
    return Map.of(
        "value", bytes == null ? List.of() : List.of(Arrays.hashCode(bytes)),
        "map", listOf(map.entries()),
        "fixed", listOf(fixed.get()),
        "variable", listOf(variable.get()));
  }

  private static List<Object> listOf(final Iterable<?> items) {
    final List<Object> list = new ArrayList<>();
    items.forEach(list::add);
    return list;
  }

  private static void count(final String name, final Map<String, List<Object>> states) {
    states.forEach(
        (state, items) -> TOTALS.merge(name + "." + state, (long) items.size(), Long::sum));
  }

  private long fold(final long seen) throws Exception {
    final Long old = digest.value();
    final long next = new SplittableRandom((old == null ? 0 : old) + seen).nextLong();
    digest.update(next);
    return next;
  }
}
