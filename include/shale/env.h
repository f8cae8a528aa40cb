// Settings for one DB, in place of the SHALE_OPTIONS variable.

#pragma once

#include <memory>
#include <string>

#include "rocksdb/env.h"
#include "shale/settings.h"

namespace ROCKSDB_NAMESPACE::shale {

// An Env for Options::env that does what `base` does, and gives `settings` to
// every DB opened on it, such as "l0_size=1G;nvm_dir=/mnt/pmem". They replace
// those of SHALE_OPTIONS and of the DB's SHALE file, and DB::Open checks them.
// The Env must outlive its DBs, and `base` the Env.
std::unique_ptr<Env> NewEnv(const std::string& settings,
                            Env* base = Env::Default());

// The same from typed settings. Fails if they do not Validate.
Status NewEnv(const Settings& settings, std::unique_ptr<Env>* env,
              Env* base = Env::Default());

}  // namespace ROCKSDB_NAMESPACE::shale
