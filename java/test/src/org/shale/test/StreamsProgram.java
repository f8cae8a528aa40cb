package org.shale.test;

import example.ShaleConfigSetter;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.StateRestoreListener;
import org.rocksdb.Options;

/**
 * Appends each record of "in" to its key's text and to that of KEY@WINDOW_START, and sends both
 * texts to "out". It runs until its input closes: StreamsProgram PROPERTIES_FILE keep|wipe.
 */
public final class StreamsProgram {
  static final Duration WINDOW = Duration.ofMinutes(2);
  static final String OFFPEAK = "23:30-04:00";

  private StreamsProgram() {}

  /** The documented setter, with memtables to suit a test's few megabytes. */
  public static final class SmallSetter extends ShaleConfigSetter {
    @Override
    public void setConfig(
        final String store, final Options options, final Map<String, Object> configs) {
      super.setConfig(store, options, configs);
      options.setWriteBufferSize(512 << 10);
      options.setDailyOffpeakTimeUTC(OFFPEAK); // Streams' subclass of Options overrides it.
    }
  }

  private static final class Restores implements StateRestoreListener {
    final AtomicLong records = new AtomicLong();

    @Override
    public void onRestoreStart(
        final TopicPartition partition, final String store, final long start, final long end) {}

    @Override
    public void onBatchRestored(
        final TopicPartition partition, final String store, final long end, final long count) {
      records.addAndGet(count);
    }

    @Override
    public void onRestoreEnd(final TopicPartition partition, final String store, final long all) {}
  }

  public static void main(final String[] args) throws IOException {
    final Properties properties = new Properties();
    try (InputStream file = Files.newInputStream(Path.of(args[0]))) {
      properties.load(file);
    }
    final StreamsBuilder builder = new StreamsBuilder();
    final KGroupedStream<String, String> input =
        builder.stream("in", Consumed.with(Serdes.String(), Serdes.String())).groupByKey();
    input.reduce(String::concat, Materialized.as("texts")).toStream().to("out");
    input
        .windowedBy(TimeWindows.ofSizeWithNoGrace(WINDOW))
        .reduce(String::concat, Materialized.as("windows"))
        .toStream((key, text) -> key.key() + "@" + key.window().start())
        .to("out", Produced.with(Serdes.String(), Serdes.String()));

    final Restores restores = new Restores();
    try (KafkaStreams streams = new KafkaStreams(builder.build(), properties)) {
      streams.setGlobalStateRestoreListener(restores);
      streams.setUncaughtExceptionHandler(
          e -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
            return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
          });
      if (args[1].equals("wipe")) {
        streams.cleanUp();
      }
      streams.start();
      System.in.readAllBytes();
    }
    System.out.println("from the changelog: records=" + restores.records);
  }
}
