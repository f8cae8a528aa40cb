#include "shale/table/cell_builder.h"

#include "db/seqno_to_time_mapping.h"
#include "file/writable_file_writer.h"
#include "shale/table/cell_notes.h"
#include "shale/table/overwrite_sampler.h"
#include "shale/table/packing_trial.h"
#include "shale/table/row_index_builder.h"
#include "table/block_based/block_based_table_builder.h"
#include "table/block_based/block_based_table_reader.h"
#include "table/block_based/block_builder.h"
#include "table/format.h"
#include "table/meta_blocks.h"
#include "util/crc32c.h"
#include "util/random.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Only stock readers go by blocks. Large ones keep their index small.
constexpr size_t kBlockSize = 16 << 10;
constexpr uint32_t kRestartInterval = 16;

// Small enough to stay in the CPU's cache until it is written out.
constexpr size_t kBufferSize = 128 << 10;

// Padding adds at most this fraction to a cell.
constexpr uint64_t kMaxPaddingShare = 8;

class CellBuilder : public TableBuilder {
 public:
  CellBuilder(const TableBuilderOptions& table, const CellOptions& cell,
              WritableFileWriter* file)
      : file_(file),
        order_(table.internal_comparator.user_comparator()),
        // Version 0 has another footer, and nothing here needs it.
        format_version_(std::max<uint32_t>(cell.format_version, 1)),
        cell_(cell),
        extractor_(cell.filter_prefixes ? table.moptions.prefix_extractor
                                        : nullptr),
        properties_(table, format_version_, cell.row_collectors) {
    if (cell.row_index) {
      row_index_.emplace(order_, cell.predecessor, cell.expected_entries,
                         order_.hashable() || cell.filter_keys,
                         extractor_.get());
    }
    while (context_ == 0 && FormatVersionUsesContextChecksum(format_version_)) {
      context_ = Random::GetTLSInstance()->Next();
    }
    status_ = WritableFileWriter::PrepareIOOptions(table.write_options, io_);
    buffer_.reserve(kBufferSize + 2 * kBlockSize);
  }

  void Add(const Slice& key, const Slice& value) override {
    properties_.AddEntry(key, value, FileSize());
    if (ExtractValueType(key) == kTypeRangeDeletion) {
      range_deletions_.Add(key, value);
      return;
    }
    packing_.Add(key, value);
    overwrites_.Add(key);
    const uint64_t offset = FileSize();
    if (block_entries_++ % kRestartInterval == 0) {
      PutFixed32(&restarts_, static_cast<uint32_t>(offset - block_offset_));
    }
    char lengths[11] = {0};
    char* end = EncodeVarint32(lengths + 1, static_cast<uint32_t>(key.size()));
    end = EncodeVarint32(end, static_cast<uint32_t>(value.size()));
    const size_t start = buffer_.size();
    buffer_.append(lengths, end - lengths);
    last_key_ = {buffer_.size(), key.size()};
    buffer_.append(key.data(), key.size());
    const size_t value_start = buffer_.size();
    buffer_.append(value.data(), value.size());

    if (offset >= kFirstInBlock) {
      row_index_.reset();  // Too large for 31-bit offsets; it reads as stock.
    }
    if (row_index_) {
      const uint32_t key_crc =
          crc32c::Extend(crc_, buffer_.data() + start, value_start - start);
      crc_ = crc32c::Extend(key_crc, value.data(), value.size());
      summed_ = buffer_.size();
      const uint32_t mark = offset == block_offset_ ? kFirstInBlock : 0;
      row_index_->Add(key, static_cast<uint32_t>(offset) | mark, key_crc, crc_);
    }
    if (FileSize() - block_offset_ >= kBlockSize) {
      EndDataBlock();
    }
  }

  Status Finish() override {
    EndDataBlock();
    TableProperties& table = properties_.table();
    table.data_size = FileSize();

    MetaIndexBuilder meta_index;
    UserCollectedProperties ours;
    if (row_index_) {
      buffer_.append(-FileSize() % kRowIndexAlignment, '\0');
      StartBlock();
      row_index_->Finish(&buffer_);
      const BlockHandle handle = EndBlock();
      meta_index.Add(kRowIndexBlockName, handle);
      table.filter_size = handle.size();
      for (const uint64_t word :
           {uint64_t{kRowIndexVersion}, handle.offset(), handle.size()}) {
        PutFixed64(&ours[kRowIndexProperty], word);
      }
      CellNotes notes{cell_.filter_keys, extractor_ != nullptr};
      overwrites_.Finish(&notes);
      notes.packed = packing_.Finish(cell_.packing, cell_.packing_options);
      ours[kCellNotesProperty] = notes.Encode();
    }

    table.tail_start_offset = FileSize();
    const BlockHandle index = WriteBlock(index_.Finish());
    table.index_size = FileSize() - index.offset();
    if (!FormatVersionUsesIndexHandleInFooter(format_version_)) {
      meta_index.Add(kIndexBlockName, index);
    }
    if (!range_deletions_.empty()) {
      meta_index.Add(kRangeDelBlockName, WriteBlock(range_deletions_.Finish()));
    }
    meta_index.Add(kPropertiesBlockName,
                   WriteBlock(properties_.Finish(std::move(ours))));
    const Slice meta_block = meta_index.Finish();
    Pad(meta_block.size() + BlockBasedTable::kBlockTrailerSize +
        Footer::kNewVersionsEncodedLength);
    const BlockHandle meta = WriteBlock(meta_block);

    FooterBuilder footer;
    Status s = footer.Build(kBlockBasedTableMagicNumber, format_version_,
                            FileSize(), kCRC32c, meta, index, context_);
    if (!s.ok()) {
      return s;
    }
    buffer_.append(footer.GetSlice().data(), footer.GetSlice().size());
    WriteOut();
    return status_;
  }

