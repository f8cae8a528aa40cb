package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Paths;
import org.rocksdb.FlushOptions;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.shale.Settings;
import org.shale.Shale;

/** Opens a DB with its L0 in NVM_DIR and, given a server, its SSTs there. */
public final class Tiers {
  private Tiers() {}

  public static void main(final String[] args) throws RocksDBException {
    if (args.length < 2) {
      System.err.println("usage: Tiers DB_DIR NVM_DIR [SERVER_URI]");
      System.exit(2);
    }
    final Settings settings =
        new Settings()
            .setL0Size(64 << 20)
            .setNvmDir(Paths.get(args[1]))
            .setNvmAllowVolatile(true); // Lets a trial use /dev/shm.
    if (args.length > 2) {
      settings.setRemote(args[2]);
    }
    try (Options options = new Options().setCreateIfMissing(true).setEnv(Shale.env(settings));
        RocksDB db = RocksDB.open(options, args[0]);
        FlushOptions flush = new FlushOptions()) {
      final byte[] key = "greeting".getBytes(UTF_8);
      db.put(key, "hello".getBytes(UTF_8));
      db.flush(flush);
      System.out.println("rows after a flush: " + Shale.stats(db).get("rows"));
      db.compactRange();
      System.out.println("remote files after a compaction: " + Shale.stats(db).get("remote_files"));
      System.out.println(new String(db.get(key), UTF_8));
    }
  }
}
