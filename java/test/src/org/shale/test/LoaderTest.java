package org.shale.test;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.shale.test.Sandbox.JAR;
import static org.shale.test.Sandbox.PROGRAMS;
import static org.shale.test.Sandbox.STOCK_JAR;
import static org.shale.test.Sandbox.assertContains;
import static org.shale.test.Sandbox.assertPositive;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.rocksdb.RocksDB;
import org.rocksdb.util.Environment;
import org.shale.Shale;

/** Which native library a fresh JVM ends up with, and what it says when it can have none. */
class LoaderTest {
  private static final List<Path> OURS = List.of(JAR, PROGRAMS);
  private static final String STOCK_LIBRARY = Environment.getJniLibraryFileName("rocksdb");
  private static final String LIBRARY =
      "META-INF/native/linux-" + System.getProperty("os.arch").replace("amd64", "x86_64")
          + "/libshalejni.so";

  @RegisterExtension final Sandbox box = new Sandbox();

  /** Tries twice, since a failure must not leave the second caller waiting. */
  static final class Require {
    public static void main(final String[] args) {
      try {
        RocksDB.loadLibrary();
      } catch (final RuntimeException e) {
        System.out.println("the first try failed");
      }
      Shale.require();
    }
  }

  @Test
  void theJarNeedsNothingElseOfShale() throws Exception {
    final Path alone = Files.copy(JAR, box.path("alone.jar"));
    final String output = assertShale(Map.of(), List.of(alone, PROGRAMS));
    for (final Object absent : List.of("librocksdb", Sandbox.PREFIX, Sandbox.BUILD.getParent())) {
      assertFalse(output.contains(absent.toString()), output);
    }
    assertEquals(List.of(), Sandbox.list(box.path("tmp")), "a copy of the library was left");
    final String dynamic = tool("readelf", "-d", ourLibrary());
    assertFalse(dynamic.contains("PATH)") || dynamic.contains("rocksdb"), dynamic);
  }

  @Test
  void theJarHasStocksClassesAndNativesAndTheLicences() throws Exception {
    try (ZipFile ours = new ZipFile(JAR.toFile());
        ZipFile stock = new ZipFile(STOCK_JAR.toFile())) {
      final List<String> wanted =
          stock.stream()
              .map(ZipEntry::getName)
              .filter(name -> name.matches("[^$]*\\.class"))
              .collect(Collectors.toCollection(ArrayList::new));
      assertTrue(wanted.contains("org/rocksdb/RocksDB.class"));
      wanted.addAll(List.of("META-INF/LICENSE", "META-INF/NOTICE", "META-INF/LICENSE.leveldb"));
      wanted.forEach(name -> assertNotNull(ours.getEntry(name), name));
    }
    final Set<String> missing = natives(stockLibrary("stock.so"));
    assertTrue(missing.contains("Java_org_rocksdb_RocksDB_version"));
    missing.removeAll(natives(ourLibrary()));
    assertEquals(Set.of(), missing);
  }

  @Test
  void stockOnTheLibraryPathIsIgnored() throws Exception {
    stockLibrary("librocksdbjni.so");
    final Path dir = stockLibrary(STOCK_LIBRARY).getParent();
    final String option = "-Djava.library.path=" + dir;
    assertFalse(assertShale(Map.of(), OURS, option).contains(dir.toString()));
    // Stock's loader does take it.
    assertContains(run(Map.of(), List.of(STOCK_JAR, PROGRAMS), option).succeeds(), "mapped " + dir);
  }

  // Stock's JNI library holds all of RocksDB and exports it, so it serves as a librocksdb.so.9.
  @Test
  void stockOnTheLinkersPathIsIgnored() throws Exception {
    final Path dir = stockLibrary("librocksdb.so.9").getParent();
    final String output = assertShale(Map.of("LD_LIBRARY_PATH", dir.toString()), OURS);
    assertFalse(output.contains(dir.toString()), output);
  }

  @Test
  void preloadedStockIsNotCalled() throws Exception {
    final Path stock = stockLibrary("librocksdb.so.9");
    assertContains(tool("nm", "-DC", stock), " T rocksdb::DB::Open(");
    assertContains(assertShale(Map.of("LD_PRELOAD", stock.toString()), OURS), "mapped " + stock);
  }

  @Test
  void stockInAListOfDirectoriesIsIgnored() throws Exception {
    final Path dir = stockLibrary(Environment.getJniLibraryFileName("rocksdbjni")).getParent();
    final String option = "-Dload.dir=" + dir;
    assertFalse(assertShale(Map.of(), OURS, option).contains(dir.toString()));
    assertContains(run(Map.of(), List.of(STOCK_JAR, PROGRAMS), option).succeeds(), "mapped " + dir);
  }

  @Test
  void stockInTheSharedDirectoryIsIgnoredAndKept() throws Exception {
    final Path stock = stockLibrary(STOCK_LIBRARY);
    final Path dir = stock.getParent();
    final String output = assertShale(Map.of("ROCKSDB_SHAREDLIB_DIR", dir.toString()), OURS);
    assertContains(output, "mapped " + dir + "/libshalejni");
    assertEquals(List.of(stock), Sandbox.list(dir));
  }

