#include "shale/table/overwrite_sampler.h"

#include "shale/table/sketch.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

bool IsTombstone(const Slice& internal_key) {
  const ValueType type = ExtractValueType(internal_key);
  return type == kTypeDeletion || type == kTypeSingleDeletion ||
         type == kTypeDeletionWithTimestamp;
}

}  // namespace

void OverwriteSampler::SampleCells(const Slice& internal_key) {
  until_sample_ = cell_.sample_every - 1;
  if (cell_.shadows && !IsTombstone(internal_key)) {
    ++samples_;
    shadowing_ += cell_.shadows(internal_key) ? 1 : 0;
  }
}

// An entry that an older cell has replaced is not replaced again.
void OverwriteSampler::SampleRuns(const Slice& internal_key) {
  if (IsTombstone(internal_key) || !replacing_) {
    return;
  }
  ++puts_;
  const uint32_t hash = Sketch::Hash(order_.Bare(internal_key));
  if (hash > cell_.runs.limit) {
    return;
  }
  if (const auto keys = cell_.runs.holding(internal_key, hash); !keys) {
    replacing_.reset();
  } else if (*keys > 0 && !cell_.shadows(internal_key)) {
    *replacing_ += *keys;
  }
}

void OverwriteSampler::Finish(CellNotes* notes) const {
  if (samples_ > 0) {
    notes->shadowing = shadowing_ / samples_;
  }
  if (cell_.runs.holding && replacing_) {
    notes->replacing = *replacing_ / std::max(puts_, 1.0);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
