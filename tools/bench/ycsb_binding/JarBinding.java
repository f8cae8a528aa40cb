import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.Vector;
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

/**
 * YCSB on org.rocksdb. A record has one field, which is the value, so an update is a put.
 *
 * <p>YCSB makes an instance for each thread, and they share one DB. Its own run time includes
 * opening and closing that, so the last to finish prints the seconds in between.
 */
public final class JarBinding extends DB {
  private static final String FIELD = "field0";

  // Changed only under the class's lock, while no thread is between init and cleanup.
  private static RocksDB db;
  private static Options options;
  private static long openedAt;
  // Under the class's lock.
  private static int finished;

  @Override
  public void init() throws DBException {
    if (!"1".equals(getProperties().getProperty("fieldcount"))) {
      throw new DBException("fieldcount must be 1");
    }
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
      openedAt = System.nanoTime();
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
        System.out.println("figure seconds " + (System.nanoTime() - openedAt) / 1e9);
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
      return Status.OK;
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
      return Status.OK;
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
      return Status.OK;
    } catch (RocksDBException e) {
      return failed(e);
    }
  }

  @Override
  public Status delete(String table, String key) {
    try {
      db.delete(key.getBytes(UTF_8));
      return Status.OK;
    } catch (RocksDBException e) {
      return failed(e);
    }
  }

  private static Status failed(RocksDBException e) {
    System.err.println(e);
    return Status.ERROR;
  }
}
