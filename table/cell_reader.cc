#include "shale/table/cell_reader.h"

#include <atomic>
#include <typeinfo>

#include "memory/arena.h"
#include "shale/table/column_iterator.h"
#include "shale/table/newer_format.h"
#include "table/block_based/block_based_table_reader.h"
#include "table/block_based/reader_common.h"
#include "table/get_context.h"

namespace ROCKSDB_NAMESPACE::shale {

// Keeps the mapping for the reader, and for each value that is pinned in it.
// SharedCleanablePtr would not order one thread's reads before another's reuse
// of the pages, and a shared_ptr would take an allocation for each value.
struct CellReader::Pin {
  static void Release(void* self, void* /*unused*/) {
    auto* const pin = static_cast<Pin*>(self);
    if (pin->holders.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete pin;
    }
  }

  const std::shared_ptr<const void> mapping;
  std::atomic<size_t> holders{1};
};

Status CellReader::Wrap(const Slice& file, std::shared_ptr<const void> owner,
                        uint64_t file_number,
                        std::shared_ptr<SearchPolicy> policy,
                        std::unique_ptr<TableReader>* reader) {
  const auto* stock = dynamic_cast<const BlockBasedTable*>(reader->get());
  if (stock == nullptr) {
    return Status::OK();
  }
  const BlockBasedTable::Rep& rep = *stock->get_rep();
  const auto& properties = rep.table_properties->user_collected_properties;
  const auto property = properties.find(kRowIndexProperty);
  if (property == properties.end() ||
      rep.global_seqno != kDisableGlobalSequenceNumber) {
    return Status::OK();
  }
  const std::string& name = rep.file->file_name();
  Slice words = property->second;
  uint64_t version = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  if (GetFixed64(&words, &version) && version > kRowIndexVersion) {
    return NewerFormat(name + " has row index", version, kRowIndexVersion);
  }
  const uint64_t room = file.size() - BlockBasedTable::kBlockTrailerSize;
  if (!GetFixed64(&words, &offset) || !GetFixed64(&words, &size) ||
      offset > room || size > room - offset) {
    return Status::Corruption("bad place for the row index", name);
  }
  CellNotes notes;
  if (Status s = notes.Read(*rep.table_properties, name); !s.ok()) {
    return s;
  }
  const KeyOrder order(rep.internal_comparator.user_comparator());
  const SeqnoToTimeMapping& times = stock->GetSeqnoToTimeMapping();
  RowTable::Source source{Slice(file.data(), offset),
                          Slice(file.data() + offset, size), file_number, name,
                          times.Empty() ? nullptr : &times};
  source.filters_keys = notes.filters_keys;
  if (notes.filters_prefixes) {
    source.prefix_extractor = rep.table_properties->prefix_extractor_name;
  }
  const FilterTickers tickers(rep.ioptions.stats, rep.table_options);
  reader->reset(new CellReader(std::move(*reader), order, std::move(source),
                               notes, tickers, std::move(owner),
                               std::move(policy)));
  return Status::OK();
}

const CellReader* CellReader::From(const TableReader* reader) {
  return reader != nullptr && typeid(*reader) == typeid(CellReader)
             ? static_cast<const CellReader*>(reader)
             : nullptr;
}

CellReader::CellReader(std::unique_ptr<TableReader> stock,
                       const KeyOrder& order, RowTable::Source source,
                       const CellNotes& notes, const FilterTickers& tickers,
                       std::shared_ptr<const void> owner,
                       std::shared_ptr<SearchPolicy> policy)
    : Cell(std::move(stock), notes),
      policy_(std::move(policy)),
      tickers_(tickers),
      table_(order, std::move(source)),
      pin_(new Pin{std::move(owner)}) {}

CellReader::~CellReader() { Pin::Release(pin_, nullptr); }

const Status& CellReader::Load() const {
  std::call_once(load_once_, [this] {
    const RowTable::Source& source = table_.source();
    load_status_ = VerifyBlockChecksum(
        static_cast<const BlockBasedTable&>(stock()).get_rep()->footer,
        source.index.data(), source.index.size(), source.file_name,
        source.data.size());
    if (load_status_.ok()) {
      load_status_ = table_.Parse();
    }
    if (load_status_.ok()) {
      column_.emplace(std::vector<const RowTable*>{&table_}, nullptr);
    }
  });
  return load_status_;
}

bool CellReader::FilterRejects(const Slice& bare_key) const {
  if (table_.filter() == nullptr ||
      (policy_ != nullptr && !policy_->use_filters)) {
    return false;
  }
  const FilterKey bits(FilterKey::Hash(bare_key));
  return !bits.IsIn(table_.filter() +
                    bits.Offset(table_.header().filter_blocks));
}

bool CellReader::Holds(const Slice& internal_key) const {
  return Load().ok() && !FilterRejects(table_.order().Bare(internal_key)) &&
         column_->Holds(0, internal_key);
}

InternalIterator* CellReader::NewIterator(const ReadOptions& options,
                                          const SliceTransform*, Arena* arena,
                                          bool, TableReaderCaller, size_t,
                                          bool allow_unprepared_value) {
  if (!Load().ok()) {
    return NewErrorInternalIterator<Slice>(Load(), arena);
  }
  const bool verify = options.verify_checksums;
  return arena == nullptr
             ? new ColumnIterator(&*column_, verify, allow_unprepared_value)
             : new (arena->AllocateAligned(sizeof(ColumnIterator)))
                   ColumnIterator(&*column_, verify, allow_unprepared_value);
}

Status CellReader::Get(const ReadOptions& options, const Slice& key,
                       GetContext* context, const SliceTransform*, bool) {
  if (!Load().ok()) {
    return Load();
  }
  const KeyOrder& order = table_.order();
  const Slice bare = order.Bare(key);
  // MultiGet brings every key in this cell's range, whichever one it is for.
  if (FilterRejects(bare)) {
    return Status::OK();
  }
  const bool verify = options.verify_checksums;
  Probe probe = column_->MakeProbe(key, /*past_equal=*/false, verify);
  uint32_t i = column_->Search(0, &probe);
  if (probe.damaged != nullptr) {
    return table_.Damaged();
  }
  Status s;
  bool matched = false;
  for (; probe.side == 0 && i < table_.size() &&
         column_->lane(0).Prefix(i) == probe.prefix;
       ++i) {
    RowItem item;
    if (!table_.ReadKey(i, verify, &item)) {
      return table_.Damaged();
    }
    if (order.CompareBare(order.Bare(item.key), bare) != 0) {
      break;
    }
    if (verify && !RowTable::VerifyValue(item)) {
      return table_.Damaged();
    }
    ParsedInternalKey parsed;
    s = ParseInternalKey(item.key, &parsed, /*log_err_key=*/false);
    if (parsed.type == kTypeMerge) {
      CountOperands(1);
    }
    Cleanable pinner;
    pin_->holders.fetch_add(1, std::memory_order_relaxed);
    pinner.RegisterCleanup(Pin::Release, pin_, nullptr);
    if (!s.ok() ||
        !context->SaveValue(parsed, item.value, &matched, &s, &pinner) ||
        !s.ok()) {
      break;
    }
  }
  tickers_.Searched(matched);
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
