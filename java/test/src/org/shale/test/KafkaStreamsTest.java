package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.shale.test.Sandbox.assertPositive;
import static org.shale.test.Sandbox.assertReadRemotely;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Kafka Streams on our jar. Each run of the application is a process of its own. */
class KafkaStreamsTest {
  private static final int KEYS = 4000;
  private static final TopicPartition OUT = new TopicPartition("out", 0);

  @RegisterExtension final Sandbox box = new Sandbox();

  private final Map<String, String> properties = new HashMap<>();
  private final Map<String, String> expected = new HashMap<>();
  private final Random random = new Random(1);
  private Map<String, Object> client;
  private long consumed;

  @Test
  void stateReachesBothTiersAndSurvivesRestartsAndAWipe() throws Exception {
    final String broker = Broker.start(box);
    client = Map.of("bootstrap.servers", broker);
    try (Admin admin = Admin.create(client)) {
      for (final String topic : List.of("in", "out")) {
        admin.createTopics(List.of(new NewTopic(topic, 1, (short) 1))).all().get();
      }
    }
    properties.put("bootstrap.servers", broker);
    properties.put("application.id", "app");
    properties.put("state.dir", box.path("state").toString());
    properties.put("statestore.cache.max.bytes", "0"); // Every record reaches RocksDB.
    properties.put("main.consumer.group.instance.id", "one"); // A restart waits for no timeout.
    final Path stores = box.path("state/app/0_0");
    final Path texts = stores.resolve("rocksdb/texts");

    // With Streams' defaults it is a plain DB, under universal compaction.
    assertEquals(0, run(100));
    assertFalse(Files.exists(texts.resolve("SHALE")));

    // The setter takes that DB over as it is.
    properties.put("rocksdb.config.setter", StreamsProgram.SmallSetter.class.getName());
    properties.put("shale.settings", box.startTiers());
    assertEquals(0, run(3000));
    assertOnBothTiers(texts);
    final List<Path> segments = Sandbox.list(stores.resolve("counts"));
    assertFalse(segments.isEmpty());
    for (final Path segment : segments) {
      assertTrue(Files.exists(segment.resolve("CURRENT")));
      assertFalse(Files.exists(segment.resolve("SHALE")));
    }
    final List<Path> namespaces = Sandbox.list(box.nvm());
    assertEquals(1, namespaces.size());

    // After a restart every answer comes from the tiers, and none from the changelog.
    assertEquals(0, run(10));
    assertReadRemotely(assertOnBothTiers(texts));
    assertEquals(namespaces, Sandbox.list(box.nvm()));

    // A wipe deletes only the links. The store is rebuilt in new namespaces, beside the old.
    assertTrue(run(10, "wipe") >= KEYS);
    assertOnBothTiers(texts);
    collectOneOfTwoNamespaces(box.nvm().toString());
    collectOneOfTwoNamespaces(box.serverUri());
    assertFalse(Files.exists(namespaces.get(0)));
    shale("check", texts.toString());
  }

  /**
   * Runs the application until it has appended to every key and given every right answer. Returns
   * how many records it restored from its changelogs.
   */
  private long run(final int bytesPerKey, final String... mode) throws Exception {
    append(bytesPerKey);
    final Path file = Broker.writeProperties(box.path("app.properties"), properties);
    final Child app =
        mode.length == 0
            ? box.java(Map.of(), Broker.CLASS_PATH, StreamsProgram.class, file)
            : box.java(Map.of(), Broker.CLASS_PATH, StreamsProgram.class, file, mode[0]);
    final Map<String, String> awaited = new HashMap<>(expected);
    final Instant deadline = Instant.now().plus(Child.PATIENCE);
    try (KafkaConsumer<String, String> consumer =
        new KafkaConsumer<>(client, new StringDeserializer(), new StringDeserializer())) {
      consumer.assign(List.of(OUT));
      consumer.seek(OUT, consumed);
      while (!awaited.isEmpty()) {
        app.assertRunning(deadline);
        for (final ConsumerRecord<String, String> answer : consumer.poll(Duration.ofMillis(200))) {
          assertEquals(awaited.remove(answer.key()), answer.value(), answer.key());
        }
      }
      consumed = consumer.position(OUT);
    }
    return Child.numbersAfter("from the changelog:", app.succeeds()).get("records");
  }

  private void append(final int bytesPerKey) {
    try (KafkaProducer<String, String> producer =
        new KafkaProducer<>(client, new StringSerializer(), new StringSerializer())) {
      for (int i = 0; i < KEYS; i++) {
        final byte[] bytes = new byte[bytesPerKey * 3 / 4];
        random.nextBytes(bytes);
        final String key = Integer.toHexString(Integer.reverse(i));
        final String text = Base64.getEncoder().encodeToString(bytes);
        producer.send(new ProducerRecord<>("in", key, text));
        expected.merge(key, text, String::concat);
      }
    }
  }

  private void collectOneOfTwoNamespaces(final String place) throws Exception {
    final String listing = shale("gc", place);
    assertEquals(1, namespaces(listing, "abandoned").size(), listing);
    assertEquals(1, namespaces(listing, "closed").size(), listing);
    shale("gc", place, namespaces(listing, "abandoned").get(0));
    assertEquals(namespaces(listing, "closed"), namespaces(shale("gc", place), "\\w+"));
  }

  private static List<String> namespaces(final String listing, final String state) {
    final Pattern row = Pattern.compile("\\b([0-9a-f]{16}|[0-9a-f]{32}) +" + state);
    return row.matcher(listing).results().map(match -> match.group(1)).toList();
  }

  private String shale(final String... args) throws Exception {
    final List<String> command = new ArrayList<>(List.of(args));
    command.add(0, Sandbox.PREFIX.resolve("bin/shale").toString());
    return box.start(Map.of(), command).succeeds();
  }

  // Streams does not hand out its RocksDB objects, so the numbers come from the LOG.
  private Map<String, Long> assertOnBothTiers(final Path store) throws IOException {
    final Map<String, Long> stats =
        Child.numbersAfter("Shale stats at close:", Files.readString(store.resolve("LOG")));
    assertPositive(stats, "nvm_bytes", "column_compactions", "remote_files");
    int cells = 0;
    for (final Path file : Sandbox.list(store)) {
      if (file.toString().endsWith(".sst")
          && Files.isSymbolicLink(file)
          && Files.readSymbolicLink(file).startsWith(box.nvm())) {
        cells++;
      }
    }
    assertTrue(cells > 0, "no cell is in nvm_dir");
    return stats;
  }
}
