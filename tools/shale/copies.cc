#include "shale/tools/shale/copies.h"

#include <array>

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

constexpr size_t kSides = remote::Mirror::kSides;
constexpr size_t kCompareStep = 1 << 20;

remote::Mirror* MirrorOf(const Inventory& stored) {
  const auto& holder = stored.survey.holding_server;
  return holder != nullptr ? holder->mirror() : nullptr;
}

std::string NameOnServer(const StoredFile& file) {
  return BaseName(TierTarget(file.path).value_or(""));
}

}  // namespace

Copies CountCopies(const Inventory& stored, const Manifest* manifest) {
  Copies copies;
  remote::Mirror* mirror = MirrorOf(stored);
  if (mirror == nullptr) {
    return copies;
  }
  const auto uris = stored.survey.holding_server->server().Uris();
  std::map<std::string, std::vector<size_t>> holders;
  for (size_t side = 0; side < kSides; ++side) {
    std::shared_ptr<remote::Namespace> space;
    std::vector<remote::FileInfo> files;
    IOStatus s = mirror->OpenSide(side, &space);
    if (s.ok()) {
      s = space->ListFiles(&files);
    }
    if (!s.ok() && !s.IsNotFound()) {
      copies.away.push_back(s.ToString());
    }
    for (const remote::FileInfo& file : files) {
      holders[file.name].push_back(side);
    }
  }
  for (const auto& [key, file] : stored.files) {
    if (file.tier == Tier::kRemote &&
        (manifest == nullptr || manifest->HasTable(key.second))) {
      const std::vector<size_t>& sides = holders[NameOnServer(file)];
      if (sides.size() == 1) {
        copies.singles.push_back({file.path, uris[sides[0]], file.bytes});
      }
    }
  }
  return copies;
}

Status CompareCopies(const Inventory& stored, const StoredFile& file) {
  remote::Mirror* mirror = MirrorOf(stored);
  if (mirror == nullptr || file.tier != Tier::kRemote) {
    return Status::OK();
  }
  std::array<std::unique_ptr<FSSequentialFile>, kSides> copies;
  for (size_t side = 0; side < kSides; ++side) {
    std::shared_ptr<remote::Namespace> space;
    if (!mirror->OpenSide(side, &space).ok() ||
        !space->NewSequentialFile(NameOnServer(file), &copies[side]).ok()) {
      return Status::OK();  // CountCopies reports that.
    }
  }
  std::string buffer(kSides * kCompareStep, '\0');
  std::array<Slice, kSides> steps;
  do {
    for (size_t side = 0; side < kSides; ++side) {
      Status s = copies[side]->Read(kCompareStep, IOOptions(), &steps[side],
                                    &buffer[side * kCompareStep], nullptr);
      if (!s.ok()) {
        return s;
      }
    }
  } while (steps[0] == steps[1] && !steps[0].empty());
  const RemoteServer& servers = stored.survey.holding_server->server();
  return steps[0] == steps[1]
             ? Status::OK()
             : Status::Corruption("the copy on " + servers.mirror +
                                  " differs from the one on " + servers.uri);
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
