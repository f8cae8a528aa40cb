package org.shale.test;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A process that a test has started. Its output goes to a file. */
final class Child {
  static final Duration PATIENCE = Duration.ofMinutes(3);

  private final Process process;
  private final Path output;

  Child(final ProcessBuilder builder, final Path output) throws IOException {
    this.output = output;
    process = builder.redirectErrorStream(true).redirectOutput(output.toFile()).start();
  }

  /** Returns the NAME=NUMBER pairs on the last line of the text that has the label. */
  static Map<String, Long> numbersAfter(final String label, final String text) {
    Sandbox.assertContains(text, label);
    final String line = text.substring(text.lastIndexOf(label)).lines().findFirst().orElseThrow();
    final Map<String, Long> numbers = new TreeMap<>();
    final Matcher pair = Pattern.compile("(\\w+)=(\\d+)").matcher(line);
    while (pair.find()) {
      numbers.put(pair.group(1), Long.valueOf(pair.group(2)));
    }
    return numbers;
  }

  String output() throws IOException {
    return new String(Files.readAllBytes(output), UTF_8);
  }

  /** Fails if the process has ended, or the deadline has passed. */
  void assertRunning(final Instant deadline) throws IOException {
    if (!process.isAlive() || Instant.now().isAfter(deadline)) {
      fail((process.isAlive() ? "timed out: " : "ended early: ") + output());
    }
  }

  void await(final String text) throws Exception {
    final Instant deadline = Instant.now().plus(PATIENCE);
    while (!output().contains(text)) {
      assertRunning(deadline);
      Thread.sleep(20);
    }
  }

  /** Closes the process's input, waits for it to succeed, and returns its output. */
  String succeeds() throws Exception {
    return finish(0);
  }

  /** The same for a JVM that ends with an exception. */
  String fails() throws Exception {
    return finish(1);
  }

  void kill() throws InterruptedException {
    process.destroyForcibly().waitFor();
  }

  private String finish(final int status) throws Exception {
    process.getOutputStream().close();
    final boolean ended = process.waitFor(PATIENCE.toSeconds(), TimeUnit.SECONDS);
    final String text = output();
    assertTrue(ended, () -> "timed out: " + text);
    assertEquals(status, process.exitValue(), text);
    return text;
  }
}
