#include "shale/base/address_space.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <mutex>
#include <vector>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kShare = 4;
constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();
constexpr uint64_t kDefaultMaxMapCount = 65530;

struct Ledger {
  std::mutex mutex;
  AddressSpace used;
  std::optional<AddressSpace> overridden;
  std::vector<std::weak_ptr<SpareMappings>> holders;
};

// Never destroyed: a pinned value may be released while the process exits.
Ledger& TheLedger() {
  static auto* const ledger = new Ledger;
  return *ledger;
}

AddressSpace SystemLimit() {
  static const uint64_t max_map_count = [] {
    uint64_t count = 0;
    return std::ifstream("/proc/sys/vm/max_map_count") >> count
               ? count
               : kDefaultMaxMapCount;
  }();
  // A program may set this at any time.
  rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &addresses);
  return {max_map_count / kShare, addresses.rlim_cur == RLIM_INFINITY
                                      ? kUnlimited
                                      : addresses.rlim_cur / kShare};
}

bool Fits(const AddressSpace& wanted, const AddressSpace& limit) {
  return wanted.mappings <= limit.mappings && wanted.bytes <= limit.bytes;
}

bool TryClaim(const AddressSpace& wanted, const AddressSpace& limit) {
  Ledger& ledger = TheLedger();
  const std::lock_guard lock(ledger.mutex);
  const AddressSpace sum = {ledger.used.mappings + wanted.mappings,
                            ledger.used.bytes + wanted.bytes};
  if (!Fits(sum, limit)) {
    return false;
  }
  ledger.used = sum;
  return true;
}

}  // namespace

AddressSpace AddressSpaceLimit() {
  const AddressSpace system = SystemLimit();
  const std::lock_guard lock(TheLedger().mutex);
  return TheLedger().overridden.value_or(system);
}

AddressSpace AddressSpaceInUse() {
  const std::lock_guard lock(TheLedger().mutex);
  return TheLedger().used;
}

void OverrideAddressSpaceLimit(std::optional<AddressSpace> limit) {
  const std::lock_guard lock(TheLedger().mutex);
  TheLedger().overridden = limit;
}

bool ClaimAddressSpace(const AddressSpace& wanted) {
  const AddressSpace limit = AddressSpaceLimit();
  while (!TryClaim(wanted, limit)) {
    if (!Fits(wanted, limit) || !DropSpareMapping()) {
      return false;
    }
  }
  return true;
}

void ReturnAddressSpace(const AddressSpace& claimed) {
  Ledger& ledger = TheLedger();
  const std::lock_guard lock(ledger.mutex);
  ledger.used.mappings -= claimed.mappings;
  ledger.used.bytes -= claimed.bytes;
}

uint64_t RoomToGrow(uint64_t size, uint64_t generous) {
  return AddressSpaceLimit().bytes == kUnlimited ? generous : size + size / 4;
}

void OfferSpareMappings(std::weak_ptr<SpareMappings> holder) {
  const std::lock_guard lock(TheLedger().mutex);
  auto& holders = TheLedger().holders;
  holders.erase(std::remove_if(holders.begin(), holders.end(),
                               [](const auto& old) { return old.expired(); }),
                holders.end());
  holders.push_back(std::move(holder));
}

bool DropSpareMapping() {
  std::unique_lock lock(TheLedger().mutex);
  const auto holders = TheLedger().holders;
  lock.unlock();
  return std::any_of(holders.begin(), holders.end(), [](const auto& weak) {
    const std::shared_ptr<SpareMappings> holder = weak.lock();
    return holder != nullptr && holder->GiveUpOne();
  });
}

}  // namespace ROCKSDB_NAMESPACE::shale
