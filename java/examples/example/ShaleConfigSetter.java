package example;

import java.util.Map;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.CompactionStyle;
import org.rocksdb.InfoLogLevel;
import org.rocksdb.Options;
import org.rocksdb.RocksDBException;
import org.shale.Settings;
import org.shale.Shale;

/** Puts the stores of a Kafka Streams application on the tiers that "shale.settings" names. */
public class ShaleConfigSetter implements RocksDBConfigSetter {
  @Override
  public void setConfig(String store, Options options, Map<String, Object> configs) {
    // A segment of a window or session store is named STORE.TIME. Streams deletes
    // its directory when it expires, which would leave its files in the tiers.
    if (store.matches(".*\\.\\d+")) {
      return;
    }
    if (!(configs.get("shale.settings") instanceof String settings)) {
      throw new ConfigException("shale.settings is not set");
    }
    try {
      options.setEnv(Shale.env(new Settings().update(settings)));
    } catch (RocksDBException e) {
      throw new ConfigException("shale.settings", settings, e.getMessage());
    }
    options.setCompactionStyle(CompactionStyle.LEVEL); // Universal gets no matrix.
    options.setInfoLogLevel(InfoLogLevel.INFO_LEVEL); // Shows shale.stats at close.
  }

  @Override
  public void close(String store, Options options) {}
}
