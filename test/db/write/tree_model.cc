#include "shale/test/db/write/tree_model.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <tuple>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// The rank takes the place of a value.
std::string Encode(const KeyVersion& version, uint64_t rank) {
  std::string entry;
  size_t size = version.user_key.size() + 8;
  for (; size >= 0x80; size >>= 7) {
    entry += static_cast<char>(size | 0x80);
  }
  entry += static_cast<char>(size);
  entry += version.user_key;
  char tail[16];
  EncodeFixed64(tail, version.sequence << 8 | rank % 3);
  EncodeFixed64(tail + 8, rank);
  return entry.append(tail, sizeof(tail));
}

}  // namespace

char* CountingAllocator::Allocate(size_t bytes) {
  const std::lock_guard lock(mutex_);
  bytes_ += bytes;
  return blocks_.emplace_back(bytes, '?').data();
}

TreeModel::TreeModel(std::vector<KeyVersion> versions)
    : times_(versions.size()) {
  const auto less = [](const KeyVersion& a, const KeyVersion& b) {
    return std::tie(a.user_key, b.sequence) < std::tie(b.user_key, a.sequence);
  };
  if (!std::is_sorted(versions.begin(), versions.end(), less)) {
    std::sort(versions.begin(), versions.end(), less);
  }
  entries_.reserve(versions.size());
  for (const KeyVersion& version : versions) {
    entries_.push_back(Encode(version, entries_.size()));
  }
}

int64_t TreeModel::RankOf(const char* entry) {
  const Slice key = EntryKey(entry).internal_key();
  return static_cast<int64_t>(DecodeFixed64(key.data() + key.size()));
}

bool TreeModel::Insert(int64_t rank, EntryTree::Writers writers,
                       TreeNode** leaf) {
  uint64_t never = UINT64_MAX;
  times_[rank].began.compare_exchange_strong(never, ++clock_);
  latest_.store(rank, std::memory_order_relaxed);
  if (!tree_.Insert(entries_[rank].data(), writers, leaf)) {
    return false;
  }
  times_[rank].returned = ++clock_;
  ++inserted_;
  return true;
}

template <typename Operation>
void TreeModel::Check(const char* name, int64_t from, int direction,
                      const TreeCursor& cursor, const Operation& read) {
  uint64_t due = ++clock_;
  read();
  int64_t found = direction > 0 ? size() : -1;
  if (cursor.entry() != nullptr) {
    found = RankOf(cursor.entry());
    ASSERT_NE(times_[found].began, UINT64_MAX) << name;
    due = std::max<uint64_t>(due, times_[found].began);
  }
  ASSERT_GE((found - from) * direction, 0)
      << name << " from " << from << " went back to " << found;
  for (int64_t rank = from; rank != found; rank += direction) {
    if (times_[rank].returned < due) {
      FAIL() << name << " from " << from << " to " << found << " missed "
             << rank;
    }
  }
}

void TreeModel::CheckLookup(int64_t rank) {
  const bool due = times_[rank].returned != UINT64_MAX;
  TreeCursor cursor(&tree_);
  cursor.SeekVersion(KeyOf(rank));
  const bool sought =
      cursor.entry() != nullptr && RankOf(cursor.entry()) == rank;
  for (const bool found : {sought, tree_.Find(KeyOf(rank)).equal}) {
    ASSERT_TRUE(found ? times_[rank].began != UINT64_MAX : !due)
        << "lookup of " << rank << " gave " << found;
  }
}

void TreeModel::Read(int64_t rank, TreeCursor* cursor,
                     std::mt19937_64* random) {
  ++reads_;
  const int64_t reach = int64_t{1} << (*random)() % 7;
  const auto offset = static_cast<int64_t>((*random)() % (2 * reach + 1));
  rank = std::clamp<int64_t>(rank - reach + offset, 0, size() - 1);
  const EntryKey key = KeyOf(rank);
  const uint64_t choice = (*random)() % (cursor->entry() != nullptr ? 20 : 8);
  if (choice < 2) {
    Check("Seek", rank, 1, *cursor, [&] { cursor->Seek(key); });
  } else if (choice < 4) {
    Check("SeekForPrev", rank, -1, *cursor, [&] { cursor->SeekForPrev(key); });
  } else if (choice < 6) {
    CheckLookup(rank);
  } else if (choice == 6) {
    Check("SeekToFirst", 0, 1, *cursor, [&] { cursor->SeekToFirst(); });
  } else if (choice == 7) {
    Check("SeekToLast", size() - 1, -1, *cursor, [&] { cursor->SeekToLast(); });
  } else if (const int64_t at = RankOf(cursor->entry()); choice < 15) {
    Check("Next", at + 1, 1, *cursor, [&] { cursor->Next(); });
  } else {
    Check("Prev", at - 1, -1, *cursor, [&] { cursor->Prev(); });
  }
}

void TreeModel::Scan() {
  TreeCursor cursor(&tree_);
  Check("SeekToFirst", 0, 1, cursor, [&] { cursor.SeekToFirst(); });
  while (cursor.entry() != nullptr && !testing::Test::HasFatalFailure()) {
    Check("Next", RankOf(cursor.entry()) + 1, 1, cursor,
          [&] { cursor.Next(); });
  }
  Check("SeekToLast", size() - 1, -1, cursor, [&] { cursor.SeekToLast(); });
  while (cursor.entry() != nullptr && !testing::Test::HasFatalFailure()) {
    Check("Prev", RankOf(cursor.entry()) - 1, -1, cursor,
          [&] { cursor.Prev(); });
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
