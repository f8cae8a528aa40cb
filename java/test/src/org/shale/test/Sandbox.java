package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** One test's directories and processes, which go when it ends. */
final class Sandbox implements BeforeEachCallback, AfterEachCallback {
  static final Path PREFIX = Path.of(System.getProperty("shale.prefix"));
  static final Path BUILD = Path.of(System.getProperty("shale.build")).normalize();
  static final Path JAR = PREFIX.resolve("share/java/shale-rocksdbjni.jar");
  static final Path STOCK_JAR = BUILD.resolve("stock-rocksdbjni.jar");
  static final Path PROGRAMS = BUILD.resolve("test-classes");
  static final Path EXAMPLES = BUILD.resolve("classes");

  private final List<Child> children = new ArrayList<>();
  private Path disk;
  private Path nvm;

  /** For a program that is no test. It has no nvm(), and `disk` stays. */
  static Sandbox in(final Path disk) {
    final Sandbox box = new Sandbox();
    box.disk = disk;
    return box;
  }

  @Override
  public void beforeEach(final ExtensionContext context) throws IOException {
    disk = Files.createTempDirectory(Path.of("/var/tmp"), "shale-java-").toRealPath();
    nvm = Files.createTempDirectory(Path.of("/dev/shm"), "shale-java-").toRealPath();
  }

  @Override
  public void afterEach(final ExtensionContext context) throws Exception {
    killChildren();
    removeTree(disk);
    removeTree(nvm);
  }

  void killChildren() throws InterruptedException {
    for (final Child child : children) {
      child.kill();
    }
  }

  Path path(final String name) {
    return disk.resolve(name);
  }

  Path nvm() {
    return nvm;
  }

  String serverUri() {
    return "shm://" + path("socket");
  }

  /** Starts a shale-server, and returns its URI. */
  String startServer() throws Exception {
    final String uri = serverUri();
    final String program = PREFIX.resolve("bin/shale-server").toString();
    start(Map.of(), List.of(program, "--listen=" + uri, "--dir=" + path("server"), "--memory=32M"))
        .await("ready");
    return uri;
  }

  /** Starts a shale-server, and returns settings under which a few MB reach every tier. */
  String startTiers() throws Exception {
    return "l0_size=4M;nvm_allow_volatile=true;nvm_dir=" + nvm + ";remote=" + startServer();
  }

  /** Starts a JVM. The arguments are its options, its main class and that class's arguments. */
  Child java(final Map<String, String> variables, final List<Path> classPath, final Object... args)
      throws IOException {
    final List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin/java").toString());
    command.addAll(List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"));
    command.add(
        classPath.stream().map(Path::toString).collect(Collectors.joining(File.pathSeparator)));
    command.add("-Djava.io.tmpdir=" + Files.createDirectories(path("tmp")));
    command.add("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    for (final Object arg : args) {
      command.add(arg instanceof Class<?> main ? main.getName() : arg.toString());
    }
    return start(variables, command);
  }

  Child start(final Map<String, String> variables, final List<String> command) throws IOException {
    final ProcessBuilder builder = new ProcessBuilder(command).directory(disk.toFile());
    builder.environment().putAll(variables);
    final Child child = new Child(builder, path("output-" + children.size()));
    children.add(child);
    return child;
  }

  static List<Path> list(final Path dir) throws IOException {
    try (Stream<Path> entries = Files.list(dir)) {
      return entries.sorted().toList();
    }
  }

  static void assertContains(final String text, final String... parts) {
    for (final String part : parts) {
      assertTrue(text.contains(part), () -> "no '" + part + "' in: " + text);
    }
  }

  static void assertPositive(final Map<String, Long> stats, final String... names) {
    for (final String name : names) {
      assertTrue(stats.getOrDefault(name, 0L) > 0, () -> "no " + name + " in " + stats);
    }
  }

  static void assertReadRemotely(final Map<String, Long> stats) {
    assertTrue(
        stats.getOrDefault("remote_rpc_reads", 0L) > 0
            || stats.getOrDefault("remote_one_sided_reads", 0L) > 0,
        () -> "no remote read in " + stats);
  }

  private static void removeTree(final Path root) throws IOException {
    try (Stream<Path> paths = Files.walk(root)) {
      for (final Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    }
  }
}
