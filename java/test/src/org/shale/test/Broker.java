package org.shale.test;

import java.io.File;
import java.io.IOException;
import java.io.Writer;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Stream;
import org.apache.kafka.common.Uuid;

/**
 * A Kafka broker on loopback. TopologyTestDriver would not do: it wipes its state when it closes.
 */
final class Broker {
  /** The test's own, which has Kafka and our jar, and no stock one. */
  static final List<Path> CLASS_PATH =
      Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
          .map(Path::of)
          .toList();

  private Broker() {}

  /** Returns its address. */
  static String start(final Sandbox box) throws Exception {
    final String address;
    final String controller;
    final InetAddress loopback = InetAddress.getByName("127.0.0.1");
    try (ServerSocket first = new ServerSocket(0, 1, loopback);
        ServerSocket second = new ServerSocket(0, 1, loopback)) {
      address = "127.0.0.1:" + first.getLocalPort();
      controller = "127.0.0.1:" + second.getLocalPort();
    }
    final Path file =
        writeProperties(
            box.path("broker.properties"),
            Map.of(
                "process.roles", "broker,controller",
                "node.id", "1",
                "listeners", "PLAINTEXT://" + address + ",CONTROLLER://" + controller,
                "controller.listener.names", "CONTROLLER",
                "controller.quorum.voters", "1@" + controller,
                "log.dirs", box.path("broker").toString(),
                "offsets.topic.replication.factor", "1",
                "offsets.topic.num.partitions", "1",
                "group.initial.rebalance.delay.ms", "0",
                "log.cleaner.dedupe.buffer.size", "2097152"));
    box.java(
            Map.of(), CLASS_PATH, "kafka.tools.StorageTool", "format", "--config", file,
            "--cluster-id", Uuid.randomUuid())
        .succeeds();
    final String logStart = "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info";
    box.java(Map.of(), CLASS_PATH, logStart, "kafka.Kafka", file).await("Kafka Server started");
    return address;
  }

  static Path writeProperties(final Path file, final Map<String, String> values)
      throws IOException {
    final Properties properties = new Properties();
    properties.putAll(values);
    try (Writer out = Files.newBufferedWriter(file)) {
      properties.store(out, null);
    }
    return file;
  }
}
