#include <algorithm>

#include "db/range_del_aggregator.h"
#include "shale/db/flush/run_recipe.h"
#include "shale/db/instance.h"
#include "shale/db/read/layer_iterator.h"
#include "shale/env/requests.h"
#include "shale/hooks/reads.h"
#include "table/block_based/block_based_table_builder.h"
#include "table/merging_iterator.h"
#include "util/random.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Has no entries. It books what each seek costs in the runs that stock reads.
class RunToll : public InternalIterator {
 public:
  RunToll(const L0Index& index, size_t runs) : index_(index), runs_(runs) {}

  void Seek(const Slice& target) override {
    Pay(index_.FindSegment(index_.order().Bare(target)));
  }
  void SeekForPrev(const Slice& target) override { Seek(target); }
  void SeekToFirst() override { Pay(0); }
  void SeekToLast() override { Pay(index_.num_segments() - 1); }

  bool Valid() const override { return false; }
  void Next() override {}
  void Prev() override {}
  Slice key() const override { return {}; }
  Slice value() const override { return {}; }
  Status status() const override { return Status::OK(); }

 private:
  void Pay(size_t segment) const {
    index_.PayRent(segment, runs_ * kTableNanos, kFreeSeekNanos);
  }

  const L0Index& index_;
  const size_t runs_;
};

void AddCellLayer(const CellLayer& layer, const ReadOptions& options,
                  bool allow_unprepared_value, MergeIteratorBuilder* builder) {
  InternalIterator* points = NewLayerIterator(
      layer, options, allow_unprepared_value, builder->GetArena());
  if (options.ignore_range_deletions) {
    builder->AddIterator(points);
    return;
  }
  std::unique_ptr<TruncatedRangeDelIterator> tombstones;
  if (layer.tombstones() != nullptr) {
    const InternalKeyComparator& icmp = layer.index().order().icmp();
    tombstones = std::make_unique<TruncatedRangeDelIterator>(
        std::make_unique<FragmentedRangeTombstoneIterator>(
            layer.tombstones(), icmp,
            options.snapshot != nullptr ? options.snapshot->GetSequenceNumber()
                                        : kMaxSequenceNumber,
            options.timestamp),
        &icmp, nullptr, nullptr);
  }
  builder->AddPointAndTombstoneIterator(points, std::move(tombstones));
}

// Stock's tree has a level or two to pass as well.
void PayForRuns(const L0Index& index, const Slice& internal_key) {
  if (const StackCensus* stacks = index.census().stacks.get();
      stacks != nullptr && stacks->upper_levels > 1) {
    index.run_rent().Pay((stacks->upper_levels - 1) * kRunProbeNanos,
                         index.order().Bare(internal_key));
  }
}

// False where a file system in between, such as encryption, changes the bytes.
bool IsPlainTable(const Slice& mapped, uint64_t table_size) {
  return mapped.size() == table_size && mapped.size() >= sizeof(uint64_t) &&
         DecodeFixed64(mapped.data() + mapped.size() - sizeof(uint64_t)) ==
             kBlockBasedTableMagicNumber;
}

}  // namespace

autovector<LevelFilesBrief>* NarrowedLevels::Narrow(const Slice& internal_key) {
  PayForRuns(*index_, internal_key);
  if (index_->num_files() == 0) {
    return all_;
  }
  std::vector<uint32_t> positions;
  segment_ = index_->FindFiles(internal_key, &positions);
  keys_ = 1;
  return Keep(positions);
}

autovector<LevelFilesBrief>* NarrowedLevels::Narrow(
    const MultiGetContext::Range& keys) {
  for (auto key = keys.begin(); key != keys.end(); ++key) {
    PayForRuns(*index_, key->ikey);
  }
  if (index_->num_files() == 0) {
    return all_;
  }
  std::vector<uint32_t> positions;
  for (auto key = keys.begin(); key != keys.end(); ++key, ++keys_) {
    const size_t before = positions.size();
    const size_t segment = index_->FindFiles(key->ikey, &positions);
    segment_ = positions.size() > before + 1 || keys_ == 0 ? segment : segment_;
  }
  std::sort(positions.begin(), positions.end());
  positions.erase(std::unique(positions.begin(), positions.end()),
                  positions.end());
  return Keep(positions);
}

autovector<LevelFilesBrief>* NarrowedLevels::Keep(
    const std::vector<uint32_t>& positions) {
  files_.reserve(positions.size());
  for (const uint32_t position : positions) {
    files_.push_back(index_->file(position));
  }
  narrowed_.emplace(*all_);
  narrowed_->front().files = files_.data();
  narrowed_->front().num_files = files_.size();
  operands_before_ = Cell::OperandsRead();
  return &*narrowed_;
}

