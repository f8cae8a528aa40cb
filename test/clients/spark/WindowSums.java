import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.functions.window;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider;
import org.apache.spark.sql.execution.streaming.state.StateStore$;
import org.apache.spark.sql.streaming.Trigger;

/**
 * WindowSums DIRECTORY QUERY... runs each query over the new files of DIRECTORY/in. A query is
 * "changelogs" or "snapshots", and keeps its checkpoint and its rows in a directory of that name.
 */
public final class WindowSums {
  private static final String STORE = "spark.sql.streaming.stateStore.";

  private WindowSums() {}

  public static void main(final String[] args) throws Exception {
    final Path dir = Path.of(args[0]);
    final SparkSession spark =
        SparkSession.builder()
            .master("local[2]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.ui.enabled", false)
            .config("spark.sql.warehouse.dir", dir.resolve("warehouse").toString())
            .config("spark.sql.shuffle.partitions", 2)
            .config(STORE + "providerClass", RocksDBStateStoreProvider.class.getName())
            .config(STORE + "rocksdb.writeBufferSizeMB", 1)
            .config(STORE + "minDeltasForSnapshot", 2)
            .config(STORE + "maintenanceInterval", "1s")
            .getOrCreate();
    for (final String query : List.of(args).subList(1, args.length)) {
      // This closes the last query's stores. Those of the final one are open at exit, as is usual.
      StateStore$.MODULE$.stop();
      System.out.println("Starting query " + query);
      spark.conf().set(STORE + "rocksdb.changelogCheckpointing.enabled", query.equals("changelogs"));
      run(spark, dir.resolve("in"), dir.resolve(query));
    }
    spark.stop();
  }

  private static void run(final SparkSession spark, final Path in, final Path out)
      throws Exception {
    // Each action runs the batch, so before the second Spark loads the version before it, into the
    // directory of the DB that the first has changed.
    final VoidFunction2<Dataset<Row>, Long> sink =
        (batch, id) -> {
          final List<String> rows = rowsOf(batch);
          if (!rows.equals(rowsOf(batch.alias("again")))) {
            throw new IllegalStateException("Batch " + id + " gave other rows the second time");
          }
          Files.write(out.resolve(id + ".csv"), rows);
        };
    spark
        .readStream()
        .schema("seconds LONG, key INT, amount LONG, text STRING")
        .option("maxFilesPerTrigger", 1)
        .csv(in.toString())
        .withColumn("time", expr("timestamp_seconds(seconds)"))
        .withWatermark("time", "10 seconds")
        .groupBy(window(col("time"), "180 seconds"), col("key"))
        .agg(expr("count(*) n"), expr("sum(amount) total"), expr("max(text) text"))
        .selectExpr("unix_seconds(window.start)", "key", "n", "total", "crc32(text)")
        .writeStream()
        .outputMode("append")
        .option("checkpointLocation", out.resolve("checkpoint").toString())
        .trigger(Trigger.AvailableNow())
        .foreachBatch(sink)
        .start()
        .awaitTermination();
  }

  private static List<String> rowsOf(final Dataset<Row> batch) {
    return batch.collectAsList().stream().map(row -> row.mkString(",")).sorted().toList();
  }
}
