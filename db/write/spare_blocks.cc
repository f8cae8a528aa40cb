#include "shale/db/write/spare_blocks.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <vector>

#include "shale/hooks/arena.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Smaller blocks are those of iterators, or cheap to fault in.
constexpr size_t kLeastBlock = 256 << 10;
constexpr size_t kMostBlocks = 256;

struct Spares {
  using Clock = std::chrono::steady_clock;
  struct Block {
    std::unique_ptr<char[]> bytes;
    size_t size;
    Clock::time_point since;
  };

  // Never destroyed: a DB may be closed while the process exits.
  static Spares& OfProcess() {
    static auto* const spares = new Spares;
    return *spares;
  }

  // They are freed after the lock is.
  void Free(Clock::duration age, bool keep_more) {
    std::vector<Block> old;
    const std::lock_guard lock(mutex);
    keeps = keep_more;
    const auto young = std::find_if(
        blocks.begin(), blocks.end(),
        [&](const Block& block) { return Clock::now() - block.since < age; });
    std::move(blocks.begin(), young, std::back_inserter(old));
    blocks.erase(blocks.begin(), young);
  }

  std::mutex mutex;
  std::vector<Block> blocks;  // Oldest first.
  bool keeps = false;
  std::atomic<uint64_t> reused{0};
};

}  // namespace

char* NewArenaBlock(size_t bytes) {
  if (bytes >= kLeastBlock) {
    Spares& spares = Spares::OfProcess();
    if (const std::unique_lock lock(spares.mutex, std::try_to_lock); lock) {
      const auto block =
          std::find_if(spares.blocks.begin(), spares.blocks.end(),
                       [&](const auto& it) { return it.size == bytes; });
      if (block != spares.blocks.end()) {
        char* const taken = block->bytes.release();
        spares.blocks.erase(block);
        ++spares.reused;
        return taken;
      }
    }
  }
  return new char[bytes];
}

void OfferArenaBlocks(std::deque<std::unique_ptr<char[]>>* blocks,
                      size_t block_size) {
  if (block_size < kLeastBlock) {
    return;
  }
  Spares& spares = Spares::OfProcess();
  const std::unique_lock lock(spares.mutex, std::try_to_lock);
  if (!lock || !spares.keeps) {
    return;
  }
  for (std::unique_ptr<char[]>& block : *blocks) {
    // A large entry has a block of its own size.
    const size_t size = malloc_usable_size(block.get());
    if (size >= block_size && size < block_size + block_size / 2 &&
        spares.blocks.size() < kMostBlocks) {
      spares.blocks.push_back(
          {std::move(block), block_size, Spares::Clock::now()});
    }
  }
}

void TrimSpareBlocks() {
  Spares::OfProcess().Free(std::chrono::seconds(1), /*keep_more=*/true);
}

void DropSpareBlocks() { Spares::OfProcess().Free({}, /*keep_more=*/false); }

uint64_t ReusedBlocks() { return Spares::OfProcess().reused; }

}  // namespace ROCKSDB_NAMESPACE::shale
