// Estimates, as a cell is written, how many of its puts replace older entries.

#pragma once

#include "shale/table/cell_notes.h"
#include "shale/table/cell_options.h"

namespace ROCKSDB_NAMESPACE::shale {

class OverwriteSampler {
 public:
  // Both outlive the sampler.
  OverwriteSampler(const KeyOrder& order, const CellOptions& cell)
      : order_(order), cell_(cell), until_sample_(cell.sample_every / 2) {}

  void Add(const Slice& internal_key) {
    if (until_sample_-- == 0) {
      SampleCells(internal_key);
    }
    if (cell_.runs.holding) {
      SampleRuns(internal_key);
    }
  }

  void Finish(CellNotes* notes) const;

 private:
  void SampleCells(const Slice& internal_key);
  void SampleRuns(const Slice& internal_key);

  const KeyOrder& order_;
  const CellOptions& cell_;
  uint64_t until_sample_;
  double samples_ = 0;
  double shadowing_ = 0;
  double puts_ = 0;
  std::optional<double> replacing_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
