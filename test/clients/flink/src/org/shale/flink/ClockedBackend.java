package org.shale.flink;

import java.io.IOException;
import java.util.concurrent.Callable;
import org.apache.flink.api.common.state.StateDescriptor;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.KeyedStateBackendParametersImpl;
import org.apache.flink.runtime.state.OperatorStateBackend;
import org.apache.flink.runtime.state.StateBackend;
import org.apache.flink.runtime.state.StateBackendFactory;
import org.apache.flink.state.rocksdb.EmbeddedRocksDBStateBackend;
import org.apache.flink.state.rocksdb.RocksDBKeyedStateBackend;
import org.rocksdb.RocksDBException;

/** Flink's RocksDB backend, but that its TTLs go by a clock which the scenario sets. */
public final class ClockedBackend implements StateBackend {
  private static final long serialVersionUID = 1;

  static volatile long now;

  private static final ThreadLocal<Boolean> REWOUND = ThreadLocal.withInitial(() -> false);
  private static final ThreadLocal<RocksDBKeyedStateBackend<?>> OF_TASK = new ThreadLocal<>();

  private final EmbeddedRocksDBStateBackend backend;

  /** What {@code state.backend.type} names. */
  public static final class Factory implements StateBackendFactory<ClockedBackend> {
    @Override
    public ClockedBackend createFromConfig(final ReadableConfig config, final ClassLoader loader)
        throws IOException {
      return new ClockedBackend(new EmbeddedRocksDBStateBackend().configure(config, loader));
    }
  }

  private ClockedBackend(final EmbeddedRocksDBStateBackend backend) {
    this.backend = backend;
  }

  /** Reads at time 0, when nothing has expired, and so sees all that RocksDB still holds. */
  static <T> T rewound(final Callable<T> read) throws Exception {
    REWOUND.set(true);
    try {
      return read.call();
    } finally {
      REWOUND.set(false);
    }
  }

  /** Compacts a state of the calling task. */
  static void compact(final StateDescriptor<?, ?> state) throws RocksDBException {
    OF_TASK.get().compactState(state);
  }

  @Override
  public <K> CheckpointableKeyedStateBackend<K> createKeyedStateBackend(
      final KeyedStateBackendParameters<K> parameters) throws IOException {
    final CheckpointableKeyedStateBackend<K> keyed =
        backend.createKeyedStateBackend(
            new KeyedStateBackendParametersImpl<>(parameters)
                .setTtlTimeProvider(() -> REWOUND.get() ? 0 : now));
    OF_TASK.set((RocksDBKeyedStateBackend<K>) keyed);
    return keyed;
  }

  @Override
  public OperatorStateBackend createOperatorStateBackend(
      final OperatorStateBackendParameters parameters) throws Exception {
    return backend.createOperatorStateBackend(parameters);
  }

  @Override
  public boolean useManagedMemory() {
    return backend.useManagedMemory();
  }

  @Override
  public boolean supportsNoClaimRestoreMode() {
    return backend.supportsNoClaimRestoreMode();
  }

  @Override
  public boolean supportsSavepointFormat(final SavepointFormatType format) {
    return backend.supportsSavepointFormat(format);
  }
}