  @Test
  void stockThatTheProgramLoadedIsAnError() throws Exception {
    final String output = run(Map.of(), OURS, "-Dload.file=" + stockLibrary("own.so")).fails();
    assertContains(output, "has loaded a RocksDB JNI library itself");
    assertFalse(Files.exists(box.path("db")));
  }

  @Test
  void aLaterStockJarIsIgnored() throws Exception {
    final List<Path> classPath = List.of(JAR, STOCK_JAR, PROGRAMS);
    assertFalse(assertShale(Map.of(), classPath).contains("librocksdbjni"));
    box.java(Map.of(), classPath, Require.class).succeeds();
  }

  @Test
  void anEarlierStockJarWinsUnlessTheProgramAsks() throws Exception {
    final List<Path> classPath = List.of(STOCK_JAR, JAR, PROGRAMS, Sandbox.EXAMPLES);
    assertContains(run(Map.of(), classPath).succeeds(), "no such property");
    for (final Class<?> main : List.of(Require.class, example.Tiers.class)) {
      assertContains(
          box.java(Map.of(), classPath, main, "other", box.nvm()).fails(),
          "IllegalStateException: org.rocksdb is stock RocksJava",
          STOCK_JAR.toString(),
          "exclude org.rocksdb:rocksdbjni");
    }
  }

  @Test
  void aMissingSystemLibraryIsNamed() throws Exception {
    final Path library = ourLibrary();
    final String bytes = Files.readString(library, ISO_8859_1);
    Files.writeString(library, bytes.replace("libstdc++.so", "libnone++.so"), ISO_8859_1);

    final String output =
        box.java(Map.of(), List.of(box.path("ours"), JAR, PROGRAMS), Require.class).fails();
    assertContains(output, "the first try failed", "does not load: libnone++.so", "glibc 2.28");
    assertEquals(List.of(), Sandbox.list(box.path("tmp")));
  }

  @Test
  void aCpuThatLacksAFeatureIsRefused() throws Exception {
    Files.writeString(ourLibrary().resolveSibling("cpu-features"), "processor sse9");
    assertContains(
        box.java(Map.of(), List.of(box.path("ours"), JAR, PROGRAMS), Require.class).fails(),
        "the first try failed",
        "needs a CPU with sse9.");
  }

  @Test
  void anotherPlatformIsAnErrorEvenWithStockAtHand() throws Exception {
    assertContains(
        box.java(Map.of(), List.of(JAR, STOCK_JAR, PROGRAMS), "-Dos.arch=s390x", Require.class)
            .fails(),
        "Shale's jar has no /META-INF/native/linux-s390x/");
  }

  @Test
  void aMissingDirectoryIsNamed() throws Exception {
    final String dir = box.path("absent").toString();
    assertContains(
        box.java(Map.of("ROCKSDB_SHAREDLIB_DIR", dir), OURS, Require.class).fails(),
        "cannot be copied to " + dir,
        "Set ROCKSDB_SHAREDLIB_DIR");
  }

  private Child run(
      final Map<String, String> variables, final List<Path> classPath, final String... options)
      throws IOException {
    final Map<String, String> all = new HashMap<>(variables);
    all.put("SHALE_OPTIONS", "l0_size=8M");
    final List<Object> args = new ArrayList<>(List.of(options));
    args.addAll(List.of(PlainProgram.class, "db", 100));
    return box.java(all, classPath, args.toArray());
  }

  private String assertShale(
      final Map<String, String> variables, final List<Path> classPath, final String... options)
      throws Exception {
    final String output = run(variables, classPath, options).succeeds();
    assertPositive(Child.numbersAfter("stats {", output), "rows");
    return output;
  }

  private Path stockLibrary(final String name) throws IOException {
    return unpack(STOCK_JAR, STOCK_LIBRARY, box.path("stock").resolve(name));
  }

  private Path ourLibrary() throws IOException {
    return unpack(JAR, LIBRARY, box.path("ours").resolve(LIBRARY));
  }

  private Set<String> natives(final Path library) throws Exception {
    return tool("nm", "-D", library)
        .lines()
        .filter(line -> line.contains(" T Java_"))
        .map(line -> line.substring(line.indexOf("Java_")))
        .collect(Collectors.toCollection(TreeSet::new));
  }

  private String tool(final String name, final String option, final Path file) throws Exception {
    return box.start(Map.of(), List.of(name, option, file.toString())).succeeds();
  }

  private static Path unpack(final Path jar, final String entry, final Path to) throws IOException {
    Files.createDirectories(to.getParent());
    try (ZipFile zip = new ZipFile(jar.toFile());
        InputStream bytes = zip.getInputStream(zip.getEntry(entry))) {
      Files.copy(bytes, to);
    }
    return to;
  }
}
