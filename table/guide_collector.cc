#include "shale/table/guide_collector.h"

#include "shale/table/guide.h"
#include "shale/table/guide_builder.h"
#include "shale/table/overwrite_sampler.h"
#include "shale/table/packing_trial.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

struct GuideTerms {
  KeyOrder order;
  CellOptions cell;
  std::shared_ptr<const SliceTransform> extractor;  // Or null.
  CompressionType compression;
  CompressionOptions compression_options;
};

class GuideCollector : public InternalTblPropColl {
 public:
  explicit GuideCollector(GuideTerms terms)
      : terms_(std::move(terms)),
        cell_(terms_.cell),
        guide_(terms_.order, terms_.order.hashable() || cell_.filter_keys,
               terms_.extractor.get()),
        overwrites_(terms_.order, cell_) {}

  const char* Name() const override { return kGuideProperty; }

  Status InternalAdd(const Slice& key, const Slice& value,
                     uint64_t file_size) override {
    if (cell_.row_collectors != nullptr) {
      cell_.row_collectors->AddEntry(key, value, file_size);
    }
    if (ExtractValueType(key) != kTypeRangeDeletion) {
      guide_.Add(terms_.order.Bare(key));
      overwrites_.Add(key);
      packing_.Add(key, value);
    }
    return Status::OK();
  }

  void BlockAdd(uint64_t size, uint64_t, uint64_t) override {
    if (cell_.row_collectors != nullptr) {
      cell_.row_collectors->AddDataBlock(size);
    }
  }

  Status Finish(UserCollectedProperties* properties) override {
    CellNotes notes{cell_.filter_keys, terms_.extractor != nullptr};
    overwrites_.Finish(&notes);
    notes.packed = 1;
    if (cell_.packing != terms_.compression) {
      const auto own =
          packing_.Finish(terms_.compression, terms_.compression_options);
      const auto deeper = packing_.Finish(cell_.packing, cell_.packing_options);
      notes.packed = own && deeper ? *deeper / *own : 1;
    }
    (*properties)[kCellNotesProperty] = notes.Encode();
    (*properties)[kGuideProperty] = guide_.Finish();
    return Status::OK();
  }

  bool NeedCompact() const override { return cell_.marked; }
  UserCollectedProperties GetReadableProperties() const override { return {}; }

 private:
  const GuideTerms terms_;
  const CellOptions& cell_;
  GuideBuilder guide_;
  OverwriteSampler overwrites_;
  PackingTrial packing_;
};

class GuideCollectors : public InternalTblPropCollFactory {
 public:
  explicit GuideCollectors(GuideTerms terms) : terms_(std::move(terms)) {}

  const char* Name() const override { return kGuideProperty; }
  InternalTblPropColl* CreateInternalTblPropColl(uint32_t, int, int,
                                                 SequenceNumber) override {
    return new GuideCollector(terms_);
  }

 private:
  const GuideTerms terms_;
};

}  // namespace

std::unique_ptr<InternalTblPropCollFactory> NewGuideCollectors(
    const TableBuilderOptions& table, const CellOptions& cell) {
  return std::make_unique<GuideCollectors>(GuideTerms{
      KeyOrder(table.internal_comparator.user_comparator()), cell,
      cell.filter_prefixes ? table.moptions.prefix_extractor : nullptr,
      table.compression_type, table.compression_opts});
}

}  // namespace ROCKSDB_NAMESPACE::shale
