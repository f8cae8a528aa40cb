// Shale's share of the process's address space.
//
// Mappings and addresses belong to the whole process, which cannot even grow
// its heap once they run out. So all DBs together take at most a quarter of
// vm.max_map_count and of RLIMIT_AS, and whoever is refused does without.
//
// All functions are thread-safe.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

struct AddressSpace {
  uint64_t mappings = 0;
  uint64_t bytes = 0;  // Of addresses, whether pages are behind them or not.
};

AddressSpace AddressSpaceLimit();
AddressSpace AddressSpaceInUse();

// For tests. With no `limit`, the system's holds again.
void OverrideAddressSpaceLimit(std::optional<AddressSpace> limit);

// Adds `wanted` to what is in use, unless that would pass the limit even
// without the spare mappings. REQUIRES: no lock that a SpareMappings takes.
bool ClaimAddressSpace(const AddressSpace& wanted);
void ReturnAddressSpace(const AddressSpace& claimed);

// How much to map of a file that has `size` bytes and may grow: `generous`,
// unless addresses are scarce.
uint64_t RoomToGrow(uint64_t size, uint64_t generous);

// Holds mappings only in case they are wanted again.
class SpareMappings {
 public:
  virtual ~SpareMappings() = default;

  // False if it has none.
  virtual bool GiveUpOne() = 0;
};

void OfferSpareMappings(std::weak_ptr<SpareMappings> holder);

// Has some holder give one up. False if none has any.
bool DropSpareMapping();

}  // namespace ROCKSDB_NAMESPACE::shale
