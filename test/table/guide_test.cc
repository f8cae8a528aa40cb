// A guide's stems, against the sorted keys that it was built from.

#include "shale/table/guide.h"

#include <random>

#include "shale/table/guide_builder.h"
#include "shale/test/harness.h"
#include "util/coding.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Of few different bytes, so that many are the start of another.
std::string AwkwardKey(const std::string& head, std::mt19937_64* random) {
  std::string key = (*random)() % 50 == 0 ? "" : head;
  for (uint64_t n = (*random)() % ((*random)() % 8 == 0 ? 40 : 7); n > 0; --n) {
    key += "\x00\x01\xff"[(*random)() % 3];
  }
  return key;
}

std::string GuideOf(const KeyOrder& order,
                    const std::vector<std::string>& keys) {
  GuideBuilder builder(order, /*filter_keys=*/true, /*extractor=*/nullptr);
  for (const std::string& key : keys) {
    builder.Add(key);
  }
  return builder.Finish();
}

size_t StemsLeft(Guide::Cursor cursor) {
  size_t stems = 0;
  for (; cursor.Valid(); cursor.Next()) {
    ++stems;
  }
  return stems;
}

TEST(GuideTest, NoCursorPassesAnEntry) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const KeyOrder order(seed % 2 == 0 ? BytewiseComparator()
                                       : ReverseBytewiseComparator());
    const auto less = [&](const std::string& a, const std::string& b) {
      return order.CompareBare(a, b) < 0;
    };
    const std::string head(std::array{0, 3, 20, 1020}[seed / 2 % 4], 'h');
    std::vector<std::string> entries(1 + random() % 120);
    for (std::string& key : entries) {
      key = AwkwardKey(head, &random);
    }
    std::sort(entries.begin(), entries.end(), less);
    const std::string bytes = GuideOf(order, entries);
    Guide guide(order);
    ASSERT_OK(guide.Parse(bytes, "cell"));
    std::vector<std::string> keys = entries;
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());

    Guide::Cursor cursor(&guide);
    cursor.SeekToFirst();
    for (const std::string& key : keys) {
      ASSERT_TRUE(cursor.Valid() && Slice(key).starts_with(cursor.stem()));
      const auto sharing = std::count_if(
          entries.begin(), entries.end(),
          [&](const Slice& entry) { return entry.starts_with(cursor.stem()); });
      ASSERT_TRUE(!cursor.alone() || sharing == 1);
      cursor.Next();
    }
    ASSERT_FALSE(cursor.Valid());
    cursor.SeekToLast();
    ASSERT_EQ(StemsLeft(cursor), 1U);

    for (int i = 0; i < 40; ++i) {
      const std::string target = AwkwardKey(head, &random);
      const auto [first, last] =
          std::equal_range(keys.begin(), keys.end(), target, less);
      cursor.Seek(target);
      ASSERT_GE(StemsLeft(cursor), static_cast<size_t>(keys.end() - first));
      cursor.SeekForPrev(target);
      ASSERT_TRUE(cursor.Valid() || last == keys.begin());
      ASSERT_LE(StemsLeft(cursor), static_cast<size_t>(keys.end() - last) + 1);
    }
  }
}

TEST(GuideTest, RandomKeysTakeFewBytesAndAreToldApart) {
  std::mt19937_64 random(1);
  const auto next = [&] {
    std::string key = "a long head that all keys share/";
    PutFixed64(&key, random());
    return key;
  };
  std::vector<std::string> keys(10'000);
  std::generate(keys.begin(), keys.end(), next);
  std::sort(keys.begin(), keys.end());
  const KeyOrder order(BytewiseComparator());
  const std::string bytes = GuideOf(order, keys);
  EXPECT_LT(bytes.size(), 6 * keys.size());
  Guide guide(order);
  ASSERT_OK(guide.Parse(bytes, "cell"));
  int undecided = 0;
  Guide::Cursor cursor(&guide);
  for (int i = 0; i < 10'000; ++i) {
    const std::string absent = next();
    cursor.Seek(absent);
    undecided += cursor.Valid() && guide.Side(cursor.stem(), absent) == 0;
  }
  EXPECT_LT(undecided, 20);
}

TEST(GuideTest, DamagedBytesAreRefusedOrHarmless) {
  const KeyOrder order(BytewiseComparator());
  std::vector<std::string> keys;
  for (uint64_t i = 0; i < 40; ++i) {
    keys.push_back(Key(i * i * i));
  }
  const std::string whole = GuideOf(order, keys);
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const std::string& bytes :
         {whole.substr(0, at), std::string(whole).replace(at, 1, "\xfe")}) {
      Guide guide(order);
      if (!guide.Parse(bytes, "cell").ok()) {
        ++refused;
      } else if (Guide::Cursor cursor(&guide); guide.has_stems()) {
        cursor.SeekForPrev(Key(5000));
        EXPECT_LE(StemsLeft(cursor), 3 * kStemsPerGroup);
      }
    }
  }
  EXPECT_GT(refused, whole.size());
  const Status newer =
      Guide(order).Parse(std::string(whole).replace(0, 1, "\x02"), "7.sst");
  EXPECT_TRUE(FailsWith(newer, {"7.sst", "version 2", "newer Shale"}));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
