#include "shale/tools/shale/verify.h"

#include "db/blob/blob_log_sequential_reader.h"
#include "file/file_util.h"
#include "file/random_access_file_reader.h"
#include "rocksdb/convenience.h"
#include "rocksdb/utilities/object_registry.h"
#include "table/sst_file_dumper.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

constexpr size_t kReadahead = 1 << 20;

// A table opens only under a comparator of its own name. Checksums do not
// depend on the order, so for a program's own comparator any will do.
class StandInComparator : public Comparator {
 public:
  explicit StandInComparator(std::string name) : name_(std::move(name)) {}

  const char* Name() const override { return name_.c_str(); }
  int Compare(const Slice& a, const Slice& b) const override {
    return a.compare(b);
  }
  void FindShortestSeparator(std::string*, const Slice&) const override {}
  void FindShortSuccessor(std::string*) const override {}

 private:
  const std::string name_;
};

void ProvideComparator(const std::string& name) {
  const Comparator* known = nullptr;
  if (Comparator::CreateFromString(ConfigOptions(), name, &known).ok() &&
      known != nullptr) {
    return;
  }
  ObjectLibrary::Default()->AddFactory<const Comparator>(
      name, [stand_in = std::make_shared<StandInComparator>(name)](
                const std::string&, std::unique_ptr<const Comparator>*,
                std::string*) { return stand_in.get(); });
}

Status VerifySize(const StoredFile& file, uint64_t expected) {
  return !file.status.ok() || file.bytes == expected
             ? file.status
             : Status::Corruption("it has " + std::to_string(file.bytes) +
                                  " bytes, and the MANIFEST says " +
                                  std::to_string(expected));
}

// Only RocksDB's own kind of whole-file checksum can be computed here.
Status VerifyWholeFile(const StoredFile& file, const std::string& method,
                       const std::string& expected) {
  if (method != kStandardDbFileChecksumFuncName) {
    return Status::OK();
  }
  std::string checksum;
  std::string name;
  std::shared_ptr<IOTracer> no_tracer;
  const Status s = GenerateOneFileChecksum(
      FileSystem::Default().get(), file.path,
      GetFileChecksumGenCrc32cFactory().get(), method, &checksum, &name,
      kReadahead, /*allow_mmap_reads=*/false, no_tracer,
      /*rate_limiter=*/nullptr, ReadOptions(), /*stats=*/nullptr,
      SystemClock::Default().get());
  return !s.ok() || checksum == expected
             ? s
             : Status::Corruption("its checksum is not the MANIFEST's");
}

}  // namespace

Status VerifyTable(const StoredFile& file, const FileMetaData& meta,
                   const std::string& comparator) {
  Status s = VerifySize(file, meta.fd.GetFileSize());
  if (!s.ok()) {
    return s;
  }
  ProvideComparator(comparator);
  SstFileDumper table(Options(), file.path, meta.temperature, kReadahead,
                      /*verify_checksum=*/true, /*output_hex=*/false,
                      /*decode_blob_index=*/false, EnvOptions(),
                      /*silent=*/true);
  s = table.getStatus();
  if (s.ok()) {
    s = table.VerifyChecksum();
    // Plain and cuckoo tables have no checksums.
    s = s.IsNotSupported() ? Status::OK() : s;
  }
  return s.ok() ? VerifyWholeFile(file, meta.file_checksum_func_name,
                                  meta.file_checksum)
                : s;
}

Status VerifyBlobs(const StoredFile& file, const BlobFileAddition& meta) {
  Status s = VerifySize(file, BlobLogHeader::kSize + meta.GetTotalBlobBytes() +
                                  BlobLogFooter::kSize);
  std::unique_ptr<RandomAccessFileReader> input;
  if (s.ok()) {
    s = RandomAccessFileReader::Create(FileSystem::Default(), file.path,
                                       FileOptions(), &input, nullptr);
  }
  if (!s.ok()) {
    return s;
  }
  BlobLogSequentialReader reader(std::move(input), SystemClock::Default().get(),
                                 nullptr);
  BlobLogHeader header;
  s = reader.ReadHeader(&header);
  for (uint64_t i = 0; s.ok() && i < meta.GetTotalBlobCount(); ++i) {
    BlobLogRecord record;
    s = reader.ReadRecord(&record, BlobLogSequentialReader::kReadHeaderKeyBlob);
  }
  BlobLogFooter footer;
  if (s.ok()) {
    s = reader.ReadFooter(&footer);
  }
  return s.ok() ? VerifyWholeFile(file, meta.GetChecksumMethod(),
                                  meta.GetChecksumValue())
                : s;
}

Status VerifyWal(const StoredFile& file, uint64_t number) {
  return file.status.ok() ? ReadLog(file.path, number,
                                    [](const Slice&) { return Status::OK(); })
                          : file.status;
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
