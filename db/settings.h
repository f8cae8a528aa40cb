// The settings string. docs/settings.md describes each key.

#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rocksdb/status.h"
#include "shale/env/shale_file.h"

namespace ROCKSDB_NAMESPACE::shale {

constexpr uint64_t kMinL0Size = 4 << 20;
constexpr uint64_t kAutoL0Size = UINT64_MAX;

// Every key, in the order of ToString: its kind, and for a TYPED one its setter
// in shale::Settings, with the argument's type there and in C.
#define SHALE_SETTINGS(TYPED, TEXT_ONLY)                                      \
  TYPED(l0_size, SizeOrAuto(), SetL0Size, uint64_t, uint64_t)                 \
  TYPED(max_runs, Number(2, 1000), SetMaxRuns, int, int)                      \
  TYPED(nvm_dir, Path(), SetNvmDir, const std::string&, const char*)          \
  TYPED(nvm_dir_limit, Size(), SetNvmDirLimit, uint64_t, uint64_t)            \
  TYPED(nvm_allow_volatile, Flag(), SetNvmAllowVolatile, bool, unsigned char) \
  TYPED(nvm_wal, Flag(), SetNvmWal, bool, unsigned char)                      \
  TYPED(remote, Uri(), SetRemote, const std::string&, const char*)            \
  TYPED(remote_mirror, Uri(), SetRemoteMirror, const std::string&,            \
        const char*)                                                          \
  TYPED(remote_min_level, Number(0, 100), SetRemoteMinLevel, int, int)        \
  TYPED(remote_secret_file, Path(), SetRemoteSecretFile, const std::string&,  \
        const char*)                                                          \
  TYPED(remote_timeout_ms, Number(1, 86'400'000), SetRemoteTimeout,           \
        std::chrono::milliseconds, int64_t)                                   \
  TYPED(disposable, Flag(), SetDisposable, bool, unsigned char)               \
  TEXT_ONLY(only_under, Path())                                               \
  TEXT_ONLY(ablate, Parts())

struct ParsedSettings {
  // An error names the key, the cause and the cure. Paths become absolute.
  static Status Parse(const std::string& text, ParsedSettings* settings);

  // The keys that are set, with values that Parse takes.
  std::vector<std::pair<std::string, std::string>> Items() const;

  // What Parse turns into these settings again, less only_under.
  std::string ToString() const;

  bool matrix() const { return l0_size || !nvm_dir.empty(); }

  // Whether the user has left the budget to Shale.
  bool sizes_l0() const { return l0_size.value_or(kAutoL0Size) == kAutoL0Size; }

  // Turning off a part of the leveled tree asks for that tree.
  bool stacks() const {
    return ablate.count("stacks") + ablate.count("wide_levels") == 0;
  }

  // Whether a table written for `level` goes to the remote tier.
  bool IsRemote(int level) const {
    return !remote.empty() &&
           static_cast<uint64_t>(level) >= remote_min_level.value_or(1);
  }

  // Whether only_under lets the settings apply to a DB in `db_dir`.
  bool Covers(const std::string& db_dir) const;

  // An error if only_under leaves that DB out, and names no directory either.
  Status CheckScope(const std::string& db_dir) const;

  // An error if keys disagree. Parse takes a part of the settings too, so it
  // does not ask.
  Status CheckWhole() const;

  std::optional<uint64_t> l0_size;
  std::optional<uint64_t> max_runs;
  std::string nvm_dir;
  std::optional<uint64_t> nvm_dir_limit;
  std::optional<bool> nvm_allow_volatile;
  std::optional<bool> nvm_wal;
  std::string remote;
  std::string remote_mirror;
  std::optional<uint64_t> remote_min_level;
  std::string remote_secret_file;
  std::optional<uint64_t> remote_timeout_ms;
  std::optional<bool> disposable;
  std::string only_under;

  // Parts of the engine to turn off, to measure what they give.
  std::set<std::string> ablate;
};

RemoteServer ServerOf(const ParsedSettings& settings);

}  // namespace ROCKSDB_NAMESPACE::shale
