// What a DB's own files say about those in its tiers that nothing links to.
//
// A missing link proves nothing: it may be in a directory that was moved or is
// not mounted. Nor does a name in nvm_dir carry the file's number. So a table
// without a link is dead only if every table of the MANIFEST is found, and a
// WAL only if the DB has gone past the place where it begins.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rocksdb/types.h"

namespace ROCKSDB_NAMESPACE::shale {

// For a DB that has not been recovered.
struct Evidence {
  // `link_dirs` are as ShaleFile gives them, the DB directory first.
  static Evidence Gather(const std::vector<std::string>& link_dirs);

  // Where the metadata cannot be read, both go by `bare_dirs`.
  bool TablesMayBeLive() const;
  bool WalMayBeLive(const std::string& path) const;

  // What is not where it should be, and the cure.
  std::string Explain() const;

  // Those besides the DB's own with no table and no WAL.
  std::vector<std::string> bare_dirs;
  bool has_manifest = false;
  std::optional<uint64_t> unfound_table;
  std::optional<SequenceNumber> reached;  // Nothing if no WAL is found.
};

// For one that just has.
struct Recovered {
  bool found_all_tables = false;
  // WALs that begin here or earlier are dead. Nothing if no WAL was found.
  std::optional<SequenceNumber> retired;
  uint64_t new_wal = 0;  // The number of the first WAL of this open.
};

}  // namespace ROCKSDB_NAMESPACE::shale
