#include "shale/test/crash/scenario.h"

#include <linux/magic.h>

#include "shale/base/address_space.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

const std::vector<Scenario>& Scenarios() {
  static const std::vector<Scenario> scenarios = {
      {"dax",
       "open:nvm write write compact write flush write sync big write "
       "open:nvm read write",
       {"column_compactions", "recycled_cells", "recycled_wals"},
       {},
       [](DBOptions* options) {
         // A mapped WAL has no torn tail.
         options->wal_recovery_mode = WALRecoveryMode::kAbsoluteConsistency;
         options->track_and_verify_wals_in_manifest = true;
       }},
      {"plain_files",
       "open:nvm write compact write flush write open:nvm read write",
       {"column_compactions", "recycled_cells"},
       {},
       nullptr,
       EXT4_SUPER_MAGIC},
      {"l0_on_disk",
       "open:l0 write flush write compact write flush write",
       {"row_synced_cells", "column_compactions"}},
      {"auto",
       "open:auto fill flush write flush fill flush tiny flush fill flush "
       "open:auto read write compact open:auto+remote write compact read",
       {"guide_bytes", "row_synced_cells", "column_compactions",
        "remote_files"}},
      {"folds",
       "open:nvm fill flush tiny flush tiny flush tiny flush tiny flush read "
       "tiny flush fill flush open:nvm read write",
       {"folds"}},
      {"folds_on_disk",
       "open:l0 fill flush tiny flush fill flush read write",
       {"folds", "row_synced_cells"}},
      {"two_runs",
       "open:nvm+runs2 stripe stripe stripe stripe stripe open:nvm+runs2 read",
       {"full_merges"}},
      {"three_runs",
       "open:l0+runs3 stripe stripe stripe stripe stripe stripe stripe stripe "
       "read",
       {"full_merges", "partial_merges", "run_moves"}},
      {"six_runs",
       "open:nvm+runs6 stripe stripe stripe stripe stripe stripe stripe stripe "
       "stripe stripe stripe stripe read",
       {"partial_merges", "run_moves"}},
      {"spill",
       "open:tight write big write flush write compact write read",
       {"spilled_files", "column_compactions"}},
      {"unmapped",
       "open:nvm big write flush write",
       {"mapped_wals"},
       {},
       [](DBOptions* options) {
         // Its first append is no whole record, as under encryption.
         options->writable_file_max_buffer_size = 4096;
       }},
      {"few_mappings",
       "open:nvm write big write flush write compact write open:nvm read write",
       {"mapped_wals", "column_compactions"},
       {},
       [](DBOptions*) {
         // A WAL loses its mapping at the big batch, whose cell never has one.
         OverrideAddressSpaceLimit(AddressSpace{6, 96 << 10});
       }},
      {"kept_wals",
       "open:nvm write flush write flush write flush write open:nvm write "
       "flush write",
       {"recycled_wals"},
       {},
       [](DBOptions* options) {
         options->allow_2pc = true;
         options->avoid_flush_during_recovery = true;
         options->recycle_log_file_num = 1;
       }},
      {"copies",
       "open:nvm+remote write compact write flush write checkpoint write",
       {"remote_files", "mapped_wals"},
       {},
       [](DBOptions* options) { options->WAL_ttl_seconds = 100'000; }},
      {"remote",
       "open:nvm+remote write compact write compact collect open:nvm+remote "
       "read write flush write drain collect open: write",
       {"remote_files", "remote_rpc_reads"},
       {"remote::MakeDirectories", "remote::Space::Destroy"}},
      {"mirror",
       "open:nvm+remote+mirror write compact write compact collect "
       "open:nvm+remote+mirror read write compact",
       {"remote_files", "mirror_servers"}},
      {"mirror_changes",
       "open:l0+remote write compact open:l0+remote+mirror write compact "
       "open:l0+remote2 read write",
       {"remote_files", "mirror_servers"}},
      {"move",
       "open:nvm+remote write compact write flush write move:nvm2+remote2 "
       "collect open:nvm2+remote2 read write",
       {"remote_files", "cells", "moved_files"},
       {"HeldNamespaces::FinishNvmMove", "remote::Space::Rename"}},
      {"btrfs",
       "open:nvm+remote write compact write flush write open:nvm+remote write",
       {"remote_files", "recycled_cells"},
       {},
       nullptr,
       BTRFS_SUPER_MAGIC},
      {"settings",
       "open: write open:nvm write flush write open:nvm2 write open:l0 write "
       "open:nvm write drain open: write",
       {"mapped_wals", "cells"},
       {"NvmNamespace::Claim", "HeldNamespaces::Evacuate",
        "HeldNamespaces::Drain"}},
      {"destroy",
       "open:nvm+remote write compact write flush write destroy collect",
       {"remote_files", "cells", "mapped_wals"},
       {"remote::Space::Destroy", "NvmNamespace::Remove"}},
      {"twins",
       "open:nvm+remote write compact write flush checkpoint write flush "
       "checkpoint open:nvm+remote checkpoint write compact checkpoint drain",
       {"twin_copies", "twin_links", "remote_files"}},
  };
  return scenarios;
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
