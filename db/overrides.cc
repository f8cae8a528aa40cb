#include "shale/db/overrides.h"

namespace ROCKSDB_NAMESPACE::shale {

std::vector<const char*> OverriddenOptions(const ParsedSettings& settings) {
  std::vector<const char*> options;
  const auto add = [&](bool applies, const char* option) {
    if (applies) {
      options.push_back(option);
    }
  };
  const bool matrix = settings.matrix();
  add(matrix,
      "level0_file_num_compaction_trigger: only for small and ingested files");
  add(matrix, "level0_slowdown_writes_trigger: l0_size takes its place");
  add(matrix, "level0_stop_writes_trigger: l0_size takes its place");
  add(matrix, "delayed_write_rate: it does not cap the pacing rate");
  add(matrix, "max_bytes_for_level_base: widened from l0_size");
  add(matrix && settings.stacks(),
      "max_bytes_for_level_multiplier, compaction_pri: levels are stacks of "
      "runs, and have no sizes");
  add(matrix && settings.stacks(),
      "target_file_size_base: files end at columns and slices too");
  add(matrix && settings.stacks(),
      "filter_policy: without one, runs above the oldest get a Bloom filter");
  const bool mapped = !settings.nvm_dir.empty();
  add(matrix && (mapped || !settings.sizes_l0()),
      "blob_file_starting_level: values stay in cells until they drain");
  add(mapped,
      "compression, filter_policy, checksum, index_type, block_size: not used "
      "for cells");
  add(mapped, "use_direct_reads: cells are mapped");
  add(matrix && !mapped,
      "filter_policy, cache_index_and_filter_blocks: a cell's filter is "
      "Shale's, "
      "and stays in memory");
  add(matrix,
      "use_direct_io_for_flush_and_compaction: also covers compactions' reads");
  add(matrix, "num_file_reads_for_auto_readahead: halved");
  add(matrix, "max_open_files: cells hold up to a quarter as many descriptors");
  add(matrix, "max_file_opening_threads: fewer under RLIMIT_AS");
  add(!settings.nvm_dir.empty() && settings.nvm_wal.value_or(true),
      "recycle_log_file_num: no effect on a WAL in nvm_dir");
  add(!settings.remote.empty(),
      "allow_mmap_reads, direct IO: not used for remote tables");
  add(true, "best_efforts_recovery: drops only whole rows of L0");
  return options;
}

}  // namespace ROCKSDB_NAMESPACE::shale
