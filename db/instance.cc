#include "shale/db/instance.h"

#include "shale/db/write/spare_blocks.h"

namespace ROCKSDB_NAMESPACE::shale {

std::map<std::string, uint64_t> Instance::Stats() const {
  std::map<std::string, uint64_t> stats = TierStats();
  Scheduler::AddStats(scheduler.get(), &stats);
  return stats;
}

std::map<std::string, uint64_t> Instance::TierStats() const {
  std::map<std::string, uint64_t> stats;
  const Container::Usage usage = tiers ? tiers->usage() : Container::Usage();
  stats["nvm_bytes"] = tiers == nullptr && db_dir
                           ? StoredNvmBytes(*db_dir)
                           : usage.cell_bytes + usage.wal_bytes;
  stats["nvm_wal_bytes"] = usage.wal_bytes;
  stats["nvm_free_bytes"] = usage.free_bytes;
  stats["mapped_bytes"] = usage.mapped_wals > 0 ? usage.wal_bytes : 0;
  stats["nvm_mode"] =
      device ? static_cast<uint64_t>(device->persistence) + 1 : 0;
  stats["recycled_cells"] = usage.recycled_cells;
  stats["mapped_wals"] = usage.mapped_wals;
  stats["recycled_wals"] = usage.recycled_wals;
  stats["spilled_files"] = tiers ? tiers->spilled_files() : 0;
  const Twins::Counts twins = tiers ? tiers->twins().counts() : Twins::Counts();
  stats["twin_bytes"] = twins.bytes;
  stats["twin_copies"] = twins.copies;
  stats["twin_copied_bytes"] = twins.copied_bytes;
  stats["twin_links"] = twins.links;
  stats["row_synced_cells"] = row_synced_cells;
  stats["indexed_memtables"] = indexed_memtables;
  const auto reads = remote ? remote->stats() : remote::ClientStats();
  stats["remote_files"] = remote ? remote->files() : 0;
  stats["remote_one_sided_reads"] = reads.one_sided_reads;
  stats["remote_rpc_reads"] = reads.rpc_reads;
  stats["remote_magic_misses"] = reads.magic_misses;
  stats["remote_errors"] = reads.errors;
  stats["remote_retries"] = reads.retries;
  stats["remote_timeouts"] = reads.timeouts;
  stats["remote_reconnects"] = reads.reconnects;
  for (const auto& [prefix, latency] : {std::pair<std::string, remote::Latency>(
                                            "remote_read", reads.read_latency),
                                        {"remote_sync", reads.sync_latency}}) {
    stats[prefix + "_calls"] = latency.calls;
    stats[prefix + "_micros"] = latency.total_micros;
    stats[prefix + "_max_micros"] = latency.max_micros;
  }
  const auto mirror = remote && remote->mirror() != nullptr
                          ? remote->mirror()->GetStats()
                          : remote::MirrorStats();
  stats["mirror_servers"] = mirror.servers;
  stats["mirror_lag_files"] = mirror.lag_files;
  stats["mirror_lag_bytes"] = mirror.lag_bytes;
  stats["mirror_copied_files"] = mirror.copied_files;
  stats["mirror_failovers"] = mirror.failovers;
  stats["pooled_io_buffers"] = io_buffers->buffers_taken();
  stats["hinted_searches"] = search_policy->hinted_searches.Sum();
  stats["filtered_searches"] = search_policy->filtered_searches.Sum();
  stats["reused_memtable_blocks"] = ReusedBlocks();
  stats["prefix_filtered_seeks"] = search_policy->prefix_filtered_seeks.Sum();
  return stats;
}

}  // namespace ROCKSDB_NAMESPACE::shale
