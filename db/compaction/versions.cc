#include "shale/hooks/versions.h"

#include "db/column_family.h"
#include "db/version_set.h"
#include "shale/base/address_space.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/instance.h"
#include "shale/db/read/l0_index.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Writes stop only if L0 gets this far past its capacity, in percent.
constexpr uint64_t kStopWritesAt = 200;

// Under a limited max_open_files, a Version opens no more tables for their
// sketches.
constexpr int kMaxOpensForSketches = 20;

// Stock compares this with its level0_*_trigger options. Pacing normally keeps
// it at 0. Past the capacity, a manual Flush waits, since tiny flushes add
// cells however slowly bytes are written.
int StallTriggerCount(const Matrix& matrix, const MutableCFOptions& options,
                      const Census& census) {
  // It stands until the next Version, so it goes by what does not change. With
  // no fixed budget, that is the number of cells.
  const bool open = matrix.sizes().medium() == Medium::kOpenDisk;
  const uint64_t capacity =
      open ? kMaxCells
           : Budget(std::max(matrix.scheduler().l0_size(),
                             matrix.scheduler().retiring()),
                    options.write_buffer_size, 1)
                 .Capacity();
  const uint64_t weight =
      open ? census.files.size()
           : matrix.sizes().Weight(census.held.l0_bytes, census.files.size());
  if (weight >= capacity / 100 * kStopWritesAt) {
    return options.level0_stop_writes_trigger;
  }
  return weight > capacity
             ? std::max(options.level0_slowdown_writes_trigger - 1, 0)
             : 0;
}

}  // namespace

bool HasStacks(const ImmutableOptions& ioptions,
               const MutableCFOptions& options) {
  return ioptions.shale_matrix != nullptr &&
         ioptions.shale_matrix->WhyNoStacks(ioptions, options) == nullptr;
}

MutableCFOptions WidenLevels(const ImmutableOptions& ioptions,
                             const MutableCFOptions& options) {
  MutableCFOptions widened = options;
  if (ioptions.shale_matrix != nullptr) {
    widened.max_bytes_for_level_base =
        ioptions.shale_matrix->BaseLevelBytes(options);
  }
  return widened;
}

void PinCells(ColumnFamilyData* cfd, const VersionStorageInfo& version,
              const MutableCFOptions& options,
              const ReadOptions& read_options) {
  if (cfd->ioptions()->shale_matrix == nullptr ||
      !cfd->ioptions()->shale_db->opens_cells) {
    return;
  }
  TableCache& tables = *cfd->table_cache();
  for (FileMetaData* file : version.LevelFiles(0)) {
    // A file has no compensated size until a Version has shown it to readers.
    // One that does not open now is opened, and fails, when it is read.
    TableCache::TypedHandle* handle = nullptr;
    if (file->compensated_file_size != 0 || file->fd.table_reader != nullptr ||
        !tables
             .FindTable(read_options, *cfd->soptions(),
                        cfd->internal_comparator(), *file, &handle, options,
                        /*no_io=*/false,
                        cfd->internal_stats()->GetFileReadHist(0),
                        /*skip_filters=*/false, /*level=*/0)
             .ok()) {
      continue;
    }
    TableReader* reader = tables.get_cache().Value(handle);
    if (Cell::From(reader) == nullptr) {
      tables.get_cache().Release(handle);
    } else {
      file->table_reader_handle = handle;
      file->fd.table_reader = reader;
    }
  }
}

void LoadSketches(ColumnFamilyData* cfd, const VersionStorageInfo& version,
                  const MutableCFOptions& options,
                  const ReadOptions& read_options) {
  if (!HasStacks(*cfd->ioptions(), options)) {
    return;
  }
  int opens = cfd->ioptions()->shale_db->read_only ? 0 : kMaxOpensForSketches;
  cfd->ioptions()->shale_matrix->sketches().Load(
      version, [&](const FileMetaData& file) {
        std::shared_ptr<const TableProperties> table;
        const auto load = [&](bool no_io) {
          return cfd->table_cache()
              ->GetTableProperties(*cfd->soptions(), read_options,
                                   cfd->internal_comparator(), file, &table,
                                   options, no_io)
              .ok();
        };
        return load(true) || (opens-- > 0 && load(false)) ? table : nullptr;
      });
}

void FinishVersion(const ImmutableOptions& ioptions,
                   const MutableCFOptions& options,
                   VersionStorageInfo* version) {
  Matrix* matrix = ioptions.shale_matrix.get();
  if (matrix == nullptr) {
    return;
  }
  version->shale_matrix = matrix;
  version->shale_l0 =
      std::make_shared<L0Index>(matrix, *version, ioptions, options);
  version->set_l0_delay_trigger_count(
      StallTriggerCount(*matrix, options, version->shale_l0->census()));
}

double L0Score(const Matrix& matrix, uint64_t l0_bytes) {
  return std::min(static_cast<double>(l0_bytes) /
                      static_cast<double>(matrix.scheduler().l0_size()),
                  0.99);
}

uint64_t L0Debt(const Matrix& matrix, uint64_t l0_bytes) {
  return l0_bytes - std::min(l0_bytes, std::max(matrix.scheduler().l0_size(),
                                                matrix.scheduler().retiring()));
}

// Each takes a stack, and a malloc arena that reserves 64 MiB of addresses for
// good. With stock's few files most of them end before the next begins. With
// hundreds of cells all 16 run at once, and use up a small RLIMIT_AS.
int OpeningThreads(const ImmutableOptions& ioptions, int wanted) {
  // So the threads take less than a third as much as the mappings may.
  constexpr uint64_t kMappedBytesPerThread = 256 << 20;
  return ioptions.shale_matrix == nullptr || wanted <= 1
             ? wanted
             : static_cast<int>(std::min<uint64_t>(
                   wanted,
                   1 + AddressSpaceLimit().bytes / kMappedBytesPerThread));
}

}  // namespace ROCKSDB_NAMESPACE::shale
