package org.shale.flink;

import java.lang.reflect.Method;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.state.rocksdb.EmbeddedRocksDBStateBackend;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * Takes a folder and then steps, and runs {@link Ledger} by them on two task managers. Results are
 * lines of {@code NAME=VALUE}.
 *
 * <pre>
 * set:KEY=VALUE  an option for the jobs to come
 * from:PATH      the next job's snapshot, in place of the last checkpoint
 * start:N        a job of parallelism N
 * feed           the rest of an epoch, and a checkpoint
 * half           half an epoch, and no checkpoint
 * kill           ends the first task manager, and waits for the job to recover on a new one
 * compact        compacts every state that has a TTL
 * save:FORMAT    a savepoint
 * audit          the digest, and what a compaction leaves once an epoch has expired
 * stop           cancels the job, and retains its checkpoint
 * hang           waits to be killed
 * </pre>
 *
 * <p>The clock moves only after a checkpoint, so a record that is replayed meets the same time.
 */
public final class Scenario {
  private static final Duration PATIENCE = Duration.ofMinutes(5);

  private final Path work;
  private final Configuration config;
  private final MiniCluster cluster;
  private JobID job;
  private String snapshot;
  private int restarts;

  private Scenario(final Path work) throws Exception {
    this.work = work;
    config = Cluster.configuration(work);
    config.setString("state.backend.type", ClockedBackend.Factory.class.getName());
    config.setString("state.backend.rocksdb.writebuffer.size", "512 kb");
    config.setString("taskmanager.memory.managed.size", "32 mb");
    config.setString("execution.checkpointing.interval", "365 d");
    config.setString("execution.checkpointing.min-pause", "365 d");
    config.setString(
        "execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
    config.setString("restart-strategy.type", "fixed-delay");
    config.setString("restart-strategy.fixed-delay.attempts", "10");
    cluster = Cluster.start(config, 2);
  }

  public static void main(final String[] args) {
    try {
      // Flink calls it only after a failed load. It reaches into NativeLibraryLoader by reflection.
      final Method reset =
          EmbeddedRocksDBStateBackend.class.getDeclaredMethod("resetRocksDBLoadedFlag");
      reset.setAccessible(true);
      reset.invoke(null);
      final Scenario scenario = new Scenario(Path.of(args[0]));
      for (int i = 1; i < args.length; i++) {
        System.err.println("step " + args[i]);
        final String[] words = (args[i] + ":").split(":", 2);
        scenario.take(words[0], words[1].replaceAll(":$", ""));
      }
      scenario.cluster.close();
    } catch (final Exception e) {
      e.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private void take(final String step, final String argument) throws Exception {
    switch (step) {
      case "set" -> config.setString(argument.split("=")[0], argument.split("=")[1]);
      case "from" -> snapshot = argument;
      case "start" -> start(Integer.parseInt(argument));
      case "feed" -> {
        feed(Feed.EPOCH);
        snapshot = cluster.triggerCheckpoint(job).get();
      }
      case "half" -> feed(Feed.EPOCH / 2);
      case "kill" -> kill();
      case "compact" -> order(Ledger.Order.COMPACT);
      case "save" -> save(argument);
      case "audit" -> audit();
      case "stop" -> {
        cluster.cancelJob(job).get();
        cluster.requestJobResult(job).get();
      }
      case "hang" -> {
        System.out.println("checkpoint=" + snapshot + "\nhanging=true");
        System.in.read();
      }
      default -> throw new IllegalArgumentException("no step is called " + step);
    }
  }

  @SuppressWarnings("deprecation") // As Feed.
  private void start(final int parallelism) throws Exception {
    final StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
    env.setParallelism(parallelism);
    env.addSource(new Feed(), "feed", Types.LONG)
        .uid("feed")
        .keyBy(Ledger::keyOf, Types.INT)
        .process(new Ledger(), Types.LONG)
        .uid("ledger")
        .sinkTo(new DiscardingSink<>())
        .uid("sink");
    final JobGraph graph = env.getStreamGraph().getJobGraph();
    if (snapshot != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(snapshot));
    }
    ClockedBackend.now = 0;
    Feed.limit = 0;
    restarts = 0;
    job = cluster.submitJob(graph).get().getJobID();
    await("the job to run", this::runs);
    Feed.limit = Feed.emitted;
  }

  private void feed(final int ofEpoch) throws Exception {
    final long epoch = Feed.limit / Feed.EPOCH;
    ClockedBackend.now = epoch + 1;
    Feed.limit = epoch * Feed.EPOCH + ofEpoch;
    await("the records", () -> Feed.emitted == Feed.limit);
  }

  private void kill() throws Exception {
    final int before = restarts;
    restarts = Integer.MAX_VALUE;
    cluster.terminateTaskManager(0).get();
    cluster.startTaskManager();
    await("the job to recover", () -> attempt(graph()) > before && runs());
    restarts = attempt(graph());
    System.out.println("restored=" + graph().getCheckpointStatsSnapshot().getCounts()
        .getNumberOfRestoredCheckpoints());
  }

  private void save(final String format) throws Exception {
    final String folder = work.resolve("savepoints").toUri().toString();
    final var type = SavepointFormatType.valueOf(format.toUpperCase(Locale.ROOT));
    System.out.println(format + "=" + cluster.triggerSavepoint(job, folder, false, type).get());
  }

  private void audit() throws Exception {
    Ledger.TOTALS.clear();
    order(Ledger.Order.SUM);
    ClockedBackend.now++;
    order(Ledger.Order.COMPACT);
    order(Ledger.Order.INSPECT);
    System.out.println("audit=" + Ledger.TOTALS);
  }

  private void order(final Ledger.Order order) throws Exception {
    Ledger.OBEYED.set(0);
    for (int key = 0; key < Ledger.KEYS; key++) {
      Feed.ORDERS.add(order.of(key));
    }
    await(order.name(), () -> Ledger.OBEYED.get() == Ledger.KEYS);
  }

  private AccessExecutionGraph graph() throws Exception {
    return cluster.getExecutionGraph(job).get();
  }

  private static int attempt(final AccessExecutionGraph graph) {
    return StreamSupport.stream(graph.getAllExecutionVertices().spliterator(), false)
        .mapToInt(task -> task.getCurrentExecutionAttempt().getAttemptNumber())
        .max()
        .orElse(0);
  }

  private boolean runs() throws Exception {
    final AccessExecutionGraph graph = graph();
    return graph.getState() == JobStatus.RUNNING
        && StreamSupport.stream(graph.getAllExecutionVertices().spliterator(), false)
            .allMatch(task -> task.getExecutionState() == ExecutionState.RUNNING);
  }

  /** A restart that no kill caused is a failure, though Flink would get over it. */
  private void await(final String what, final Callable<Boolean> done) throws Exception {
    final long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (true) {
      final boolean reached = done.call();
      final AccessExecutionGraph graph = graph();
      if (graph.getState().isTerminalState() || attempt(graph) > restarts) {
        throw new IllegalStateException("the job failed while waiting for " + what);
      }
      if (reached) {
        return;
      }
      if (System.nanoTime() - deadline > 0) {
        throw new IllegalStateException("gave up waiting for " + what);
      }
      Thread.sleep(100);
    }
  }
}
