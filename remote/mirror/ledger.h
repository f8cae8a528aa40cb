// Which server has which file, as far as the writer knows, and what is still to
// be copied or deleted. It does no IO, and is not thread-safe.
//
// A whole file is dead only if its user has said so, by Delete or DeleteAllBut.
// Any other that a server lists is kept, and copied.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shale/remote/mirror/server_pair.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// What a file is called until it is whole.
std::string PartName(const std::string& name);

class Ledger {
 public:
  // False if the name has been used.
  bool BeginWrite(const std::string& name);
  // With no side set, the file is given up.
  void EndWrite(const std::string& name, BySide<bool> on, uint64_t size);

  void Delete(const std::string& name);
  void DeleteAllBut(const std::set<std::string>& names);

  // `files` were listed after clock() was `asked`. Writes may have ended since.
  uint64_t clock() const { return clock_; }
  void TakeListing(size_t side, const std::vector<FileInfo>& files,
                   uint64_t asked);

  // The names that are yet to be deleted from a server.
  std::set<std::string>& dead(size_t side) { return dead_[side]; }

  struct Gap {
    std::string name;
    size_t side;  // The one that lacks it.
  };
  // Goes round the gaps, so that one that cannot be filled blocks no other.
  std::optional<Gap> NextGap();
  void NoteCopy(const std::string& name, size_t side, bool present);

  bool has_gaps() const { return !gaps_.empty(); }
  void AddLag(MirrorStats* stats) const;

 private:
  static constexpr uint64_t kBeingWritten = UINT64_MAX;

  struct File {
    BySide<bool> on{};
    uint64_t size = 0;
    uint64_t written = 0;  // The clock when that ended; 0 for an older file.
  };

  void Classify(const std::string& name, const File& file);

  std::map<std::string, File> files_;
  bool has_all_ = false;  // Whether whatever is not in files_ is dead.
  std::set<std::string> gaps_;
  std::string last_gap_;
  BySide<std::set<std::string>> dead_;
  uint64_t clock_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
