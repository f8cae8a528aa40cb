// Reads a layer of cells as one sorted run, opening one column at a time.

#pragma once

#include "shale/db/read/scan_plan.h"
#include "shale/table/column_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {

class LayerIterator final : public ColumnIterator {
 public:
  // `layer` and `options` outlive the iterator.
  LayerIterator(const CellLayer& layer, const ReadOptions& options,
                bool lazy_values)
      : ColumnIterator(nullptr, options.verify_checksums, lazy_values),
        layer_(layer),
        index_(layer.index()),
        order_(index_.order()),
        options_(options) {}

  void SeekToFirst() override;
  void SeekToLast() override;
  void Seek(const Slice& target) override;
  void SeekForPrev(const Slice& target) override;
  void Next() override;
  void Prev() override;

 private:
  bool Open(size_t segment);
  // Returns false if the layer has nothing for a seek to `target`.
  bool OpenAt(const Slice& target, bool backward);
  bool SeeksWithinPrefix(const Slice& prefix, bool backward) const;
  bool MayHavePrefix(const Slice& target, bool backward) const;
  void PayIfDead(const Slice& passed) const;
  void SkipForward();
  void SkipBackward();

  const CellLayer& layer_;
  const L0Index& index_;
  const KeyOrder& order_;
  const ReadOptions& options_;
  size_t segment_ = 0;
  bool overhangs_ = false;
};

}  // namespace ROCKSDB_NAMESPACE::shale
