// A DB that is loaded until runs stack up under its matrix.

#pragma once

#include "rocksdb/sst_file_reader.h"
#include "rocksdb/statistics.h"
#include "rocksdb/utilities/types_util.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {

class StacksTest : public DbTest {
 protected:
  static constexpr size_t kValue = 2000;

  StacksTest() {
    path_ = memory_ / "db";
    options_.statistics = CreateDBStatistics();
  }
  ~StacksTest() override { Close(); }

  uint64_t Ticker(Tickers ticker) const {
    return options_.statistics->getTickerCount(ticker);
  }
  uint64_t Written() const { return Ticker(COMPACT_WRITE_BYTES); }

  // So many MiB of puts, which then settle.
  void Load(uint64_t mebibytes, uint64_t keys = 1'000'000'000) {
    FillRandom(mebibytes * kMiB / kValue, kValue, keys);
    Settle();
  }

  // Goes on until a stack has `runs`, since timing decides when columns drain.
  void LoadToDepth(uint64_t mebibytes, uint64_t runs) {
    Load(mebibytes);
    for (uint64_t more = 0; more < mebibytes && Stat("runs") < runs; ++more) {
      Load(1);
    }
    ASSERT_GE(Stat("runs"), runs);
  }

  std::vector<LiveFileMetaData> Runs() const {
    std::vector<LiveFileMetaData> files;
    db_->GetLiveFilesMetaData(&files);
    files.erase(
        std::remove_if(files.begin(), files.end(),
                       [](const auto& file) { return file.level == 0; }),
        files.end());
    return files;
  }

  uint64_t RunBytes() const {
    uint64_t bytes = 0;
    for (const LiveFileMetaData& file : Runs()) {
      bytes += file.size;
    }
    return bytes;
  }

  // Calls `visit` with each table under L0, by rising level. Nothing may run.
  void ForEachTable(
      const std::function<void(int, SstFileReader&)>& visit) const {
    for (const LiveFileMetaData& file : Runs()) {
      SstFileReader table(options_);
      ASSERT_OK(table.Open(path_ + file.name));
      visit(file.level, table);
    }
  }

  // Each version of a key is older than all in the levels above.
  void ExpectNewerAboveOlder() {
    ASSERT_OK(db_->PauseBackgroundWork());
    std::map<std::string, std::pair<int, SequenceNumber>> oldest;
    ForEachTable([&](int level, SstFileReader& table) {
      const std::unique_ptr<Iterator> it = table.NewTableIterator();
      for (it->SeekToFirst(); it->Valid(); it->Next()) {
        ParsedEntryInfo entry;
        ASSERT_OK(ParseEntry(it->key(), options_.comparator, &entry));
        // An ingested table has its sequence number in the MANIFEST.
        if (it->value() == "ingested") {
          continue;
        }
        const auto [seen, fresh] = oldest.try_emplace(entry.user_key.ToString(),
                                                      level, entry.sequence);
        ASSERT_TRUE(fresh || entry.sequence < seen->second.second)
            << seen->first << " in L" << level << " and L"
            << seen->second.first;
        seen->second = {level, entry.sequence};
      }
    });
    ASSERT_OK(db_->ContinueBackgroundWork());
  }

  const TempDir memory_ = TempDir::InMemory();
};

}  // namespace ROCKSDB_NAMESPACE::shale
