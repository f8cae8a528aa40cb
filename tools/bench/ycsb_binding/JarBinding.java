import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.Vector;
import java.util.concurrent.atomic.AtomicLong;
import org.rocksdb.ColumnFamilyOptions;
import org.rocksdb.ConfigOptions;
import org.rocksdb.DBOptions;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksIterator;
import site.ycsb.ByteArrayByteIterator;
import site.ycsb.ByteIterator;
import site.ycsb.DB;
import site.ycsb.DBException;
import site.ycsb.Status;
import site.ycsb.measurements.Measurements;

/**
 * YCSB on org.rocksdb. A record has one field, which is the value, so an update is a put.
 *
 * <p>YCSB makes an instance for each thread, and they share one DB. Its own figures include
 * opening that and the JVM's warm-up, so the binding times only the calls after the first
 * `warmupcalls`. It prints their seconds and their share of all calls, and gives YCSB their
 * latency from the intended start as the operation STEADY.
 */
public final class JarBinding extends DB {
  private static final String FIELD = "field0";

  // Changed only under the class's lock, while no thread is between init and cleanup.
  private static RocksDB db;
  private static Options options;
  // Under the class's lock.
  private static int finished;

  private static final AtomicLong calls = new AtomicLong();
  private static volatile long warmAt;

  private long warmUpCalls;

  @Override
  public void init() throws DBException {
    if (!"1".equals(getProperties().getProperty("fieldcount"))) {
      throw new DBException("fieldcount must be 1");
    }
    warmUpCalls = Long.parseLong(getProperties().getProperty("warmupcalls", "0"));
    synchronized (JarBinding.class) {
      if (db != null) {
        return;
      }
      RocksDB.loadLibrary();
      options = parse(getProperties().getProperty("rocksdb.options")).setCreateIfMissing(true);
      try {
        db = RocksDB.open(options, getProperties().getProperty("rocksdb.dir"));
      } catch (RocksDBException e) {
        throw new DBException(e);
      }
      warmAt = System.nanoTime();
    }
  }

  /** The string has options of the DB and of the column family. Each parser takes its own. */
  private static Options parse(String text) throws DBException {
    Properties all = new Properties();
    for (String option : text.split(";")) {
      String[] parts = option.split("=", 2);
      all.setProperty(parts[0], parts[1]);
    }
    try (ConfigOptions config = new ConfigOptions().setIgnoreUnknownOptions(true);
        DBOptions ofDb = DBOptions.getDBOptionsFromProps(config, all);
        ColumnFamilyOptions ofFamily =
            ColumnFamilyOptions.getColumnFamilyOptionsFromProps(config, all)) {
      if (ofDb == null || ofFamily == null) {
        throw new DBException("bad rocksdb.options: " + text);
      }
      return new Options(ofDb, ofFamily);
    }
  }

  @Override
  public void cleanup() {
    synchronized (JarBinding.class) {
      if (++finished == Integer.parseInt(getProperties().getProperty("threadcount", "1"))) {
        System.out.println("figure seconds " + (System.nanoTime() - warmAt) / 1e9);
        System.out.println("figure share " + (1 - (double) warmUpCalls / calls.get()));
        db.close();
        options.close();
      }
    }
  }

  @Override
  public Status read(
      String table, String key, Set<String> fields, Map<String, ByteIterator> result) {
    try {
      byte[] value = db.get(key.getBytes(UTF_8));
      if (value == null) {
        return Status.NOT_FOUND;
      }
      result.put(FIELD, new ByteArrayByteIterator(value));
      return succeeded();
    } catch (RocksDBException e) {
      return failed(e);
    }
  }

  @Override
  public Status scan(
      String table,
      String start,
      int count,
      Set<String> fields,
      Vector<HashMap<String, ByteIterator>> result) {
    try (RocksIterator it = db.newIterator()) {
      for (it.seek(start.getBytes(UTF_8)); it.isValid() && result.size() < count; it.next()) {
        HashMap<String, ByteIterator> record = new HashMap<>();
        record.put(FIELD, new ByteArrayByteIterator(it.value()));
        result.add(record);
      }
      it.status();
      return succeeded();
    } catch (RocksDBException e) {
      return failed(e);
    }
  }

  @Override
  public Status update(String table, String key, Map<String, ByteIterator> values) {
    return insert(table, key, values);
  }

  @Override
  public Status insert(String table, String key, Map<String, ByteIterator> values) {
    try {
      db.put(key.getBytes(UTF_8), values.get(FIELD).toArray());
      return succeeded();
    } catch (RocksDBException e) {
      return failed(e);
    }
  }

  @Override
  public Status delete(String table, String key) {
    try {
      db.delete(key.getBytes(UTF_8));
      return succeeded();
    } catch (RocksDBException e) {
      return failed(e);
    }
  }

  private Status succeeded() {
    long call = calls.incrementAndGet();
    if (call == warmUpCalls) {
      warmAt = System.nanoTime();
    } else if (call > warmUpCalls) {
      Measurements measurements = Measurements.getMeasurements();
      long due = measurements.getIntendedtartTimeNs(); // YCSB's spelling; 0 unless it paces.
      if (due != 0) {
        measurements.measure("STEADY", (int) ((System.nanoTime() - due) / 1000));
      }
    }
    return Status.OK;
  }

  private static Status failed(RocksDBException e) {
    System.err.println(e);
    return Status.ERROR;
  }
}
