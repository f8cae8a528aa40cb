#include "shale/wal/end.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <limits>

#include "shale/wal/short_crc.h"
#include "util/crc32c.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr std::array<char, 8> kMagic = {'S', 'h', 'a', 'l', 'e', 'E', 'n', 'd'};
constexpr uint64_t kVersion = 1;
constexpr uint64_t kWholeFile = std::numeric_limits<uint64_t>::max();

struct alignas(kCacheLine) Header {
  std::array<char, 8> magic;
  uint64_t version;
  std::array<char, 48> zero;
};

struct alignas(kCacheLine) Published {
  uint64_t length;
  uint64_t complement;
  std::array<char, 48> zero;
};

struct alignas(kCacheLine) CommitLine {
  uint64_t begin;
  uint64_t end;
  uint32_t bytes_crc;
  uint32_t line_crc;
  std::array<char, 40> zero;

  uint32_t Checksum() const {
    return crc32c::Mask(ExtendShortCrc(0, reinterpret_cast<const char*>(this),
                                       offsetof(CommitLine, line_crc)));
  }
};

// Commits take turns, so a torn one leaves the last, and no line wears alone.
constexpr size_t kCommitLines = 62;

struct Page {
  Header header;
  Published published;
  std::array<CommitLine, kCommitLines> commits;
};
static_assert(sizeof(Page) == kPageSize);
static_assert(std::has_unique_object_representations_v<Page>);

template <class T>
Slice BytesOf(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof(object)};
}

IOStatus BytesMatch(const std::string& wal_path, const CommitLine& commit,
                    bool* match) {
  Descriptor fd;
  IOStatus s = OpenFile(wal_path, O_RDONLY, &fd);
  std::string buffer(64 << 10, '\0');
  uint32_t crc = 0;
  uint64_t at = commit.begin;
  for (size_t got = 1; s.ok() && got > 0 && at < commit.end; at += got) {
    s = ReadAt(fd, wal_path, at, std::min(buffer.size(), commit.end - at),
               buffer.data(), &got);
    crc = crc32c::Extend(crc, buffer.data(), got);
  }
  *match = at == commit.end && crc == commit.bytes_crc;
  // A WAL is deleted only between appends, so `published` will have caught up.
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

}  // namespace

IOStatus WalEndWriter::Create(const std::string& wal_path,
                              std::unique_ptr<SidePage>* writer) {
  const std::string path = WalEndPath(wal_path);
  std::unique_ptr<WalEndWriter> created(new WalEndWriter);
  Page page{};
  page.header.magic = kMagic;
  page.header.version = kVersion;
  Descriptor fd;
  IOStatus s = OpenFile(path, O_RDWR | O_CREAT | O_EXCL, &fd);
  if (s.ok()) {
    s = WriteAt(fd, path, 0, BytesOf(page));
  }
  if (!s.ok()) {
    return s;
  }
  created->page_ = WritableMapping::TryMap(fd, path, kPageSize - 1);
  if (created->page_ == nullptr) {
    return Unlink(path);
  }
  s = SyncFile(fd, path);
  if (s.ok()) {
    s = created->page_->Populate(0, kPageSize);
  }
  if (s.ok()) {
    *writer = std::move(created);
  }
  return s;
}

IOStatus WalEndWriter::Commit(const Slice& appended) {
  CommitLine commit{};
  commit.begin = length_;
  commit.end = length_ + appended.size();
  commit.bytes_crc = ExtendShortCrc(0, appended.data(), appended.size());
  commit.line_crc = commit.Checksum();
  const uint64_t line = commits_++ % kCommitLines;
  IOStatus s = page_->Store(offsetof(Page, commits) + line * sizeof(commit),
                            BytesOf(commit));
  if (s.ok()) {
    // A fence covers one thread's stores, so it cannot be left to Sync.
    page_->Fence();
    length_ = commit.end;
    page_->Publish(offsetof(Page, published), length_);
    page_->Publish(offsetof(Page, published) + sizeof(length_), ~length_);
  }
  return s;
}

IOStatus WalEndWriter::Reset() {
  length_ = 0;
  IOStatus s = page_->Zero(sizeof(Header), kPageSize);
  page_->Fence();
  return s;
}

IOStatus WalEndWriter::Resign() {
  IOStatus s = page_->Store(offsetof(Page, published),
                            BytesOf(Published{kWholeFile, ~kWholeFile, {}}));
  page_->Fence();
  return s;
}

IOStatus WalEndReader::Open(const std::string& wal_path) {
  wal_path_ = wal_path;
  IOStatus s = OpenFile(WalEndPath(wal_path), O_RDONLY, &fd_);
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

IOStatus WalEndReader::Limit(uint64_t* limit) const {
  *limit = kWholeFile;
  if (!fd_.valid()) {
    return IOStatus::OK();
  }
  const std::string path = WalEndPath(wal_path_);
  Page page{};
  size_t got = 0;
  IOStatus s =
      ReadAt(fd_, path, 0, sizeof(page), reinterpret_cast<char*>(&page), &got);
  if (!s.ok()) {
    return s;
  }
  if (page.header.magic == kMagic && page.header.version > kVersion) {
    return IOStatus::NotSupported(
        path + " has format version " + std::to_string(page.header.version) +
        ", and this Shale reads up to " + std::to_string(kVersion) +
        "; use a newer Shale");
  }
  if (page.header.magic != kMagic || got != sizeof(page)) {
    // Not Corruption, which recovery may take for a torn tail and pass over.
    return IOStatus::IOError(
        path + " is damaged; delete it to have all of its WAL read");
  }
  CommitLine newest{};
  for (const CommitLine& commit : page.commits) {
    if (commit.line_crc == commit.Checksum() && commit.end > newest.end) {
      newest = commit;
    }
  }
  const Published& published = page.published;
  *limit = std::max(newest.begin, published.length == ~published.complement
                                      ? published.length
                                      : 0);
  bool whole = false;
  if (*limit < newest.end) {
    s = BytesMatch(wal_path_, newest, &whole);
  }
  if (whole) {
    *limit = newest.end;
  }
  return s;
}

IOStatus WalLength(const std::string& wal_path, uint64_t* length) {
  WalEndReader end;
  IOStatus s = end.Open(wal_path);
  if (s.ok()) {
    s = end.Limit(length);
  }
  // This comes last, so it fails if the page has passed to another WAL.
  struct stat file {};
  if (s.ok() && stat(wal_path.c_str(), &file) != 0) {
    s = ErrnoStatus("examining", wal_path);
  }
  *length = s.ok() ? std::min<uint64_t>(*length, file.st_size) : 0;
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
