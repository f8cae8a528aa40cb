// The guided cells of one column, newest first, searched together. Immutable
// once made.

#pragma once

#include <vector>

#include "shale/table/guided_cell.h"

namespace ROCKSDB_NAMESPACE::shale {

class GuidedColumn {
 public:
  // All outlive the column. `prefixes` may be null.
  GuidedColumn(const KeyOrder& order, std::vector<const GuidedCell*> cells,
               SearchPolicy* policy, const Prefixes* prefixes);

  size_t size() const { return cells_.size(); }
  const GuidedCell& cell(size_t lane) const { return *cells_[lane]; }
  const KeyOrder& order() const { return order_; }
  SearchPolicy& policy() const { return *policy_; }

  // Appends the lanes that may have an entry for the user key of
  // `internal_key`, in order.
  void FindHolders(const Slice& internal_key,
                   std::vector<uint32_t>* holders) const;

  // Appends those that may have a key with `prefix`.
  // REQUIRES: the column was made with prefixes.
  void FindPrefix(const Slice& prefix, std::vector<uint32_t>* holders) const;

 private:
  const KeyOrder& order_;
  const std::vector<const GuidedCell*> cells_;
  SearchPolicy* const policy_;
  std::vector<Filter> key_filters_;     // One a lane.
  std::vector<Filter> prefix_filters_;  // Likewise, or none.
};

}  // namespace ROCKSDB_NAMESPACE::shale