  void Abandon() override {}
  Status status() const override { return status_; }
  IOStatus io_status() const override { return status_; }
  uint64_t FileSize() const final { return written_ + buffer_.size(); }
  bool NeedCompact() const override {
    return cell_.marked || properties_.NeedCompact();
  }
  bool IsEmpty() const override { return NumEntries() == 0; }
  uint64_t NumEntries() const override {
    return properties_.table().num_entries;
  }
  uint64_t GetTailSize() const override {
    return FileSize() - properties_.table().tail_start_offset;
  }
  TableProperties GetTableProperties() const override {
    return properties_.table();
  }
  std::string GetFileChecksum() const override {
    return file_->GetFileChecksum();
  }
  const char* GetFileChecksumFuncName() const override {
    return file_->GetFileChecksumFuncName();
  }
  void SetSeqnoTimeTableProperties(const SeqnoToTimeMapping& mapping,
                                   uint64_t oldest_ancestor_time) override {
    mapping.EncodeTo(properties_.table().seqno_to_time_mapping);
    properties_.table().creation_time = oldest_ancestor_time;
  }

 private:
  void StartBlock() {
    block_offset_ = FileSize();
    summed_ = buffer_.size();
    crc_ = 0;
  }

  // Between blocks, with `to_come` bytes still to be added.
  void Pad(uint64_t to_come) {
    const uint64_t size = FileSize() + to_come;
    const uint64_t wanted =
        cell_.length_to_fill == nullptr ? 0 : *cell_.length_to_fill;
    if (wanted > size && wanted - size <= size / kMaxPaddingShare) {
      buffer_.append(wanted - size, '\0');
      StartBlock();
    }
  }

  // Appends the trailer: the compression type and the checksum.
  BlockHandle EndBlock() {
    const BlockHandle handle(block_offset_, FileSize() - block_offset_);
    buffer_.push_back(kNoCompression);
    const uint32_t crc = crc32c::Extend(crc_, buffer_.data() + summed_,
                                        buffer_.size() - summed_);
    PutFixed32(&buffer_, crc32c::Mask(crc) + ChecksumModifierForContext(
                                                 context_, block_offset_));
    StartBlock();
    return handle;
  }

  BlockHandle WriteBlock(const Slice& contents) {
    buffer_.append(contents.data(), contents.size());
    return EndBlock();
  }

  void EndDataBlock() {
    if (block_entries_ == 0) {
      return;
    }
    buffer_.append(restarts_);
    PutFixed32(&buffer_, static_cast<uint32_t>(restarts_.size() / 4));
    restarts_.clear();
    block_entries_ = 0;
    const BlockHandle handle = EndBlock();
    properties_.AddDataBlock(handle.size());
    std::string encoded;
    handle.EncodeTo(&encoded);
    index_.Add(Slice(buffer_.data() + last_key_.first, last_key_.second),
               encoded);
    if (buffer_.size() >= kBufferSize) {
      WriteOut();
    }
  }

  // Only between blocks.
  void WriteOut() {
    if (status_.ok()) {
      status_ = file_->Append(io_, buffer_);
    }
    written_ += buffer_.size();
    buffer_.clear();
    summed_ = 0;
  }

  WritableFileWriter* const file_;
  const KeyOrder order_;
  const uint32_t format_version_;
  const CellOptions cell_;
  const std::shared_ptr<const SliceTransform> extractor_;  // Or null.
  uint32_t context_ = 0;  // Ties each checksum to this file and its offset.
  IOOptions io_;
  IOStatus status_;

  std::string buffer_;
  uint64_t written_ = 0;

  // The open block. `crc_` covers it up to `summed_` in the buffer.
  uint64_t block_offset_ = 0;
  size_t summed_ = 0;
  uint32_t crc_ = 0;
  uint32_t block_entries_ = 0;
  std::string restarts_;
  std::pair<size_t, size_t> last_key_;  // Its place in the buffer, and size.

  BlockBuilder index_{1};
  BlockBuilder range_deletions_{1};
  std::optional<RowIndexBuilder> row_index_;
  PackingTrial packing_;
  OverwriteSampler overwrites_{order_, cell_};
  CellProperties properties_;
};

}  // namespace

TableBuilder* NewCellBuilder(const TableBuilderOptions& table,
                             const CellOptions& cell,
                             WritableFileWriter* file) {
  return new CellBuilder(table, cell, file);
}

}  // namespace ROCKSDB_NAMESPACE::shale
