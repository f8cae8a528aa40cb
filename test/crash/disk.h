// What a power cut may leave of a tree, given all that was done to it.
//
// Each file and each directory has a fate of its own. Of what is not synced:
//
//   a file's length     is any that it has had, or one on the way to it
//   a written sector    is new, old, or garbage
//   a stored word       is new or old, until its own thread fences
//   a directory         has any of its creations, renames and unlinks
//
// Syncing a file does not keep its name. RocksDB's own bookkeeping counts on
// more, and gets it: a MANIFEST only loses its end, and the names of CURRENT,
// MANIFESTs and their like change in order.

#pragma once

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "shale/test/crash/image.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

struct Cut {
  enum Kind {
    kLoseAll,
    kKeepAll,  // A kill.
    kRandom,
    kLoseVictims,  // And keep all else.
    kTearVictims,
    kTearVictimsLoseRest,
  };

  Kind kind = kLoseAll;
  uint64_t seed = 0;
  std::set<Inode> victims;
};

class Disk {
 public:
  // All that is below `root` counts as durable. With `btrfs`, syncing a file
  // keeps its names too.
  Disk(const std::string& root, bool btrfs);

  void Apply(const Event& event);

  // What `event`, a sync or a fence, would make durable.
  std::set<Inode> Covered(const Event& event) const;

  Image After(const Cut& cut) const;

  // The process was killed, and its files have been written anew below `root`.
  // What it had not synced is still at stake.
  void Outlive(const std::string& root);

  bool Knows(Inode inode) const { return aliases_.count(inode) > 0; }
  const std::string& BytesNow(Inode inode) const { return At(inode).bytes_now; }
  const std::string& NameOf(Inode inode) const { return At(inode).name; }

 private:
  enum class Fate { kLost, kTorn, kKept };

  struct Change {
    Event::Kind kind = Event::kWrite;
    uint64_t offset = 0;  // Or the new size.
    std::string data;
    uint64_t thread = 0;
    bool durable = false;
    bool forgotten = false;  // By a failed sync.
  };

  struct Renaming {
    std::string old_name;  // Goes, unless it is empty.
    std::string name;      // Comes, unless it is empty.
    Inode inode = 0;
    bool durable = false;
  };

  using Names = std::map<std::string, Inode>;

  struct Node {
    Type type = Type::kFile;
    std::string name;  // The latest.
    std::string bytes;
    std::vector<Change> changes;
    std::string bytes_now;
    Names names;
    std::vector<Renaming> renamings;
    Names names_now;
  };

  Node& At(Inode inode) { return nodes_.at(aliases_.at(inode)); }
  const Node& At(Inode inode) const { return nodes_.at(aliases_.at(inode)); }
  Node& Add(Inode inode, Type type, const std::string& bytes);

  void Rename(Inode dir, const Renaming& renaming);
  void Write(const Event& event);
  void Sync(const Event& event);
  void Fence(const uint64_t* thread);
  static void Settle(Node* node);

  static void Redo(const Change& change, std::string* bytes);
  static void Redo(const Renaming& renaming, Names* names);
  static std::string BytesAfter(const Node& file, Fate fate,
                                std::mt19937_64* random);
  static Names NamesAfter(const Node& dir, Fate fate, std::mt19937_64* random);
  void Collect(Inode inode, const std::string& path, const Cut& cut,
               std::mt19937_64* random, Image* image) const;
  void Alias(Inode inode, const std::string& path);

  bool btrfs_;
  Inode root_;
  std::map<Inode, Node> nodes_;
  std::map<Inode, Inode> aliases_;  // From the inodes that events name.
  std::set<Inode> unfenced_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::crash
