#include "shale/table/guided_cell.h"

#include <atomic>
#include <typeinfo>

#include "table/block_based/block_based_table_reader.h"
#include "table/get_context.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Stock's reader, its file and its other properties.
constexpr uint64_t kReaderBytes = 4 << 10;

constexpr uint64_t kMaxSparseEntriesPerBlock = 4;

// A block that is read for merge operands costs as much as so many of them.
constexpr uint64_t kOperandsPerBlock = 20;

std::atomic<uint64_t> memory_of_all{0};

}  // namespace

Status GuidedCell::Wrap(std::unique_ptr<TableReader>* reader) {
  const auto* stock = dynamic_cast<const BlockBasedTable*>(reader->get());
  if (stock == nullptr) {
    return Status::OK();
  }
  const BlockBasedTable::Rep& rep = *stock->get_rep();
  const auto& properties = rep.table_properties->user_collected_properties;
  const auto property = properties.find(kGuideProperty);
  if (property == properties.end() ||
      rep.global_seqno != kDisableGlobalSequenceNumber) {
    return Status::OK();
  }
  const KeyOrder order(rep.internal_comparator.user_comparator());
  auto guide = std::make_unique<Guide>(order);
  CellNotes notes;
  Status s = guide->Parse(property->second, rep.file->file_name());
  if (s.ok()) {
    s = notes.Read(*rep.table_properties, rep.file->file_name());
  }
  if (s.ok()) {
    // A table with a filter of the user's counts for itself.
    const FilterTickers tickers =
        rep.table_properties->filter_size > 0
            ? FilterTickers()
            : FilterTickers(rep.ioptions.stats, rep.table_options);
    reader->reset(new GuidedCell(std::move(*reader), notes, order,
                                 std::move(guide), tickers));
  }
  return s;
}

const GuidedCell* GuidedCell::From(const TableReader* reader) {
  return reader != nullptr && typeid(*reader) == typeid(GuidedCell)
             ? static_cast<const GuidedCell*>(reader)
             : nullptr;
}

GuidedCell::GuidedCell(std::unique_ptr<TableReader> stock,
                       const CellNotes& notes, const KeyOrder& order,
                       std::unique_ptr<const Guide> guide,
                       const FilterTickers& tickers)
    : Cell(std::move(stock), notes),
      order_(order),
      guide_(std::move(guide)),
      tickers_(tickers),
      memory_(kReaderBytes +
              properties().user_collected_properties.at(kGuideProperty).size()),
      sparse_(properties().num_entries <=
              kMaxSparseEntriesPerBlock * properties().num_data_blocks) {
  memory_of_all += memory_;
}

GuidedCell::~GuidedCell() { memory_of_all -= memory_; }

uint64_t GuidedCell::MemoryOfAll() { return memory_of_all; }

bool GuidedCell::direct() const {
  return static_cast<const BlockBasedTable&>(stock())
      .get_rep()
      ->file->use_direct_io();
}

const Filter* GuidedCell::key_filter() const {
  return guide_->filter().blocks > 0 &&
                 (order_.hashable() || notes().filters_keys)
             ? &guide_->filter()
             : nullptr;
}

const Filter* GuidedCell::prefix_filter(const Prefixes& prefixes) const {
  return guide_->filter().blocks > 0 && notes().filters_prefixes &&
                 properties().prefix_extractor_name == prefixes.name
             ? &guide_->filter()
             : nullptr;
}

bool GuidedCell::FilterRejects(const Slice& bare_key) const {
  const Filter* filter = key_filter();
  if (filter == nullptr) {
    return false;
  }
  const FilterKey bits(FilterKey::Hash(bare_key));
  return !bits.IsIn(filter->bits + bits.Offset(filter->blocks));
}

bool GuidedCell::MayHold(const Slice& bare_key) const {
  if (!guide_->has_stems()) {
    return true;
  }
  Guide::Cursor cursor(guide_.get());
  cursor.Seek(bare_key);
  return cursor.Valid() && guide_->Side(cursor.stem(), bare_key) == 0;
}

bool GuidedCell::Holds(const Slice& internal_key) const {
  const Slice key = order_.Bare(internal_key);
  return key_filter() != nullptr && !FilterRejects(key) && MayHold(key);
}

InternalIterator* GuidedCell::NewPlainIterator(
    const ReadOptions& options, TableReaderCaller caller,
    size_t compaction_readahead) const {
  return stock().NewIterator(options, /*prefix_extractor=*/nullptr,
                             /*arena=*/nullptr, /*skip_filters=*/true, caller,
                             compaction_readahead);
}

Status GuidedCell::Get(const ReadOptions& options, const Slice& key,
                       GetContext* context,
                       const SliceTransform* prefix_extractor,
                       bool skip_filters) {
  // MultiGet brings every key in this cell's range, whichever one it is for.
  if (FilterRejects(order_.Bare(key))) {
    return Status::OK();
  }
  Status s = stock().Get(options, key, context, prefix_extractor, skip_filters);
  tickers_.Searched(context->State() != GetContext::kNotFound);
  CountOperands(context->State() == GetContext::kMerge ? kOperandsPerBlock : 0);
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
