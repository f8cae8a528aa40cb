#include "shale/env/evidence.h"

#include <algorithm>
#include <set>

#include "file/filename.h"
#include "shale/base/posix.h"
#include "shale/env/manifest.h"
#include "shale/wal/reader.h"

namespace ROCKSDB_NAMESPACE::shale {

Evidence Evidence::Gather(const std::vector<std::string>& link_dirs) {
  Evidence evidence;
  Manifest manifest;
  evidence.has_manifest = manifest.Read(link_dirs.front()).ok();
  std::set<uint64_t> tables;
  for (const std::string& dir : link_dirs) {
    std::vector<std::string> names;
    ListDirectory(dir, &names).PermitUncheckedError();
    bool bare = &dir != &link_dirs.front();
    for (const std::string& name : names) {
      uint64_t number = 0;
      FileType type{};
      if (!ParseFileName(name, &number, &type)) {
        continue;
      }
      bare = bare && type != kTableFile && type != kWalFile;
      if (type == kTableFile) {
        tables.insert(number);
      } else if (type == kWalFile) {
        evidence.reached =
            std::max(evidence.reached.value_or(manifest.last_sequence()),
                     FirstSequence(LogFileName(dir, number)).value_or(0));
      }
    }
    if (bare) {
      evidence.bare_dirs.push_back(dir);
    }
  }
  for (const auto& [id, family] : manifest.families()) {
    for (const auto& [number, table] : family.tables) {
      if (evidence.has_manifest && tables.count(number) == 0) {
        evidence.unfound_table = number;
      }
    }
  }
  return evidence;
}

bool Evidence::TablesMayBeLive() const {
  return has_manifest ? unfound_table.has_value() : !bare_dirs.empty();
}

bool Evidence::WalMayBeLive(const std::string& path) const {
  const std::optional<SequenceNumber> first = FirstSequence(path);
  return has_manifest && first ? !reached || *first > *reached
                               : !bare_dirs.empty();
}

std::string Evidence::Explain() const {
  if (!bare_dirs.empty()) {
    std::string dirs;
    for (const std::string& dir : bare_dirs) {
      dirs.append(dirs.empty() ? "" : " or ").append(dir);
    }
    return dirs +
           " is missing or empty; mount it, or say where it is now (to the "
           "shale tool, with --data_dirs)";
  }
  return (unfound_table ? MakeTableFileName(*unfound_table) + " of the MANIFEST"
                        : "the newest WAL") +
         " is in none of the DB's directories; bring it back";
}

}  // namespace ROCKSDB_NAMESPACE::shale
