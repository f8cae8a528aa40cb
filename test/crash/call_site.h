// Where in Shale's own code a call to the system came from.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

// Return addresses, innermost first, up to where RocksDB or the test called
// Shale. Empty if the call is one of theirs.
using CallSite = std::vector<uintptr_t>;

// Reads the program's symbols. Call it before the others, from one thread.
void LoadSymbols();

CallSite CurrentCallSite();

// "Tiers::SyncCells"
std::string FunctionAt(uintptr_t address);

// "SyncFile < SyncDirectory < Tiers::SyncCells"
std::string Describe(const CallSite& site);

}  // namespace ROCKSDB_NAMESPACE::shale::crash
