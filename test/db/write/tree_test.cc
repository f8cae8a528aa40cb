// The memtable's tree against a model. It is built from the tree's own sources,
// under TSan. SHALE_TEST_SEED gives other keys and schedules.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

#include "shale/db/write/tree_ranks.h"
#include "shale/test/db/write/schedule.h"
#include "shale/test/db/write/tree_model.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using Writers = EntryTree::Writers;
using Ranks = std::vector<int64_t>;

enum class Keys { kNumbers, kTiny, kClusters, kOne, kHuge };
enum class Order { kRandom, kAscending, kDescending, kNearlyAscending, kRuns };

constexpr Keys kShortKeys[] = {Keys::kNumbers, Keys::kTiny, Keys::kClusters,
                               Keys::kOne};
constexpr Order kOrders[] = {Order::kRandom, Order::kAscending,
                             Order::kDescending, Order::kNearlyAscending,
                             Order::kRuns};

// Enough for three levels in any order.
constexpr size_t kEntries = 1200;

uint64_t Seed() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets a variable.
  const char* text = std::getenv("SHALE_TEST_SEED");
  return text != nullptr && *text != 0 ? std::stoull(text) : 1;
}

class TreeTest : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_FALSE(HasFailure()) << "SHALE_TEST_SEED=" << Seed();
  }

  // Up to `most` bytes, of those that padding could be taken for.
  std::string Bytes(size_t most) {
    std::string bytes(random_() % (most + 1), 0);
    for (char& byte : bytes) {
      byte = "\0\0\1\xff"[random_() % 4];
    }
    return bytes;
  }

  std::string UserKey(Keys keys) {
    switch (keys) {
      case Keys::kNumbers:
        return "a/long/shared/prefix/" + std::to_string(random_() % 1'000'000);
      case Keys::kTiny:  // Some are empty, and many a prefix of another.
        return Bytes(7);
      case Keys::kClusters:
        return Bytes(2) + std::string(random_() % 3 * 70, 'x') + Bytes(6);
      case Keys::kOne:
        return "key";
      case Keys::kHuge:  // They share more than a node can skip.
        return std::string(random_() % 8 == 0 ? 0xfffe : 1 << 20, 'x') +
               Bytes(3);
    }
    return "";
  }

  // Sequence numbers fall from `count` - 1 to 0.
  std::vector<KeyVersion> Versions(Keys keys, size_t count) {
    std::vector<KeyVersion> versions;
    versions.reserve(count);
    while (count-- > 0) {
      versions.push_back({UserKey(keys), count});
    }
    return versions;
  }

  Ranks InOrder(Order order, int64_t count) {
    Ranks ranks(count);
    std::iota(ranks.begin(), ranks.end(), 0);
    if (order == Order::kRandom) {
      std::shuffle(ranks.begin(), ranks.end(), random_);
    } else if (order == Order::kDescending) {
      std::reverse(ranks.begin(), ranks.end());
    } else if (order == Order::kNearlyAscending) {
      for (int64_t i = 0; i + 4 <= count; i += 4) {
        std::shuffle(&ranks[i], &ranks[i] + 4, random_);
      }
    } else if (order == Order::kRuns) {
      // Four runs at once, two of them falling, as a hot key's versions do.
      const int64_t length = count / 4;
      for (int64_t i = 0; i < length * 4; ++i) {
        ranks[i] = i % 4 * length + (i % 4 >= 2 ? i / 4 : length - 1 - i / 4);
      }
    }
    return ranks;
  }

  static void InsertAll(const Ranks& ranks, TreeModel* model) {
    TreeNode* leaf = nullptr;
    for (const int64_t rank : ranks) {
      ASSERT_TRUE(model->Insert(rank, Writers::kOne, &leaf)) << rank;
    }
  }

  // Three writers that share `ranks`, and two readers that stay close to them.
  std::vector<Body> Crowd(const Ranks& ranks, TreeModel* model) {
    const auto taken = std::make_shared<std::atomic<size_t>>(0);
    const auto writing = std::make_shared<std::atomic<int>>(3);
    std::vector<Body> bodies;
    bodies.reserve(5);
    for (const bool hinted : {false, true, true}) {
      bodies.emplace_back([=, &ranks] {
        TreeNode* leaf = nullptr;
        for (size_t i = (*taken)++; i < ranks.size(); i = (*taken)++) {
          leaf = hinted ? leaf : nullptr;
          model->Insert(ranks[i], Writers::kMany, &leaf);
        }
        --*writing;
      });
    }
    for (const uint64_t seed : {random_(), random_()}) {
      bodies.emplace_back([=] {
        std::mt19937_64 random(seed);
        TreeCursor cursor(&model->tree());
        do {
          model->Read(model->latest(), &cursor, &random);
        } while (*writing > 0 && !HasFatalFailure());
      });
    }
    return bodies;
  }

  // So that two writers race to insert one key.
  Ranks WithRepeats(const Ranks& ranks) {
    Ranks repeated;
    for (const int64_t rank : ranks) {
      repeated.insert(repeated.end(), random_() % 4 == 0 ? 2 : 1, rank);
    }
    return repeated;
  }

  static void ExpectComplete(TreeModel* model) {
    EXPECT_EQ(model->inserted(), model->size());
    model->Scan();
    // Each node has been given to a parent.
    for (const TreeNode* first = model->tree().root(); first->level() > 0;
         first = TreeNode::Child(first->slot(0))) {
      const TreeNode* child = TreeNode::Child(first->slot(0));
      for (const TreeNode* node = first; node != nullptr; node = node->next()) {
        for (int i = 0; i < node->state().count(); ++i, child = child->next()) {
          ASSERT_EQ(node->slot(i), child);
        }
      }
      EXPECT_EQ(child, nullptr);
    }
    EXPECT_EQ(model->tree().root()->next(), nullptr);
  }

  std::mt19937_64 random_{Seed()};
};

