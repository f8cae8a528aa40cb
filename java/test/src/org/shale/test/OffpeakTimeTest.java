package org.shale.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.shale.test.Sandbox.assertContains;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.rocksdb.ConfigOptions;
import org.rocksdb.DBOptions;
import org.rocksdb.Options;
import org.rocksdb.OptionsUtil;
import org.rocksdb.RocksDB;

/** The accessors that the jar has from RocksJava 10. */
class OffpeakTimeTest {
  private static final String NIGHT = "23:30-04:00";

  @RegisterExtension final Sandbox box = new Sandbox();

  @Test
  void thePeriodReachesTheDb() throws Exception {
    final String dir = box.path("db").toString();
    try (Options options = new Options().setCreateIfMissing(true);
        ConfigOptions config = new ConfigOptions();
        DBOptions recorded = new DBOptions()) {
      assertEquals("", options.dailyOffpeakTimeUTC());
      assertSame(options, options.setDailyOffpeakTimeUTC(NIGHT));
      RocksDB.open(options, dir).close();
      OptionsUtil.loadLatestOptions(config, dir, recorded, new ArrayList<>());
      assertEquals(NIGHT, recorded.dailyOffpeakTimeUTC());
      assertEquals("", recorded.setDailyOffpeakTimeUTC("").dailyOffpeakTimeUTC());
    }
  }

  @Test
  void aBadPeriodIsNamedAndChangesNothing() {
    final Options options = new Options().setDailyOffpeakTimeUTC(NIGHT);
    for (final String bad :
        List.of("night", "23:30", "24:00-04:00", "04:00-04:00", NIGHT + "\0", "23:30\u201304:00")) {
      assertContains(
          assertThrows(IllegalArgumentException.class, () -> options.setDailyOffpeakTimeUTC(bad))
              .getMessage(),
          bad,
          "HH:mm-HH:mm");
    }
    assertThrows(NullPointerException.class, () -> options.setDailyOffpeakTimeUTC(null));
    assertEquals(NIGHT, options.dailyOffpeakTimeUTC());
    options.close();
    assertThrows(IllegalStateException.class, options::dailyOffpeakTimeUTC);
  }
}
