// Where a mapped WAL ends.
//
// Such a WAL is its records and then zeros, which stock's reader skips. The
// file's length changes only by a system call, so the log's own is kept in a
// page beside it, N.end for N.log. docs/formats.md draws that page.
//
// An append stores its bytes and a commit that has their CRC, then fences once.
// A power cut may keep any part of either, so a reader believes the newest
// commit only if the bytes match it. After the fence the length is also
// published by a plain store, which spares live readers that check, and keeps
// later damage to the last append from passing for a torn one.

#pragma once

#include <memory>
#include <string>

#include "shale/nvm_l0/mapping.h"
#include "shale/nvm_l0/side_page.h"

namespace ROCKSDB_NAMESPACE::shale {

// One thread at a time.
class WalEndWriter final : public SidePage {
 public:
  static IOStatus Create(const std::string& wal_path,
                         std::unique_ptr<SidePage>* writer);

  // Makes `appended` part of the log, durably. REQUIRES: this thread has just
  // stored those bytes at length().
  IOStatus Commit(const Slice& appended);

  uint64_t length() const override { return length_; }
  IOStatus Reset() override;
  IOStatus Resign() override;

 private:
  WalEndWriter() = default;

  std::unique_ptr<WritableMapping> page_;
  uint64_t length_ = 0;
  uint64_t commits_ = 0;
};

// Works in any process, while the writer goes on or after it has died.
class WalEndReader {
 public:
  // Call it before opening the WAL itself, which is deleted first.
  IOStatus Open(const std::string& wal_path);

  // The file's bytes before `*limit` are the log's. It lies past the end of a
  // file that holds nothing else.
  IOStatus Limit(uint64_t* limit) const;

 private:
  std::string wal_path_;
  Descriptor fd_;
};

// The length of the log in a namespace's WAL, whether it is mapped or not.
IOStatus WalLength(const std::string& wal_path, uint64_t* length);

}  // namespace ROCKSDB_NAMESPACE::shale
