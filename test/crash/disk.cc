#include "shale/test/crash/disk.h"

#include <algorithm>

#include "shale/base/posix.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

constexpr uint64_t kSector = 512;
constexpr uint64_t kWord = 8;

bool IsBookkeeping(const std::string& name) {
  return StartsWith(name, "MANIFEST") || StartsWith(name, "OPTIONS") ||
         name == "CURRENT" || name == "IDENTITY" || EndsWith(name, ".dbtmp");
}

void Overlay(uint64_t offset, const Slice& data, std::string* bytes) {
  if (offset < bytes->size()) {
    std::copy_n(data.data(), std::min(data.size(), bytes->size() - offset),
                bytes->data() + offset);
  }
}

// Some units of `data` arrive. Few or many, as both find bugs of their own.
void Tear(uint64_t offset, const std::string& data, uint64_t unit,
          std::mt19937_64* random, std::string* bytes) {
  const uint64_t odds = uint64_t{2} << (*random)() % 6;
  const bool mostly = (*random)() % 4 > 0;
  for (uint64_t at = 0; at < data.size();) {
    std::string part = data.substr(at, unit - (offset + at) % unit);
    if (((*random)() % odds > 0) == mostly) {
      Overlay(offset + at, part, bytes);
    } else if (unit == kSector && (*random)() % 2 == 0) {
      std::generate(part.begin(), part.end(),
                    [&] { return static_cast<char>((*random)()); });
      Overlay(offset + at, part, bytes);
    }
    at += part.size();
  }
}

}  // namespace

Disk::Disk(const std::string& root, bool btrfs)
    : btrfs_(btrfs), root_(InodeOf(root)) {
  Add(root_, Type::kDirectory, "").name = BaseName(root);
  for (const auto& [path, entry] : ReadImage(root)) {
    const Inode inode = InodeOf(root + path);
    Add(inode, entry.type, entry.bytes).name = BaseName(path);
    Node& dir = At(InodeOf(DirName(root + path)));
    dir.names[BaseName(path)] = dir.names_now[BaseName(path)] = inode;
  }
}

Disk::Node& Disk::Add(Inode inode, Type type, const std::string& bytes) {
  aliases_[inode] = inode;
  Node& node = nodes_[inode];
  node.type = type;
  node.bytes = node.bytes_now = bytes;
  return node;
}

void Disk::Apply(const Event& event) {
  switch (event.kind) {
    case Event::kCreate:
      Add(event.inode, event.type, event.data);
      [[fallthrough]];
    case Event::kLink:
      return Rename(event.dir, {"", event.name, aliases_.at(event.inode)});
    case Event::kUnlink:
      return Rename(event.dir, {event.name, ""});
    case Event::kRename: {
      const Inode inode = At(event.old_dir).names_now.at(event.old_name);
      if (event.old_dir == event.dir) {
        return Rename(event.dir, {event.old_name, event.name, inode});
      }
      Rename(event.old_dir, {event.old_name, ""});
      return Rename(event.dir, {"", event.name, inode});
    }
    case Event::kResize:
    case Event::kWrite:
    case Event::kPlainStore:
    case Event::kStore:
      return Write(event);
    case Event::kFence:
      return Fence(&event.thread);
    case Event::kSync:
    case Event::kFailedSync:
      return Sync(event);
  }
}

void Disk::Rename(Inode dir, const Renaming& renaming) {
  At(dir).renamings.push_back(renaming);
  Redo(renaming, &At(dir).names_now);
  if (renaming.inode != 0) {
    nodes_.at(renaming.inode).name = renaming.name;
  }
}

void Disk::Write(const Event& event) {
  Node& file = At(event.inode);
  const auto add = [&](Event::Kind kind, uint64_t at, const std::string& data) {
    file.changes.push_back({kind, at, data, event.thread});
    Redo(file.changes.back(), &file.bytes_now);
  };
  const uint64_t end = event.offset + event.data.size();
  if (event.kind == Event::kResize) {
    return add(Event::kResize, event.size, "");
  }
  if (event.kind == Event::kWrite && end > file.bytes_now.size()) {
    add(Event::kResize, end, "");
  }
  add(event.kind, event.offset, event.data);
  if (event.kind == Event::kStore) {
    unfenced_.insert(aliases_.at(event.inode));
  }
}

void Disk::Sync(const Event& event) {
  Node& node = At(event.inode);
  const bool failed = event.kind == Event::kFailedSync;
  for (Change& change : node.changes) {
    const bool in_range =
        change.offset >= event.offset &&
        change.offset + change.data.size() - event.offset <= event.size;
    if (change.kind == Event::kResize) {
      change.durable |= !failed;
    } else if (change.kind != Event::kStore && in_range && !change.durable) {
      change.forgotten |= failed;
      change.durable = !change.forgotten;
    }
  }
  if (failed) {
    return;
  }
  Settle(&node);
  node.names = node.names_now;
  node.renamings.clear();
  if (btrfs_) {
    for (auto& [inode, dir] : nodes_) {
      for (Renaming& renaming : dir.renamings) {
        renaming.durable |= renaming.inode == aliases_.at(event.inode);
      }
    }
  }
}

