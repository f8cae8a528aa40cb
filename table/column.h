// The cells of one column, newest first, searched together.
//
// Each cell took its prefixes after its own common bytes. A column restates
// them after the bytes common to all, so that they compare across cells and a
// search or a merge reads a key only when two prefixes tie. Immutable once
// made.

#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "rocksdb/slice_transform.h"
#include "shale/table/filter_probe.h"
#include "shale/table/row_table.h"
#include "util/core_local.h"

namespace ROCKSDB_NAMESPACE::shale {

// A count that readers on different cores raise without sharing a cache line.
class StripedCounter {
 public:
  void Add(uint64_t n) {
    stripes_.Access()->value.fetch_add(n, std::memory_order_relaxed);
  }
  uint64_t Sum() const;

 private:
  struct alignas(64) Stripe {
    std::atomic<uint64_t> value{0};
  };
  CoreLocalArray<Stripe> stripes_;
};

// How a DB searches its cells. Only benchmarks and tests turn anything off.
struct SearchPolicy {
  bool use_hints = true;
  bool use_filters = true;
  bool use_vectors = true;
  StripedCounter hinted_searches;
  StripedCounter filtered_searches;
  StripedCounter prefix_filtered_seeks;
};

// The prefixes that reads may filter by.
struct Prefixes {
  explicit Prefixes(std::shared_ptr<const SliceTransform> transform)
      : extractor(std::move(transform)), name(extractor->AsString()) {}

  bool Has(const Slice& key, const Slice& prefix) const {
    return extractor->InDomain(key) && extractor->Transform(key) == prefix;
  }

  const std::shared_ptr<const SliceTransform> extractor;
  const std::string name;
};

// One search for the first entry that is not less than `key`, or with
// `past_equal` the first that is greater.
struct Probe {
  Slice key;
  uint64_t prefix = 0;
  int side = 0;  // Negative or positive: before or after every entry.
  bool past_equal = false;
  bool verify = true;
  const RowTable* damaged = nullptr;  // If set, the result means nothing.
};

class Column {
 public:
  struct Lane {
    uint64_t Prefix(uint32_t i) const {
      return rebase(entries[i].prefix) ^ flip;
    }

    const RowEntry* entries;
    Rebase rebase;
    uint64_t flip;
    const RowTable* table;
    uint32_t size;
    uint8_t hint_shift;
    bool hints_next;  // Whether its hints point into the next lane.
  };

  // The tables are parsed, and there is at least one. `policy` and `prefixes`
  // may be null, and outlive the column.
  Column(const std::vector<const RowTable*>& tables, SearchPolicy* policy,
         const Prefixes* prefixes = nullptr);

  size_t size() const { return lanes_.size(); }
  const Lane& lane(size_t i) const { return lanes_[i]; }
  const KeyOrder& order() const { return order_; }

  Probe MakeProbe(const Slice& internal_key, bool past_equal,
                  bool verify) const;

  // Where `probe` lands in one lane: by halving, or outward from a guess.
  uint32_t Search(size_t lane, Probe* probe) const;
  uint32_t SearchNear(size_t lane, uint32_t guess, Probe* probe) const;

  // Where it lands in every lane, each found from the hints of the one before.
  void Cascade(Probe* probe, uint32_t* positions) const;

  // Appends the lanes that may have an entry for the user key of
  // `internal_key`, in order. Returns whether filters told, and not a cascade.
  bool FindHolders(const Slice& internal_key,
                   std::vector<uint32_t>* holders) const;

  // Whether one lane has such an entry. A damaged one may.
  bool Holds(size_t lane, const Slice& internal_key) const;

  // Whether any lane has a key with `prefix`, which is that of `internal_key`.
  // REQUIRES: the column was made with prefixes.
  bool HoldsPrefix(const Slice& internal_key, const Slice& prefix) const;

 private:
  bool IsBefore(const Lane& lane, uint32_t i, Probe* probe) const;
  uint32_t Bisect(const Lane& lane, uint32_t begin, uint32_t end,
                  Probe* probe) const;
  bool IsAt(const Lane& lane, uint32_t i, const Probe& probe) const;
  void Sift(const std::vector<Filter>& filters, const Slice& bytes,
            std::vector<uint32_t>* lanes) const;
  void FindByHints(const Slice& key, std::vector<uint32_t>* holders) const;

  const KeyOrder& order_;
  SearchPolicy* const policy_;
  const Prefixes* const prefixes_;
  std::string common_;
  std::vector<Lane> lanes_;
  std::vector<Filter> filters_;         // One a lane, or none.
  std::vector<Filter> prefix_filters_;  // Likewise.
  bool hinted_ = false;
};

}  // namespace ROCKSDB_NAMESPACE::shale
