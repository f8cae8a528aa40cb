package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Feeds StreamsProgram and checks its answers. Each run is a process of its own. */
final class StreamsDriver {
  static final int KEYS = 4000;
  private static final TopicPartition OUT = new TopicPartition("out", 0);

  List<Path> classPath = Broker.CLASS_PATH;
  String settings = "";

  private final Sandbox box;
  private final Map<String, Object> client;
  private final Map<String, String> properties = new HashMap<>();
  private final Map<String, String> texts = new HashMap<>();
  private final Random random = new Random(1);
  // A broker refuses records of the future, and deletes old ones.
  private final Instant start = Instant.now().truncatedTo(ChronoUnit.HOURS);
  private long consumed;

  /** Starts a broker. */
  StreamsDriver(final Sandbox box) throws Exception {
    this.box = box;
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
  }

  void useSetter() {
    properties.put("rocksdb.config.setter", StreamsProgram.SmallSetter.class.getName());
  }

  Path keyValueStore() {
    return box.path("state/app/0_0/rocksdb/texts");
  }

  List<Path> segments() throws Exception {
    return Sandbox.list(box.path("state/app/0_0/windows"));
  }

  /**
   * Runs the application until it has appended to every key, in the given minute of event time, and
   * given every right answer. Returns how many records it restored from its changelogs.
   */
  long run(final int minute, final int bytesPerKey) throws Exception {
    return run(append(minute, bytesPerKey), "keep");
  }

  long wipeAndRun(final int minute, final int bytesPerKey) throws Exception {
    return run(append(minute, bytesPerKey), "wipe");
  }

  private long run(final Map<String, String> awaited, final String state) throws Exception {
    final Path file = Broker.writeProperties(box.path("app.properties"), properties);
    final Child app =
        box.java(Map.of("SHALE_OPTIONS", settings), classPath, StreamsProgram.class, file, state);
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

  /** Returns the answers. */
  private Map<String, String> append(final int minute, final int bytesPerKey) {
    final long time = start.plus(Duration.ofMinutes(minute)).toEpochMilli();
    final long window = time - time % StreamsProgram.WINDOW.toMillis();
    final Map<String, String> answers = new HashMap<>();
    try (KafkaProducer<String, String> producer =
        new KafkaProducer<>(client, new StringSerializer(), new StringSerializer())) {
      for (int i = 0; i < KEYS; i++) {
        final byte[] bytes = new byte[bytesPerKey * 3 / 4];
        random.nextBytes(bytes);
        final String key = Integer.toHexString(Integer.reverse(i));
        final String text = Base64.getEncoder().encodeToString(bytes);
        producer.send(new ProducerRecord<>("in", 0, time, key, text));
        for (final String name : List.of(key, key + "@" + window)) {
          answers.put(name, texts.merge(name, text, String::concat));
        }
      }
    }
    return answers;
  }
}
