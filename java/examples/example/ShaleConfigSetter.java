package example;

import java.util.Map;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.CompactionStyle;
import org.rocksdb.InfoLogLevel;
import org.rocksdb.Options;

/** Lets SHALE_OPTIONS give the stores of a Kafka Streams application a matrix. */
public class ShaleConfigSetter implements RocksDBConfigSetter {
  @Override
  public void setConfig(String store, Options options, Map<String, Object> configs) {
    options.setCompactionStyle(CompactionStyle.LEVEL); // Universal gets no matrix.
    options.setInfoLogLevel(InfoLogLevel.INFO_LEVEL); // Shows shale.stats at close.
  }

  @Override
  public void close(String store, Options options) {}
}
