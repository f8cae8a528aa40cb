package org.shale;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.StringJoiner;
import java.util.TreeMap;
import org.rocksdb.RocksDBException;

/**
 * Shale's settings, typed, for {@link Shale#env}. docs/settings.md describes each and its default.
 * It starts with nothing set, which turns every tier off. It holds nothing that needs closing, and
 * is not safe to change from several threads.
 */
public final class Settings {
  private final SortedMap<String, String> values = new TreeMap<>();

  /** Starts with nothing set. */
  public Settings() {}

  /** The budget of the matrix L0, which this turns on. */
  public Settings setL0Size(final long bytes) {
    return set("l0_size", bytes);
  }

  /** Turns the matrix L0 on, and leaves its size to Shale. */
  public Settings setAutoL0Size() {
    return set("l0_size", "auto");
  }

  /** The most sorted runs under a column of the matrix, 2 or more. */
  public Settings setMaxRuns(final int runs) {
    return set("max_runs", runs);
  }

  /** Where L0 and the WAL live. */
  public Settings setNvmDir(final Path dir) {
    return set("nvm_dir", dir);
  }

  /** The most that this process's DBs together keep in {@code nvm_dir}. */
  public Settings setNvmDirLimit(final long bytes) {
    return set("nvm_dir_limit", bytes);
  }

  /** Accepts a tmpfs {@code nvm_dir}, which a reboot empties. */
  public Settings setNvmAllowVolatile(final boolean allow) {
    return set("nvm_allow_volatile", allow);
  }

  /** Whether the WAL is kept in {@code nvm_dir}. */
  public Settings setNvmWal(final boolean inNvmDir) {
    return set("nvm_wal", inNvmDir);
  }

  /** A shale-server: shm:///SOCKET_PATH, tcp://HOST:PORT, tls://HOST:PORT or rdma://HOST:PORT. */
  public Settings setRemote(final String uri) {
    return set("remote", uri);
  }

  /** A second shale-server, which holds every remote SST too and has the same secret. */
  public Settings setRemoteMirror(final String uri) {
    return set("remote_mirror", uri);
  }

  /** SSTs written for this level or deeper go to the server. */
  public Settings setRemoteMinLevel(final int level) {
    return set("remote_min_level", level);
  }

  /** The file that holds the server's shared secret. */
  public Settings setRemoteSecretFile(final Path file) {
    return set("remote_secret_file", file);
  }

  /** How long a call rides out an outage of the server. */
  public Settings setRemoteTimeout(final Duration timeout) {
    return set("remote_timeout_ms", timeout.toMillis());
  }

  /** Lets the DB's files in the tiers be reclaimed once its directory has been removed. */
  public Settings setDisposable(final boolean disposable) {
    return set("disposable", disposable);
  }

  /**
   * Adds the keys of a string such as {@code "l0_size=1G;nvm_dir=/mnt/pmem"}.
   *
   * @throws RocksDBException if one is bad; then nothing has changed
   */
  public Settings update(final String text) throws RocksDBException {
    values.putAll(Native.parse(text));
    return this;
  }

  /**
   * Finds a bad value. Directories and servers are checked when a DB is opened.
   *
   * @throws RocksDBException with the key, the cause and the cure
   */
  public void validate() throws RocksDBException {
    normalized();
  }

  /** Returns the settings in the form of {@code SHALE_OPTIONS}. */
  @Override
  public String toString() {
    return join(values);
  }

  /** Returns one spelling for settings that mean the same. */
  String normalized() throws RocksDBException {
    for (final Map.Entry<String, String> entry : values.entrySet()) {
      if (entry.getValue().contains(";")) {
        throw Native.badSettings(entry + " has a ';' in it");
      }
    }
    return join(Native.parse(toString()));
  }

  private Settings set(final String key, final Object value) {
    values.put(key, Objects.requireNonNull(value, key).toString());
    return this;
  }

  private static String join(final Map<String, String> values) {
    final StringJoiner text = new StringJoiner(";");
    values.forEach((key, value) -> text.add(key + "=" + value));
    return text.toString();
  }
}
