#include "shale/tools/field/programs.h"

namespace ROCKSDB_NAMESPACE::field {

const std::vector<Program>& Programs() {
  static const std::vector<Program> programs = {
      {"many-dbs", ManyDbs},
      {"bulk-load", BulkLoad},
      {"tiny-flushes", TinyFlushes},
      {"families", ManyFamilies},
      {"shared-buffer", SharedBuffer},
      {"queue", Queue},
      {"queue-collector", QueueWithCollector},
      {"queue-range", RangeQueue},
      {"queue-reverse", ReverseQueue},
      {"queue-tailing", TailingQueue},
      {"queue-refresh", RefreshedQueue},
      {"counters", Counters},
      {"counters-multiget", BatchedCounters},
      {"counters-scan", ScannedCounters},
      {"ingest", Ingestion},
      {"prefixes", AbsentPrefixes},
      {"mass-delete", MassDelete},
      {"delete-range", RangeDelete},
      {"delete-files", DropFiles},
      {"hot-set", HotSet},
      {"expiry", Expiry},
      {"snapshot", HeldSnapshot},
      {"archive", Archive},
      {"rewrite", Rewrite},
      {"purge", Purge},
      {"restarts", Restarts},
      {"blobs", Blobs},
      {"quota", Quota},
      {"wait-level0", WaitForLevel0},
      {"estimates", Estimates},
      {"fifo", FifoBesideLeveled},
      {"service", Service},
  };
  return programs;
}

}  // namespace ROCKSDB_NAMESPACE::field
