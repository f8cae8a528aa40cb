// shale status: where a DB's bytes are.

#pragma once

#include <array>
#include <string>
#include <vector>

#include "shale/tools/shale/copies.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

struct Amount {
  void Add(uint64_t file_bytes) {
    ++files;
    bytes += file_bytes;
  }

  uint64_t files = 0;
  uint64_t bytes = 0;
};

// Indexed by Tier.
using AmountByTier = std::array<Amount, std::size(kTiers)>;

struct FamilyStatus {
  std::string name;
  std::map<int, AmountByTier> levels;
  // A line for each row of L0, newest first, and a character for each column:
  // a cell in nvm_dir (#), on the disk (o) or on the server (r), more of the
  // file to its left (-), or nothing (.). Under a comparator that this program
  // does not have, cells are only counted, and not set in their columns.
  std::vector<std::string> matrix;
  bool aligned = true;
  // A line for each level under L0, in the same marks; none if not `aligned`.
  std::map<int, std::string> stacks;
};

struct DbStatus {
  std::string db_dir;
  bool tiered = false;
  std::string settings;
  std::string nvm_namespace;
  std::string persistence;  // Empty without an nvm_dir.
  std::string remote;
  std::string remote_mirror;
  std::string remote_namespace;
  Copies copies;
  AmountByTier tiers;
  std::vector<FamilyStatus> families;
  std::vector<std::string> problems;  // What would make an open fail.
  bool damaged = false;  // Not if a tier merely could not be examined.
};

Status GetStatus(const Target& target, DbStatus* status);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