TEST_F(TreeTest, AnEmptyTreeIsOneNodeAndHasNothing) {
  TreeModel model(Versions(Keys::kTiny, 10));
  TreeCursor cursor(&model.tree());
  for (int i = 0; i < 100; ++i) {
    model.Read(5, &cursor, &random_);
    EXPECT_EQ(cursor.entry(), nullptr);
  }
  cursor.SeekAtRandom(7);
  EXPECT_EQ(cursor.entry(), nullptr);
  EXPECT_TRUE(SampleEntries(model.tree(), 5, 0).empty());
  EXPECT_EQ(CountEntries(model.tree(), model.KeyOf(0), model.KeyOf(9)), 0U);
  EXPECT_EQ(model.index_bytes(), sizeof(TreeNode));
}

TEST_F(TreeTest, FindsAndRefusesEachKeyThatItHas) {
  for (const Keys keys : kShortKeys) {
    for (const Order order : kOrders) {
      TreeModel model(Versions(keys, kEntries));
      TreeCursor cursor(&model.tree());
      const Ranks ranks = InOrder(order, model.size());
      TreeNode* leaf = nullptr;
      for (size_t i = 0; i < ranks.size() && !HasFailure(); ++i) {
        model.Read(ranks[i], &cursor, &random_);
        ASSERT_TRUE(model.Insert(ranks[i], Writers::kOne, &leaf));
        const int64_t earlier = ranks[random_() % (i + 1)];
        TreeNode* hint = i % 2 == 0 ? leaf : nullptr;
        ASSERT_FALSE(model.Insert(earlier, Writers::kOne, &hint));
        model.Read(earlier, &cursor, &random_);
      }
      EXPECT_EQ(model.tree().root()->level(), 2);
      ExpectComplete(&model);
    }
  }
}

// A reader that waited for the writer would never return.
TEST_F(TreeTest, ReadersGoOnWhereverAWriterStops) {
  for (const Order order : kOrders) {
    TreeModel model(Versions(kShortKeys[random_() % 3], kEntries));
    TreeCursor cursor(&model.tree());
    int in_locked_root = 0;
    RunInterrupted([&] { InsertAll(InOrder(order, model.size()), &model); },
                   [&] {
                     const bool root = model.tree().root()->state().locked();
                     if ((root || random_() % 8 == 0) && !HasFatalFailure()) {
                       in_locked_root += root ? 1 : 0;
                       model.Read(model.latest(), &cursor, &random_);
                     }
                   });
    EXPECT_GT(in_locked_root, 100);
    ExpectComplete(&model);
  }
}

TEST_F(TreeTest, ReadersGoOnAfterInsertsWhereverTheyStop) {
  for (const Keys keys : kShortKeys) {
    for (const Order order : kOrders) {
      TreeModel model(Versions(keys, kEntries));
      TreeCursor cursor(&model.tree());
      Ranks left = InOrder(order, model.size());
      std::reverse(left.begin(), left.end());
      RunInterrupted(
          [&] {
            while (!left.empty() && !HasFatalFailure()) {
              model.Read(left.back(), &cursor, &random_);
            }
          },
          [&] {
            // Enough, at times, to split a leaf and fill it again.
            uint64_t count = random_() % 200 == 0 ? 1 << random_() % 6 : 0;
            for (; count > 0 && !left.empty(); --count, left.pop_back()) {
              InsertAll({left.back()}, &model);
            }
          });
      EXPECT_GT(model.reads(), 100);
      ExpectComplete(&model);
    }
  }
}

