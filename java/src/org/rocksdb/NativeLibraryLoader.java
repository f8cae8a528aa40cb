package org.rocksdb;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Locale;
import java.util.Scanner;
import java.util.Set;
import java.util.TreeSet;
import org.rocksdb.util.Environment;

/**
 * Takes the place of RocksJava's loader, and loads only the library in Shale's jar. That has a name
 * of its own, so neither {@code java.library.path} nor another jar can supply a stock one.
 *
 * <p>Every failure is an IOException. After any other, {@link RocksDB#loadLibrary()} would stay in
 * its loading state, and its next caller would wait for ever.
 */
public class NativeLibraryLoader {
  private static final NativeLibraryLoader INSTANCE = new NativeLibraryLoader();

  private static final String SYSTEM_LIBRARIES =
      "The portable build needs only glibc 2.28 and GCC 8's libstdc++, or later ones. Any other"
          + " needs the libraries of the machine that built it";
  private static final String OTHER_DIRECTORY =
      "Set ROCKSDB_SHAREDLIB_DIR to a writable directory that is not mounted noexec";

  // Static and named as in stock, since Flink clears it by reflection before it tries again.
  private static boolean initialized;

  private NativeLibraryLoader() {}

  /** Returns the one loader. */
  public static NativeLibraryLoader getInstance() {
    return INSTANCE;
  }

  /** Stock's class has no such method, which is how {@link org.shale.Shale} tells them apart. */
  public static void requireShale() {}

  /**
   * Loads the library, once. The copy that it is loaded from is deleted at once, so a process that
   * is killed leaves none behind.
   *
   * @param tmpDir where to put that copy; null or empty for {@code java.io.tmpdir}
   * @throws IOException with the cause and the cure
   */
  public synchronized void loadLibrary(final String tmpDir) throws IOException {
    if (initialized) {
      return;
    }
    if (nativesResolve()) {
      throw new IOException(
          "This program has loaded a RocksDB JNI library itself, and Shale's cannot replace it."
              + " Remove that call of System.load or System.loadLibrary");
    }
    checkCpu();
    final Path copy = extract(tmpDir);
    try {
      System.load(copy.toString());
      initialized = true;
    } catch (final UnsatisfiedLinkError e) {
      final String cause = String.valueOf(e.getMessage()).replace(copy + ": ", "");
      throw new IOException(
          "Shale's native library does not load: " + cause + ". "
              + (cause.contains("failed to map") ? OTHER_DIRECTORY : SYSTEM_LIBRARIES),
          e);
    } finally {
      Files.deleteIfExists(copy);
    }
  }

  /**
   * Leaves a copy under stock's file name, as upstream's tests expect. It is not the one to load:
   * any process that shares the directory may replace it.
   */
  File loadLibraryFromJarToTemp(final String tmpDir) throws IOException {
    final Path copy = extract(tmpDir);
    final Path named = copy.resolveSibling(Environment.getJniLibraryFileName("rocksdb"));
    return Files.move(copy, named, StandardCopyOption.REPLACE_EXISTING).toFile();
  }

  // The JVM binds each native method to whichever of the class loader's libraries it asks first.
  private static boolean nativesResolve() {
    try {
      new WriteOptions().close();
      return true;
    } catch (final UnsatisfiedLinkError expected) {
      return false;
    }
  }

  private static String resource(final String name) {
    return "/META-INF/native/" + System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-"
        + System.getProperty("os.arch").replace("amd64", "x86_64") + "/" + name;
  }

  // An illegal instruction would end the JVM.
  private static void checkCpu() throws IOException {
    final Path cpuinfo = Paths.get("/proc/cpuinfo");
    try (InputStream needed =
            NativeLibraryLoader.class.getResourceAsStream(resource("cpu-features"))) {
      if (needed == null || !Files.isReadable(cpuinfo)) {
        return;
      }
      final Set<String> missing = words(needed);
      try (InputStream present = Files.newInputStream(cpuinfo)) {
        missing.removeAll(words(present));
      }
      if (!missing.isEmpty()) {
        throw new IOException(
            "Shale's native library needs a CPU with " + String.join(", ", missing)
                + ". Give a virtual machine its host's CPU model");
      }
    }
  }

  private static Set<String> words(final InputStream text) {
    final Set<String> words = new TreeSet<>();
    new Scanner(text, "ISO-8859-1").forEachRemaining(words::add);
    return words;
  }

  private static Path extract(final String tmpDir) throws IOException {
    final String resource = resource("libshalejni.so");
    final String dir =
        tmpDir == null || tmpDir.isEmpty() ? System.getProperty("java.io.tmpdir") : tmpDir;
    try (InputStream library = NativeLibraryLoader.class.getResourceAsStream(resource)) {
      if (library == null) {
        throw new IOException(
            "Shale's jar has no " + resource + ". Shale runs on Linux, and a jar only on the kind"
                + " of CPU that it was built on");
      }
      return copyInto(Paths.get(dir).toAbsolutePath(), library);
    }
  }

  private static Path copyInto(final Path dir, final InputStream library) throws IOException {
    Path copy = null;
    try {
      copy = Files.createTempFile(dir, "libshalejni", ".so");
      try (OutputStream out = Files.newOutputStream(copy)) {
        final byte[] buffer = new byte[1 << 16];
        for (int size = library.read(buffer); size >= 0; size = library.read(buffer)) {
          out.write(buffer, 0, size);
        }
      }
      return copy;
    } catch (final IOException e) {
      if (copy != null) {
        Files.deleteIfExists(copy);
      }
      throw new IOException(
          "Shale's native library cannot be copied to " + dir + ": " + e + ". " + OTHER_DIRECTORY,
          e);
    }
  }
}
