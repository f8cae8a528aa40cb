// The programs. docs/benchmarks.md says what each does.

#pragma once

#include <string>
#include <vector>

#include "shale/tools/field/trial.h"

namespace ROCKSDB_NAMESPACE::field {

// small_flushes.cc
void ManyDbs(Trial& trial);
void BulkLoad(Trial& trial);
void TinyFlushes(Trial& trial);
void ManyFamilies(Trial& trial);
void SharedBuffer(Trial& trial);
void Service(Trial& trial);

// garbage.cc
void Queue(Trial& trial);
void QueueWithCollector(Trial& trial);
void Counters(Trial& trial);
void Ingestion(Trial& trial);
void AbsentPrefixes(Trial& trial);
void MassDelete(Trial& trial);
void RangeDelete(Trial& trial);
void DropFiles(Trial& trial);
void HotSet(Trial& trial);
void Expiry(Trial& trial);

// gauges.cc
void Quota(Trial& trial);
void WaitForLevel0(Trial& trial);
void Estimates(Trial& trial);
void FifoBesideLeveled(Trial& trial);

struct Program {
  std::string name;
  void (*run)(Trial&);
};

const std::vector<Program>& Programs();

}  // namespace ROCKSDB_NAMESPACE::field
