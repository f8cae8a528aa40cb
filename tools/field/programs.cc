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
      {"counters", Counters},
      {"ingest", Ingestion},
      {"prefixes", AbsentPrefixes},
      {"mass-delete", MassDelete},
      {"delete-range", RangeDelete},
      {"delete-files", DropFiles},
      {"hot-set", HotSet},
      {"expiry", Expiry},
      {"quota", Quota},
      {"wait-level0", WaitForLevel0},
      {"estimates", Estimates},
      {"fifo", FifoBesideLeveled},
      {"service", Service},
  };
  return programs;
}

}  // namespace ROCKSDB_NAMESPACE::field
