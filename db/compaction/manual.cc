#include "shale/db/compaction/manual.h"

#include "db/version_set.h"
#include "shale/db/compaction/slices.h"
#include "shale/db/read/l0_index.h"

namespace ROCKSDB_NAMESPACE::shale {

int ManualEndLevel(const VersionStorageInfo& version,
                   const ImmutableOptions& ioptions,
                   const MutableCFOptions& options) {
  const int last = version.num_levels() - 1;
  if (ioptions.level_compaction_dynamic_level_bytes) {
    return last;
  }
  int level = 1;
  auto target = static_cast<double>(options.max_bytes_for_level_base);
  while (!options.disable_auto_compactions && level < last &&
         version.shale_l0->census().live_bytes > target) {
    target *= options.max_bytes_for_level_multiplier *
              options.MaxBytesMultiplerAdditional(level++);
  }
  return std::max(level, version.num_non_empty_levels() - 1);
}

Compaction* CompactThroughStacks(CompactionPicker* picker,
                                 VersionStorageInfo* version,
                                 const ImmutableOptions& ioptions,
                                 const MutableCFOptions& options,
                                 const MutableDBOptions& db_options,
                                 const ManualStep& step,
                                 InternalKey** compaction_end, bool* conflict) {
  std::vector<FileMetaData*> files;
  version->GetOverlappingInputs(step.from, step.begin, step.end, &files);
  if (files.empty()) {
    return nullptr;
  }
  const int into =
      std::max(step.to, ManualEndLevel(*version, ioptions, options));
  const Slicer slicer(*picker, *version);
  // As in stock, L0 goes in one job, and beside no other job of L0.
  const bool of_l0 = step.from == 0;
  Inputs inputs = of_l0 ? slicer.Closure({0, files, {}}, into)
                        : slicer.Leading(files, step.from, into,
                                         options.max_compaction_bytes);
  if (!slicer.AreFree(inputs, into) ||
      (of_l0 && picker->IsLevel0CompactionInProgress())) {
    *conflict = true;
    return nullptr;
  }
  const auto last =
      std::find(files.begin(), files.end(), inputs[0].files.back());
  if (last == files.end() || last + 1 == files.end()) {
    *compaction_end = nullptr;
  } else {
    **compaction_end = last[1]->smallest;
  }
  const int base = version->base_level();
  auto* compaction = new Compaction(
      version, ioptions, options, db_options, std::move(inputs), into,
      MaxFileSizeForLevel(options, into, ioptions.compaction_style, base,
                          ioptions.level_compaction_dynamic_level_bytes),
      options.max_compaction_bytes, step.options.target_path_id,
      GetCompressionType(version, options, into, base),
      GetCompressionOptions(options, version, into),
      options.default_write_temperature, step.options.max_subcompactions,
      /*grandparents=*/{},
      /*earliest_snapshot=*/std::nullopt, /*snapshot_checker=*/nullptr,
      /*manual_compaction=*/true, step.trim_ts, /*score=*/-1,
      /*deletion_compaction=*/false, /*l0_files_might_overlap=*/true,
      CompactionReason::kUnknown, step.options.blob_garbage_collection_policy,
      step.options.blob_garbage_collection_age_cutoff);
  picker->RegisterCompaction(compaction);
  version->ComputeCompactionScore(ioptions, options);
  return compaction;
}

int ManualLevelUnderL0(const VersionStorageInfo& version, bool jobs_running,
                       uint64_t most_bytes) {
  int level = 1;
  while (!jobs_running && level + 1 < version.num_levels() &&
         version.NumLevelFiles(level) == 0) {
    ++level;
  }
  return level > 1 && version.NumLevelBytes(level) > most_bytes ? level - 1
                                                                : level;
}

}  // namespace ROCKSDB_NAMESPACE::shale
