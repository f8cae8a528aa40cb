package org.shale.flink;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.streaming.api.watermark.Watermark;

/**
 * Emits 0, 1, 2 and so on, as far as the scenario allows, and a watermark after each epoch. It also
 * passes on the scenario's orders, which are negative. It shares the scenario's JVM.
 */
@SuppressWarnings("deprecation") // The newer kind of source takes five classes for this.
final class Feed implements SourceFunction<Long>, CheckpointedFunction {
  private static final long serialVersionUID = 1;

  static final int EPOCH = 6000;

  static volatile long limit;
  static volatile long emitted;
  static final Queue<Long> ORDERS = new ConcurrentLinkedQueue<>();

  private transient ListState<Long> saved;
  private long next;
  private volatile boolean cancelled;

  @Override
  public void run(final SourceContext<Long> out) throws InterruptedException {
    while (!cancelled) {
      synchronized (out.getCheckpointLock()) {
        if (next < limit) {
          out.collect(next++);
          if (next % EPOCH == 0) {
            out.emitWatermark(new Watermark(next / EPOCH));
          }
          emitted = next;
        } else if (!ORDERS.isEmpty()) {
          out.collect(ORDERS.remove());
        } else {
          out.getCheckpointLock().wait(20);
        }
      }
    }
  }

  @Override
  public void cancel() {
    cancelled = true;
  }

  @Override
  public void snapshotState(final FunctionSnapshotContext context) throws Exception {
    saved.update(List.of(next));
  }

  @Override
  public void initializeState(final FunctionInitializationContext context) throws Exception {
    saved =
        context.getOperatorStateStore().getListState(new ListStateDescriptor<>("next", Types.LONG));
    saved.get().forEach(position -> next = position);
    emitted = next;
  }
}
