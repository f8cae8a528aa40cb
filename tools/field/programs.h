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

// queues.cc
void Queue(Trial& trial);
void QueueWithCollector(Trial& trial);
void RangeQueue(Trial& trial);
void ReverseQueue(Trial& trial);
void TailingQueue(Trial& trial);
void RefreshedQueue(Trial& trial);

// counters.cc
void Counters(Trial& trial);
void BatchedCounters(Trial& trial);
void ScannedCounters(Trial& trial);

// garbage.cc
void Ingestion(Trial& trial);
void AbsentPrefixes(Trial& trial);
void MassDelete(Trial& trial);
void RangeDelete(Trial& trial);
void DropFiles(Trial& trial);
void HotSet(Trial& trial);
void Expiry(Trial& trial);
void HeldSnapshot(Trial& trial);

// leftovers.cc
void Archive(Trial& trial);
void Rewrite(Trial& trial);
void Purge(Trial& trial);
void Restarts(Trial& trial);
void Blobs(Trial& trial);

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