void NarrowedLevels::PayForOperands() const {
  index_->PayRent(segment_,
                  (Cell::OperandsRead() - operands_before_) * kOperandNanos,
                  keys_ * kFreeGetNanos);
}

void AddL0Iterators(
    const L0Index& index, const ReadOptions& options,
    bool allow_unprepared_value, MergeIteratorBuilder* builder,
    const std::function<void(const LevelFilesBrief*)>& add_run) {
  size_t runs = 0;
  // A table filter must be asked about each file.
  for (const auto& layer :
       index.scan_plan(options.table_filter != nullptr).layers) {
    if (const auto* run = std::get_if<SortedRun>(&layer)) {
      add_run(&run->brief);
      ++runs;
    } else {
      AddCellLayer(std::get<CellLayer>(layer), options, allow_unprepared_value,
                   builder);
    }
  }
  if (runs * kTableNanos > kFreeSeekNanos) {
    builder->AddPointAndTombstoneIterator(
        new (builder->GetArena()->AllocateAligned(sizeof(RunToll)))
            RunToll(index, runs),
        nullptr);
  }
}

// What stock's iterator goes on to pass is not seen here. A queue's passes the
// tombstones of its segment.
void OnTailingSeek(const L0Index* index) {
  if (index == nullptr) {
    return;
  }
  const size_t segment =
      Random::GetTLSInstance()->Next() % index->num_segments();
  const uint64_t mapped = index->census().mapped_cells;
  uint64_t nanos =
      mapped * kCellNanos + (index->num_files() - mapped) * kBlockNanos;
  for (const uint32_t position : index->positions(segment)) {
    if (const TableReader* table = index->file(position).fd.table_reader) {
      nanos += table->GetTableProperties()->num_deletions * kDeadEntryNanos;
    }
  }
  index->PayRent(segment, nanos, mapped > 0 ? kFreeSeekNanos : 2 * kBlockNanos);
}

CellOpener::CellOpener(const ImmutableOptions& ioptions, int level)
    : ioptions_(ioptions) {
  if (level == 0 && ioptions.shale_matrix != nullptr) {
    const Instance& db = *ioptions.shale_db;
    request_ = std::make_unique<MappingRequest>(db.medium == Medium::kMemory,
                                                db.descriptors);
  }
}

CellOpener::~CellOpener() = default;

std::shared_ptr<TableFactory> CellOpener::Factory(
    const MutableCFOptions& options) const {
  auto filtered = request_ == nullptr && ioptions_.shale_matrix != nullptr
                      ? RunRecipe::Filtered(ioptions_, options)
                      : nullptr;
  return filtered != nullptr ? filtered : options.table_factory;
}

Status CellOpener::Upgrade(const FileMetaData& file,
                           std::unique_ptr<TableReader>* reader) const {
  if (request_ == nullptr && ioptions_.shale_matrix != nullptr) {
    if (Status s = Sketch().Read(*(*reader)->GetTableProperties());
        s.IsNotSupported()) {
      reader->reset();
      return s;
    }
  }
  if (request_ == nullptr || (ioptions_.user_comparator->timestamp_size() > 0 &&
                              !file.user_defined_timestamps_persisted)) {
    return Status::OK();
  }
  Instance& db = *ioptions_.shale_db;
  const Mapping& mapping = request_->mapping;
  const auto& properties =
      (*reader)->GetTableProperties()->user_collected_properties;
  const bool row_table = properties.count(kRowIndexProperty) > 0;
  // Under a fixed budget they may stay for long, and unmapped they are slow.
  if (row_table && db.medium == Medium::kDisk) {
    request_->MapNow();
  }
  Status s;
  if (!row_table) {
    // Off POSIX it would hold a handle that nothing counts.
    s = db.db_dir ? GuidedCell::Wrap(reader) : s;
  } else if (IsPlainTable(mapping.bytes, file.fd.GetFileSize())) {
    s = CellReader::Wrap(mapping.bytes, mapping.owner, file.fd.GetNumber(),
                         db.search_policy, reader);
  } else if (request_->answered) {
    db.opens_cells = false;
  }
  if (!s.ok()) {
    reader->reset();
  }
  return s;
}

bool IsOpenCell(const FileMetaData& file) {
  return Cell::From(file.fd.table_reader) != nullptr;
}

size_t OpenFileCharge(const TableReader& reader) {
  return Cell::From(&reader) == nullptr ? 1 : 0;
}

}  // namespace ROCKSDB_NAMESPACE::shale
