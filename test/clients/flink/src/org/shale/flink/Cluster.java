package org.shale.flink;

import java.nio.file.Path;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;

/** A MiniCluster on the loopback address, with all its files in one folder. */
final class Cluster {
  private static final String LOOPBACK = "127.0.0.1";

  private Cluster() {}

  /** For the cluster and its jobs. RocksDB's LOGs stay in {@code work/logs}. */
  static Configuration configuration(final Path work) {
    final Configuration config = new Configuration();
    for (final String key :
        List.of(
            "jobmanager.rpc.address",
            "jobmanager.bind-host",
            "taskmanager.host",
            "taskmanager.bind-host",
            "rest.address",
            "rest.bind-address")) {
      config.setString(key, LOOPBACK);
    }
    config.setString("rest.bind-port", "0");
    config.setString("io.tmp.dirs", work.resolve("local").toString());
    config.setString("web.tmpdir", work.resolve("local").toString());
    config.setString("state.backend.type", "rocksdb");
    // A LOG is named after its DB's whole path, which must be short.
    config.setString("state.backend.rocksdb.localdir", work.resolve("local").toString());
    config.setString("state.backend.rocksdb.log.dir", work.resolve("logs").toString());
    config.setString("execution.checkpointing.dir", work.resolve("checkpoints").toUri().toString());
    config.setString("execution.checkpointing.incremental", "true");
    // A loaded machine must not pass for a failure.
    config.setString("heartbeat.timeout", "10 min");
    config.setString("pekko.ask.timeout", "10 min");
    return config;
  }

  /** Each task manager has two slots. */
  static MiniCluster start(final Configuration config, final int taskManagers) throws Exception {
    final MiniCluster cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(config)
                .setCommonBindAddress(LOOPBACK)
                .setNumTaskManagers(taskManagers)
                .setNumSlotsPerTaskManager(2)
                .build());
    cluster.start();
    return cluster;
  }
}
