// The SHALE file in a DB directory. docs/formats.md describes it.

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale {

// A server, or with `mirror` two that share a secret.
struct RemoteServer {
  std::vector<std::string> Uris() const;
  bool Has(const std::string& other_uri) const;
  bool Includes(const RemoteServer& other) const;
  std::string Name() const;  // For messages.

  std::string uri;  // Empty for none.
  std::string secret_file;

  // These two are not recorded.
  std::optional<std::chrono::milliseconds> timeout;
  bool awaited = false;  // Whether connecting waits for it to start.

  std::string mirror = {};  // Empty for none.
};

struct ShaleFile {
  static std::string Path(const std::string& db_dir) {
    return db_dir + "/SHALE";
  }

  // PathNotFound if the DB has none.
  IOStatus Read(const std::string& db_dir);
  IOStatus Write(const std::string& db_dir) const;

  // Both take the canonical path of the DB directory. AddLinkDir returns
  // whether `dir` is new.
  bool AddLinkDir(const std::string& db_dir, const std::string& dir);
  std::vector<std::string> LinkDirs(const std::string& db_dir) const;

  // A copy has no claim on the original's other directories. Returns whether
  // the DB directory with this identity had any to forget.
  bool ForgetOutsideDirsIfCopy(const std::string& dir_identity);

  std::string settings;
  uint64_t generation = 0;
  std::string identity;       // Of the directory that wrote it.
  std::string nvm_namespace;  // Its path; empty if there is none.
  std::string remote_id;      // Empty if there is none.
  RemoteServer remote;        // Where that namespace is.
  bool repairing = false;     // RepairDB has begun, and not ended.

  // With a mirror, the only host on which the DB opens with one server away.
  std::string mirror_host;

  // Where the DB was coming from or going to, when a move or a change of
  // servers was cut short. The next writable open clears them.
  std::string stray_nvm_namespace;
  std::vector<RemoteServer> stray_servers;

  // Where else links may be: wal_dir, db_paths and cf_paths. Those below the
  // DB directory are relative to it, so that they move with it.
  std::set<std::string> link_dirs;
};

}  // namespace ROCKSDB_NAMESPACE::shale
