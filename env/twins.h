// A twin is the copy that a checkpoint made of a tiered table, under one more
// name in the DB directory, so that later checkpoints can hard-link it.
//
// - The name is that of the table in its tier, which is never used again. File
//   numbers are, so they play no part.
// - A copy gets that name only once it is whole and synced.
// - The DB never reads a twin, so anyone may delete one at any time.
//
// All methods are thread-safe. mutex_ is not held while bytes are copied.

#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "shale/env/tier_link.h"

namespace ROCKSDB_NAMESPACE::shale {

// The name of the twin of the table at `target`.
std::string TwinName(const std::string& target);

// Puts a regular file with the durable bytes of `file` at `to`, which must not
// exist. It links a twin if it finds one, and makes none.
IOStatus LinkOrCopy(const TierLink& file, const std::string& to);

IOStatus RemoveTwins(const std::string& db_dir);

// The twins of one writable DB.
class Twins {
 public:
  struct Counts {
    uint64_t bytes = 0;  // Of the twins there are now.
    uint64_t copies = 0;
    uint64_t copied_bytes = 0;
    uint64_t links = 0;  // Each spared a copy.
  };

  explicit Twins(std::string db_dir) : dir_(std::move(db_dir)) {}

  // Takes on the twins of the tables in `link_dirs`, and deletes all others.
  void Adopt(const std::vector<std::string>& link_dirs);

  // As LinkOrCopy, and a copy becomes the twin.
  IOStatus Link(const TierLink& table, const std::string& to);

  // The table at `target` has been deleted.
  void Drop(const std::string& target) { Remove(TwinName(target)); }

  // A twin is spare while no checkpoint holds it, and only then takes space of
  // its own. Deletes those that have been spare for `idle`, and all spare ones
  // if the disk is short of room.
  void Trim(std::chrono::seconds idle);

  Counts counts() const;

 private:
  struct Twin {
    uint64_t size = 0;
    bool compared = false;  // With its table's, which never changes.
  };

  IOStatus Copy(const TierLink& table, const std::string& to);
  void Add(const std::string& name, uint64_t size);
  void Remove(const std::string& name);
  std::vector<std::string> Names() const;
  std::string PathOf(const std::string& name) const {
    return dir_ + "/" + name;
  }

  const std::string dir_;

  mutable std::mutex mutex_;
  std::map<std::string, Twin> twins_;  // By name.
  std::set<std::string> busy_;         // The names that Link is at.
  std::condition_variable done_;
  Counts counts_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