// Of all threads if `thread` is null.
void Disk::Fence(const uint64_t* thread) {
  for (const Inode inode : std::exchange(unfenced_, {})) {
    Node& file = nodes_.at(inode);
    for (Change& change : file.changes) {
      if (change.kind == Event::kStore && !change.durable) {
        change.durable = thread == nullptr || change.thread == *thread;
        if (!change.durable) {
          unfenced_.insert(inode);
        }
      }
    }
    Settle(&file);
  }
}

void Disk::Settle(Node* node) {
  auto change = node->changes.begin();
  for (; change != node->changes.end() && change->durable; ++change) {
    Redo(*change, &node->bytes);
  }
  node->changes.erase(node->changes.begin(), change);
}

std::set<Inode> Disk::Covered(const Event& event) const {
  return event.kind == Event::kFence ? unfenced_
                                     : std::set{aliases_.at(event.inode)};
}

void Disk::Redo(const Change& change, std::string* bytes) {
  if (change.kind == Event::kResize) {
    bytes->resize(change.offset);
  } else {
    Overlay(change.offset, change.data, bytes);
  }
}

void Disk::Redo(const Renaming& renaming, Names* names) {
  names->erase(renaming.old_name);
  if (!renaming.name.empty()) {
    (*names)[renaming.name] = renaming.inode;
  }
}

std::string Disk::BytesAfter(const Node& file, Fate fate,
                             std::mt19937_64* random) {
  if (fate == Fate::kKept || file.changes.empty()) {
    return file.bytes_now;
  }
  const bool torn = fate == Fate::kTorn;
  const bool ordered = IsBookkeeping(file.name);
  const auto is_resize = [](const Change& change) {
    return change.kind == Event::kResize && !change.durable;
  };
  const uint64_t resizes =
      std::count_if(file.changes.begin(), file.changes.end(), is_resize);
  uint64_t kept_resizes =
      torn ? std::min(resizes, (*random)() % (2 * resizes + 1)) : 0;
  std::string bytes = file.bytes;
  for (const Change& change : file.changes) {
    if (is_resize(change)) {
      if (kept_resizes == 0) {
        continue;
      }
      const uint64_t old_size = bytes.size();
      const bool part_way = --kept_resizes == 0 && change.offset > old_size &&
                            (*random)() % 2 > 0;
      bytes.resize(part_way
                       ? old_size + (*random)() % (change.offset - old_size)
                       : change.offset);
    } else if (change.durable || ordered || (torn && (*random)() % 2 == 0)) {
      Redo(change, &bytes);
    } else if (torn) {
      Tear(change.offset, change.data,
           change.kind == Event::kWrite ? kSector : kWord, random, &bytes);
    }
  }
  return bytes;
}

Disk::Names Disk::NamesAfter(const Node& dir, Fate fate,
                             std::mt19937_64* random) {
  if (fate == Fate::kKept) {
    return dir.names_now;
  }
  const bool torn = fate == Fate::kTorn;
  const bool in_order = !torn || (*random)() % 2 == 0;
  const size_t prefix = torn ? (*random)() % (dir.renamings.size() + 1) : 0;
  Names names = dir.names;
  for (size_t i = 0; i < dir.renamings.size(); ++i) {
    const Renaming& renaming = dir.renamings[i];
    const bool ordered = in_order || IsBookkeeping(renaming.name) ||
                         IsBookkeeping(renaming.old_name);
    if (renaming.durable || (ordered ? i < prefix : (*random)() % 2 == 0)) {
      Redo(renaming, &names);
    }
  }
  return names;
}

void Disk::Collect(Inode inode, const std::string& path, const Cut& cut,
                   std::mt19937_64* random, Image* image) const {
  Fate fate = cut.kind == Cut::kLoseAll || cut.kind == Cut::kTearVictimsLoseRest
                  ? Fate::kLost
                  : Fate::kKept;
  if (cut.kind == Cut::kRandom) {
    fate = static_cast<Fate>(std::min<uint64_t>(2, ((*random)() % 4 + 1) / 2));
  } else if (cut.victims.count(inode) > 0) {
    fate = cut.kind == Cut::kLoseVictims ? Fate::kLost : Fate::kTorn;
  }
  const Node& node = nodes_.at(inode);
  if (inode != root_) {
    (*image)[path] = {node.type, BytesAfter(node, fate, random)};
  }
  if (node.type == Type::kDirectory) {
    const std::string prefix = path + "/";
    for (const auto& [name, child] : NamesAfter(node, fate, random)) {
      Collect(child, prefix + name, cut, random, image);
    }
  }
}

Image Disk::After(const Cut& cut) const {
  std::mt19937_64 random(cut.seed);
  Image image;
  Collect(root_, "", cut, &random, &image);
  return image;
}

void Disk::Alias(Inode inode, const std::string& path) {
  aliases_[InodeOf(path)] = inode;
  const std::string prefix = path + "/";
  for (const auto& [name, child] : nodes_.at(inode).names_now) {
    Alias(child, prefix + name);
  }
}

void Disk::Outlive(const std::string& root) {
  Fence(nullptr);
  Alias(root_, root);
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
