#include "shale/table/cell_properties.h"

#include <algorithm>

#include "rocksdb/merge_operator.h"
#include "table/format.h"
#include "table/meta_blocks.h"
#include "util/compression.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

Collectors UsersCollectors(const TableBuilderOptions& options) {
  Collectors collectors;
  for (const auto& factory : *options.internal_tbl_prop_coll_factories) {
    if (auto* collector = factory->CreateInternalTblPropColl(
            options.column_family_id, options.level_at_creation,
            options.ioptions.num_levels,
            options.last_level_inclusive_max_seqno_threshold)) {
      collectors.emplace_back(collector);
    }
  }
  return collectors;
}

bool AnyMarks(const Collectors& collectors) {
  return std::any_of(collectors.begin(), collectors.end(),
                     [](const auto& c) { return c->NeedCompact(); });
}

}  // namespace

RowCollectors::RowCollectors(const TableBuilderOptions& options)
    : logger_(options.ioptions.logger), collectors_(UsersCollectors(options)) {}

void RowCollectors::AddEntry(const Slice& key, const Slice& value,
                             uint64_t cell_size) {
  NotifyCollectTableCollectorsOnAdd(key, value, earlier_bytes_ + cell_size,
                                    collectors_, logger_);
}

void RowCollectors::AddDataBlock(uint64_t size) {
  NotifyCollectTableCollectorsOnBlockAdd(collectors_, size, 0, 0);
}

bool RowCollectors::Finish() {
  for (const auto& collector : collectors_) {
    UserCollectedProperties unused;
    collector->Finish(&unused).PermitUncheckedError();
  }
  return AnyMarks(collectors_);
}

CellProperties::CellProperties(const TableBuilderOptions& options,
                               uint32_t format_version, RowCollectors* row)
    : logger_(options.ioptions.logger),
      row_(row),
      collectors_(UsersCollectors(options)) {
  const ImmutableOptions& db = options.ioptions;
  const Comparator* comparator = options.internal_comparator.user_comparator();
  const auto& extractor = options.moptions.prefix_extractor;
  TableProperties& t = table_;
  t.format_version = format_version;
  t.orig_file_number = options.cur_file_num;
  t.db_id = options.db_id;
  t.db_session_id = options.db_session_id;
  t.db_host_id = db.db_host_id;
  ReifyDbHostIdProperty(db.env, &t.db_host_id).PermitUncheckedError();
  t.column_family_id = options.column_family_id;
  t.column_family_name = options.column_family_name;
  t.file_creation_time = options.file_creation_time;
  t.oldest_key_time = options.oldest_key_time;
  t.newest_key_time = options.newest_key_time;
  t.key_largest_seqno = 0;
  t.comparator_name = comparator->Name();
  t.merge_operator_name =
      db.merge_operator ? db.merge_operator->Name() : "nullptr";
  t.prefix_extractor_name = extractor ? extractor->AsString() : "nullptr";
  t.compression_name = CompressionTypeToString(kNoCompression);
  CompressionOptions compression = options.compression_opts;
  t.compression_options = CompressionOptionsToString(compression);
  t.user_defined_timestamps_persisted = db.persist_user_defined_timestamps;

  std::string names;
  for (const auto& factory : db.table_properties_collector_factories) {
    names.append(names.empty() ? "" : ",").append(factory->Name());
  }
  t.property_collectors_names = "[" + names + "]";

  if (comparator->timestamp_size() > 0) {
    collectors_.push_back(
        std::make_unique<TimestampTablePropertiesCollector>(comparator));
  }
}

void CellProperties::AddEntry(const Slice& key, const Slice& value,
                              uint64_t file_size) {
  ++table_.num_entries;
  table_.raw_key_size += key.size();
  table_.raw_value_size += value.size();
  table_.key_largest_seqno =
      std::max(table_.key_largest_seqno, GetInternalKeySeqno(key));
  switch (ExtractValueType(key)) {
    case kTypeRangeDeletion:
      ++table_.num_range_deletions;
      [[fallthrough]];
    case kTypeDeletion:
    case kTypeSingleDeletion:
    case kTypeDeletionWithTimestamp:
      ++table_.num_deletions;
      break;
    case kTypeMerge:
      ++table_.num_merge_operands;
      break;
    default:
      break;
  }
  if (!collectors_.empty()) {
    NotifyCollectTableCollectorsOnAdd(key, value, file_size, collectors_,
                                      logger_);
  }
  if (row_ != nullptr) {
    row_->AddEntry(key, value, file_size);
  }
}

void CellProperties::AddDataBlock(uint64_t size) {
  ++table_.num_data_blocks;
  NotifyCollectTableCollectorsOnBlockAdd(collectors_, size, 0, 0);
  if (row_ != nullptr) {
    row_->AddDataBlock(size);
  }
}

std::string CellProperties::Finish(UserCollectedProperties ours) {
  using Names = BlockBasedTablePropertyNames;
  PutFixed32(&ours[Names::kIndexType], BlockBasedTableOptions::kBinarySearch);
  ours[Names::kWholeKeyFiltering] = "1";
  ours[Names::kPrefixFiltering] = "0";
  // The collectors' results are added to these, and all go into the block.
  table_.user_collected_properties = std::move(ours);
  PropertyBlockBuilder block;
  block.AddTableProperty(table_);
  NotifyCollectTableCollectorsOnFinish(collectors_, logger_, &block,
                                       table_.user_collected_properties,
                                       table_.readable_properties);
  return block.Finish().ToString();
}

bool CellProperties::NeedCompact() const { return AnyMarks(collectors_); }

}  // namespace ROCKSDB_NAMESPACE::shale