// A reader of the slots that have moved would miss an insert in the new node.
TEST_F(TreeTest, ASplitAdmitsNoWriterUntilTheOldSlotsAreCleared) {
  TreeModel model(Versions(Keys::kNumbers, TreeNode::kSlots + 1));
  Ranks ranks = InOrder(Order::kAscending, model.size());
  std::swap(ranks[TreeNode::kSlots / 2], ranks.back());
  const TreeNode* const left = model.tree().first_leaf();
  int in_both = 0;
  RunInterrupted([&] { InsertAll(ranks, &model); },
                 [&] {
                   if (left->next() != nullptr &&
                       left->slot(TreeNode::kSlots / 2) != nullptr) {
                     ++in_both;
                     EXPECT_TRUE(left->next()->state().locked());
                   }
                 });
  EXPECT_GT(in_both, 0);
  ExpectComplete(&model);
}

TEST_F(TreeTest, WritersAndReadersTakeSeededTurns) {
  for (const Order order : kOrders) {
    TreeModel model(Versions(kShortKeys[random_() % 4], kEntries));
    const Ranks ranks = WithRepeats(InOrder(order, model.size()));
    const uint64_t turn = 30 << random_() % 4;
    EXPECT_GT(RunInTurns(Crowd(ranks, &model), turn, random_()), 100U);
    ExpectComplete(&model);
  }
}

TEST_F(TreeTest, WritersAndReadersRunFreely) {
  for (const Order order : kOrders) {
    TreeModel model(Versions(kShortKeys[random_() % 3], 8000));
    const Ranks ranks = WithRepeats(InOrder(order, model.size()));
    RunFreely(Crowd(ranks, &model));
    ExpectComplete(&model);
  }
}

TEST_F(TreeTest, KeysOfAMegabyte) {
  TreeModel model(Versions(Keys::kHuge, 40));
  const Ranks ranks = WithRepeats(InOrder(Order::kRandom, model.size()));
  RunFreely(Crowd(ranks, &model));
  EXPECT_EQ(model.tree().root()->level(), 1);
  ExpectComplete(&model);
}

TEST_F(TreeTest, AMillionVersionsOfOneKey) {
  TreeModel model(Versions(Keys::kOne, 1'000'000));
  Ranks ranks = InOrder(Order::kDescending, model.size());
  const Ranks newest(ranks.end() - 10'000, ranks.end());
  ranks.resize(ranks.size() - newest.size());
  InsertAll(ranks, &model);
  RunFreely(Crowd(newest, &model));
  EXPECT_EQ(model.inserted(), model.size());
  TreeCursor cursor(&model.tree());
  for (int i = 0; i < 5000; ++i) {
    model.Read(static_cast<int64_t>(random_() % 1'000'000), &cursor, &random_);
  }
  EXPECT_LT(model.index_bytes(), 15'000'000U);
}

TEST_F(TreeTest, RunsLeaveFullLeaves) {
  for (const auto& [order, most_bytes] : {std::pair(Order::kAscending, 14U),
                                          {Order::kDescending, 14U},
                                          {Order::kRuns, 15U},
                                          {Order::kNearlyAscending, 16U},
                                          {Order::kRandom, 20U}}) {
    TreeModel model(Versions(Keys::kOne, 20'000));
    InsertAll(InOrder(order, model.size()), &model);
    EXPECT_LE(model.index_bytes() / 20'000, most_bytes)
        << static_cast<int>(order);
  }
}

TEST_F(TreeTest, CountsAndSamplesWithoutAWalk) {
  for (const Order order : {Order::kRandom, Order::kAscending}) {
    TreeModel model(Versions(Keys::kOne, 30'000));
    InsertAll(InOrder(order, model.size()), &model);
    for (const int64_t length : {0, 1, 100, 1000, 29'000}) {
      const auto start = static_cast<int64_t>(random_() % 999);
      const EntryKey from = model.KeyOf(start);
      const EntryKey to = model.KeyOf(start + length);
      EXPECT_NEAR(CountEntries(model.tree(), from, to), length,
                  length <= 100 ? 0 : length * 0.3);
      EXPECT_EQ(CountEntries(model.tree(), to, from), 0U);
    }

    for (const uint64_t count : {1, 7, 1000, 40'000}) {
      const auto samples = SampleEntries(model.tree(), count, random_());
      ASSERT_EQ(samples.size(), std::min<uint64_t>(count, 30'000));
      uint64_t start = 0;
      for (const TreeSample& sample : samples) {
        const int64_t rank = TreeModel::RankOf(sample.entry);
        ASSERT_LT(rank - start, sample.entries);
        ASSERT_LE(sample.entries - 30'000 / samples.size(), 1U);
        ASSERT_EQ(sample.previous ? TreeModel::RankOf(sample.previous) : -1,
                  rank - 1);
        start += sample.entries;
      }
      EXPECT_EQ(start, 30'000U);
    }

    std::set<int64_t> tenths;
    TreeCursor cursor(&model.tree());
    for (int i = 0; i < 1000; ++i) {
      cursor.SeekAtRandom(random_());
      tenths.insert(TreeModel::RankOf(cursor.entry()) / 3000);
    }
    EXPECT_EQ(tenths.size(), 10U);
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
