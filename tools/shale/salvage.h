// shale salvage: makes a DB open again after a tier has lost its files for
// good, as a reboot does to tmpfs, and a bad block or an unsafe shutdown to
// persistent memory. What remains is no point in time: a key may have
// an older value, or be back after its deletion.

#pragma once

#include <string>
#include <vector>

#include "shale/env/manifest.h"
#include "shale/tools/shale/inventory.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

struct LostTable {
  std::string path;
  uint64_t number = 0;
  std::string family;
  uint32_t family_id = 0;
  int level = 0;
  uint64_t bytes = 0;
  std::string first_key;
  std::string last_key;
  SequenceNumber first_sequence = 0;
  SequenceNumber last_sequence = 0;
};

struct Loss {
  bool empty() const { return tables.empty() && wals.empty() && media.empty(); }

  std::vector<LostTable> tables;
  std::vector<std::string> wals;
  uint64_t last_wal = 0;  // The number of the last of those.
  std::string media;  // What the device has done, as MediaDamage describes it.
};

// The live files that a tier no longer has.
Loss FindLoss(const Manifest& manifest, const Inventory& stored);

// Finds the loss. Only with `accept` does it change anything: it drops the lost
// files from the DB. It may be interrupted and run again.
Status Salvage(const Target& target, bool accept, Loss* loss);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
