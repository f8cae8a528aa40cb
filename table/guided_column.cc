#include "shale/table/guided_column.h"

namespace ROCKSDB_NAMESPACE::shale {

GuidedColumn::GuidedColumn(const KeyOrder& order,
                           std::vector<const GuidedCell*> cells,
                           SearchPolicy* policy, const Prefixes* prefixes)
    : order_(order), cells_(std::move(cells)), policy_(policy) {
  const auto or_everything = [&](const Filter* filter) {
    return filter != nullptr && policy->use_filters ? *filter
                                                    : Filter::Everything();
  };
  for (const GuidedCell* cell : cells_) {
    key_filters_.push_back(or_everything(cell->key_filter()));
    if (prefixes != nullptr) {
      prefix_filters_.push_back(or_everything(cell->prefix_filter(*prefixes)));
    }
  }
}

// Of hundreds of filters one is often wrong, and a block costs far more than a
// look at the stems.
void GuidedColumn::FindHolders(const Slice& internal_key,
                               std::vector<uint32_t>* holders) const {
  const Slice key = order_.Bare(internal_key);
  const auto first = static_cast<ptrdiff_t>(holders->size());
  policy_->filtered_searches.Add(policy_->use_filters ? 1 : 0);
  ProbeFilters(key_filters_, FilterKey(FilterKey::Hash(key)),
               policy_->use_vectors, holders);
  // A hot key is in every cell, and only the newest will be read.
  auto holder = holders->begin() + first;
  while (holder != holders->end() && !cells_[*holder]->MayHold(key)) {
    ++holder;
  }
  holders->erase(holders->begin() + first, holder);
}

void GuidedColumn::FindPrefix(const Slice& prefix,
                              std::vector<uint32_t>* holders) const {
  ProbeFilters(prefix_filters_, FilterKey(FilterKey::Hash(prefix)),
               policy_->use_vectors, holders);
}

}  // namespace ROCKSDB_NAMESPACE::shale
