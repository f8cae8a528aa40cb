// One random history, with the matrix off and on, must give equal answers.
// SHALE_TEST_SEED plays another history, or replays one that failed.
// SHALE_TEST_SHORT=1 plays fewer steps.

#include "shale/test/db/history.h"

#include "rocksdb/filter_policy.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/table.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

int Steps() {
  constexpr int kFew = 6'000;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return kFew;
#else
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
  return std::getenv("SHALE_TEST_SHORT") != nullptr ? kFew : 20'000;
#endif
}

// Orders keys by their last byte first, so that neither prefixes nor filters
// can be used.
class BackwardComparator : public Comparator {
 public:
  const char* Name() const override { return "test.Backward"; }
  int Compare(const Slice& a, const Slice& b) const override {
    for (size_t i = 1; i <= a.size() && i <= b.size(); ++i) {
      if (a[a.size() - i] != b[b.size() - i]) {
        return a[a.size() - i] < b[b.size() - i] ? -1 : 1;
      }
    }
    return static_cast<int>(a.size()) - static_cast<int>(b.size());
  }
  void FindShortestSeparator(std::string*, const Slice&) const override {}
  void FindShortSuccessor(std::string*) const override {}
};

// Files are not cut by size. With one key's versions in two files of a level
// and an old range tombstone over them, stock's own Get can miss the second
// file.
void UseTimestamps(Options* options) {
  options->comparator = BytewiseComparatorWithU64Ts();
  options->target_file_size_base = 1024 * kMiB;
}

std::vector<Variant> Variants() {
  static const BackwardComparator kBackward;
  return {
      {"Defaults", [](Options*) {}},
      {"ReverseAndStaticLevels",
       [](Options* o) {
         o->comparator = ReverseBytewiseComparator();
         o->level_compaction_dynamic_level_bytes = false;
         o->max_subcompactions = 3;
         BlockBasedTableOptions table;
         table.block_size = 256;
         o->table_factory.reset(NewBlockBasedTableFactory(table));
       }},
      {"CustomComparator", [](Options* o) { o->comparator = &kBackward; }},
      {"Timestamps", UseTimestamps},
      {"StrippedTimestamps",
       [](Options* o) {
         UseTimestamps(o);
         o->persist_user_defined_timestamps = false;
         o->allow_concurrent_memtable_write = false;
       }},
      {"BlobsAndAtomicFlush",
       [](Options* o) {
         o->atomic_flush = true;
         o->enable_blob_files = true;
         o->min_blob_size = 1400;
         o->enable_blob_garbage_collection = true;
       }},
      {"PrefixesAndFewOpenFiles",
       [](Options* o) {
         BlockBasedTableOptions table;
         table.filter_policy.reset(NewBloomFilterPolicy(10));
         table.format_version = 5;
         o->table_factory.reset(NewBlockBasedTableFactory(table));
         o->prefix_extractor.reset(NewFixedPrefixTransform(14));
         o->max_open_files = 30;
         o->max_write_buffer_number = 4;
         o->min_write_buffer_number_to_merge = 2;
       }},
      {"Transactions", [](Options* o) { o->allow_2pc = true; }, true},
      {"Encrypted", [](Options*) {}, false, true},
  };
}

class HistoryTest : public testing::TestWithParam<size_t> {};

TEST_P(HistoryTest, MatrixGivesStocksAnswers) {
  const Variant variant = Variants()[GetParam()];
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
  const char* given = std::getenv("SHALE_TEST_SEED");
  const uint64_t seed = given != nullptr ? std::stoull(given) : GetParam();
  SCOPED_TRACE("SHALE_TEST_SEED=" + std::to_string(seed));

  const SmallScale scale(6 * kKiB, /*job_bytes=*/100 * kKiB);
  const TempDir dir = TempDir::InMemory();
  const TempDir nvm = TempDir::OnNvm();
  History stock(variant, seed, dir / "stock", "");
  const std::array<std::string, 4> trees = {"max_runs=2", "max_runs=3",
                                            "max_runs=6", "ablate=stacks"};
  // Each variant has compression, which is stock's default.
  History plain(variant, seed, dir / "plain",
                (seed % 3 == 2 ? "l0_size=4M;" : "auto;") + trees[seed % 4]);
  // The limit leaves less than a few rows, so that some cells spill.
  History tiered(
      variant, seed, dir / "tiered",
      trees[(seed + 1) % 3] +
          ";l0_size=4M;nvm_dir_limit=768K;nvm_allow_volatile=true;nvm_dir=" +
          nvm.path());
  ASSERT_FALSE(HasFailure());
  const int steps = Steps();
  for (int step = 0; step < steps && !HasFailure(); ++step) {
    const std::string answer = stock.Step();
    ASSERT_EQ(plain.Step(), answer) << "step " << step;
    ASSERT_EQ(tiered.Step(), answer) << "step " << step;
  }
  const std::string contents = stock.Finish();
  EXPECT_EQ(plain.Finish(), contents);
  EXPECT_EQ(tiered.Finish(), contents);

  const bool has_cells = variant.name != "StrippedTimestamps";
  EXPECT_EQ(plain.Count("hinted_searches") > 0, has_cells);
  EXPECT_EQ(tiered.Count("hinted_searches") > 0,
            has_cells && !variant.encrypted);
  EXPECT_GT(plain.Count("column_compactions"), 0U);
  EXPECT_GT(tiered.Count("column_compactions"), 0U);
  EXPECT_GT(tiered.Count("full_merges"), 0U);
  EXPECT_GT(tiered.Count("run_merges"), tiered.Count("full_merges"))
      << "partial ones";
  EXPECT_GT(tiered.Count("run_moves") + plain.Count("run_moves"), 0U);
  EXPECT_GT(tiered.Count("spilled_files"), 0U);
  EXPECT_GT(tiered.Count("recycled_cells"), 0U);
}

INSTANTIATE_TEST_SUITE_P(, HistoryTest,
                         testing::Range<size_t>(0, Variants().size()),
                         [](const auto& test) {
                           return Variants()[test.param].name;
                         });

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
