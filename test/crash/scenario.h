// The stories whose every moment is cut short.

#pragma once

#include <string>
#include <vector>

#include "rocksdb/options.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

struct Scenario {
  std::string name;

  // Words, each a step:
  //
  //   open:PLACES  closes the DB if it is open, and opens it with the settings
  //                for some of nvm, nvm2, tight, l0, auto, remote, remote2,
  //                mirror and runsN, joined by +
  //   move:PLACES  closes the DB, and moves both of its tiers there
  //   write        a few batches, of which the last but one is synced
  //   big          one synced batch, larger than a memtable
  //   tiny         one batch, whose row is too small to cut
  //   fill         one batch of every key, whose row has several columns
  //   stripe       one batch of a few keys far apart, and then `compact`
  //   sync         SyncWAL
  //   flush        of both families
  //   compact      a flush whose cells ask for column compactions
  //   read         all of the DB
  //   checkpoint   which flushes nothing, and first deletes the last one
  //   drain        closes the DB, and drains it
  //   collect      closes the DB, and has the server delete what it may
  //   destroy      closes the DB, and calls DestroyDB; only collect may follow
  std::string script;

  // Of shale.stats; each must rise above 0.
  std::vector<std::string> counters;

  // The process is killed just before the first sync that each of these
  // functions makes, and each moment of the recovery from that is cut too.
  std::vector<std::string> kills = {};

  void (*adjust)(DBOptions*) = nullptr;

  // What fstatfs reports. With 0, files can be mapped as on DAX.
  uint64_t file_system = 0;
};

const std::vector<Scenario>& Scenarios();

}  // namespace ROCKSDB_NAMESPACE::shale::crash
