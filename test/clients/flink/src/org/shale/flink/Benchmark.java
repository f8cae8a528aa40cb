package org.shale.flink;

import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.LongAccumulator;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.ToLongFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.checkpoint.AbstractCheckpointStats;
import org.apache.flink.runtime.checkpoint.SubtaskStateStats;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * The job of tools/bench/flink.py. Takes a folder, the numbers of records and of keys, and Flink's
 * options as {@code KEY=VALUE}.
 */
public final class Benchmark {
  private static final int VALUE_BYTES = 400;

  private static final LongAccumulator BEGAN = new LongAccumulator(Math::min, Long.MAX_VALUE);
  private static final LongAccumulator ENDED = new LongAccumulator(Math::max, Long.MIN_VALUE);
  /** The sum of the counts that were read, which no order of the records changes. */
  private static final LongAdder ANSWER = new LongAdder();

  private Benchmark() {}

  /** Reads its key's value, and writes another: a count, then bytes that compress to a half. */
  private static final class Counter extends KeyedProcessFunction<Long, Long, Long> {
    private static final long serialVersionUID = 1;

    private transient ValueState<byte[]> state;

    @Override
    public void open(final OpenContext context) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("count", byte[].class));
      BEGAN.accumulate(System.nanoTime());
    }

    @Override
    public void processElement(final Long record, final Context context, final Collector<Long> out)
        throws Exception {
      final byte[] old = state.value();
      final long count = old == null ? 0 : ByteBuffer.wrap(old).getLong();
      ANSWER.add(count);
      final ByteBuffer value = ByteBuffer.allocate(VALUE_BYTES).putLong(count + 1);
      final SplittableRandom random = new SplittableRandom(~record);
      while (value.position() < VALUE_BYTES / 2) {
        value.putLong(random.nextLong());
      }
      state.update(value.array());
    }

    @Override
    public void close() {
      ENDED.accumulate(System.nanoTime());
    }
  }

  public static void main(final String[] args) throws Exception {
    final long records = Long.parseLong(args[1]);
    final long keys = Long.parseLong(args[2]);
    final Configuration config = Cluster.configuration(Path.of(args[0]));
    config.setString("web.checkpoints.history", "100000");
    config.setString("restart-strategy.type", "none");
    for (final String option : List.of(args).subList(3, args.length)) {
      config.setString(option.split("=")[0], option.split("=")[1]);
    }

    final StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
    env.setParallelism(2);
    env.fromSequence(1, records)
        .keyBy(record -> new SplittableRandom(record).nextLong(keys), Types.LONG)
        .process(new Counter(), Types.LONG)
        .sinkTo(new DiscardingSink<>());
    final JobGraph job = env.getStreamGraph().getJobGraph();

    final MiniCluster cluster = Cluster.start(config, 1);
    try {
      cluster.executeJobBlocking(job);
      figure("seconds", (ENDED.get() - BEGAN.get()) / 1e9);
      figure("answer", ANSWER.sum());
      report(
          cluster.getArchivedExecutionGraph(job.getJobID()).get().getCheckpointStatsSnapshot()
              .getHistory().getCheckpoints().stream()
              .filter(checkpoint -> checkpoint.getStatus().isCompleted())
              .toList());
    } finally {
      cluster.close();
    }
  }

  private static void report(final List<AbstractCheckpointStats> checkpoints) {
    for (final AbstractCheckpointStats checkpoint : checkpoints) {
      System.out.printf(
          "checkpoint total=%d sync=%d async=%d uploaded=%d size=%d%n",
          checkpoint.getEndToEndDuration(),
          slowest(checkpoint, SubtaskStateStats::getSyncCheckpointDuration),
          slowest(checkpoint, SubtaskStateStats::getAsyncCheckpointDuration),
          checkpoint.getCheckpointedSize(),
          checkpoint.getStateSize());
    }
  }

  private static long slowest(
      final AbstractCheckpointStats checkpoint, final ToLongFunction<SubtaskStateStats> part) {
    return checkpoint.getAllTaskStateStats().stream()
        .flatMap(task -> Arrays.stream(task.getSubtaskStats()))
        .filter(Objects::nonNull)
        .mapToLong(part)
        .max()
        .orElse(0);
  }

  private static void figure(final String name, final double value) {
    System.out.println("figure " + name + " " + value);
  }
}
