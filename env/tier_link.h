// A file in another tier is a symbolic link in the DB directory. Whatever the
// tier, its target is in a directory named shale-<namespace id>.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale {

// Where `path` points, if it is a link into any DB's namespace.
std::optional<std::string> TierTarget(const std::string& path);

// The same, but it tells a file that is no link from one that it cannot read.
IOStatus ReadTierTarget(const std::string& path,
                        std::optional<std::string>* target);

struct TierLink {
  std::string path;
  std::string target;
};

// The tier links in `dirs`. A directory that does not exist has none.
IOStatus FindTierLinks(const std::vector<std::string>& dirs,
                       std::vector<TierLink>* links);

// Puts a regular file with the bytes of `link` at `path`, which may be `link`
// itself. The bytes are durable, and a crash leaves no part of a file there.
IOStatus CopyOutOfTier(const std::string& link, const std::string& path);

// Points a link elsewhere. A crash leaves the old target or the new.
IOStatus Relink(const std::string& link, const std::string& target);

// Points a link whose file is gone at no namespace, and still at nothing.
IOStatus MarkLost(const std::string& link);
bool IsMarkedLost(const std::string& link);

// How the name of a twin ends; see twins.h. A Shale that does not know this
// version takes the file for an unfinished copy, and deletes it.
constexpr char kTwinSuffix[] = ".twin1.shale-copy";
inline bool IsTwin(const Slice& name) { return name.ends_with(kTwinSuffix); }

// Deletes what a crash in CopyOutOfTier left in `dir`.
void RemoveUnfinishedCopies(const std::string& dir);

}  // namespace ROCKSDB_NAMESPACE::shale
