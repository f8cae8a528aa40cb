// The fixed set of buffers that large reads and writes pass through, which
// bounds the server's memory however many clients it has. Bulk transfers cannot
// take the last third, and no session can take more than a third. Thread-safe.

#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "shale/remote/protocol.h"
#include "shale/remote/system.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

class BufferPool {
 public:
  // What one session has borrowed. Guarded by the pool's mutex.
  struct Account {
    size_t buffers = 0;
  };

  // Holds kMaxDataSize page-aligned bytes, or nothing if the deadline passed.
  class Loan {
   public:
    Loan(BufferPool* pool, Account* account, bool bulk, Deadline deadline)
        : pool_(pool), account_(account) {
      std::unique_lock lock(pool->mutex_);
      if (pool->returned_.wait_until(lock, deadline, [&] {
            return pool->free_.size() > (bulk ? kShare : 0) &&
                   account->buffers < kShare;
          })) {
        data_ = pool->free_.back();
        pool->free_.pop_back();
        ++account->buffers;
      }
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      if (data_ != nullptr) {
        const std::lock_guard lock(pool_->mutex_);
        pool_->free_.push_back(data_);
        --account_->buffers;
        pool_->returned_.notify_all();
      }
    }

    char* data() const { return data_; }

   private:
    BufferPool* const pool_;
    Account* const account_;
    char* data_ = nullptr;
  };

  IOStatus Allocate() {
    SHALE_REMOTE_TRY(memory_.MapAnonymous(kBuffers * kMaxDataSize));
    for (size_t i = 0; i < kBuffers; ++i) {
      free_.push_back(memory_.data() + i * kMaxDataSize);
    }
    return IOStatus::OK();
  }

 private:
  static constexpr size_t kBuffers = 96;
  static constexpr size_t kShare = kBuffers / 3;

  Mapping memory_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<char*> free_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
