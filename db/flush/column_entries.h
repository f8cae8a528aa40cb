// A row's entries, one column at a time. It only goes forward.

#pragma once

#include <string>
#include <vector>

#include "shale/db/flush/row_survey.h"
#include "shale/table/prefetch.h"
#include "table/internal_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {

class ColumnEntries : public InternalIterator {
 public:
  ColumnEntries(const KeyOrder& order, InternalIterator* row,
                const RowSurvey& survey)
      : order_(order),
        row_(row),
        addresses_(survey.addresses),
        entry_bytes_(survey.written_bytes /
                     std::max<size_t>(addresses_.size(), 1)) {
    row_->SeekToFirst();
  }

  // It may pass over some, which other threads have taken.
  void StartColumn(const Boundaries& columns, size_t column) {
    if (column != std::exchange(next_column_, column + 1)) {
      row_->Seek(order_.Before(columns.starts()[column - 1]));
    }
    end_ = column + 1 < columns.size() ? &columns.starts()[column] : nullptr;
    Check();
  }

  bool Valid() const override { return valid_; }
  void SeekToFirst() override {}
  void Seek(const Slice& target) override {
    while (valid_ && order_.icmp().Compare(key(), target) < 0) {
      Next();
    }
  }
  void Next() override {
    if (++ahead_ < addresses_.size()) {
      // The skip list's link is just before the key, and the value follows it.
      PrefetchBytes(addresses_[ahead_] - 16, entry_bytes_ + CACHE_LINE_SIZE);
    }
    row_->Next();
    Check();
  }
  void SeekToLast() override { Refuse(); }
  void SeekForPrev(const Slice&) override { Refuse(); }
  void Prev() override { Refuse(); }

  Slice key() const override { return key_; }
  Slice value() const override { return row_->value(); }
  Status status() const override {
    return refused_ ? Status::NotSupported("a flush cannot go backward")
                    : row_->status();
  }
  void SetPinnedItersMgr(PinnedIteratorsManager* manager) override {
    row_->SetPinnedItersMgr(manager);
  }
  bool IsKeyPinned() const override { return row_->IsKeyPinned(); }
  bool IsValuePinned() const override { return row_->IsValuePinned(); }

 private:
  void Check() {
    valid_ = row_->Valid();
    if (valid_) {
      key_ = row_->key();
      valid_ =
          end_ == nullptr || order_.CompareBare(order_.Bare(key_), *end_) < 0;
    }
  }
  void Refuse() {
    valid_ = false;
    refused_ = true;
  }

  const KeyOrder& order_;
  InternalIterator* const row_;
  const std::vector<const char*>& addresses_;
  const uint64_t entry_bytes_;  // On average.
  size_t ahead_ = entry_bytes_ < 1024 ? 8 : 2;
  size_t next_column_ = 0;
  const std::string* end_ = nullptr;
  Slice key_;
  bool valid_ = false;
  bool refused_ = false;
};

}  // namespace ROCKSDB_NAMESPACE::shale
