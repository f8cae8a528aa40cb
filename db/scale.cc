#include "shale/db/scale.h"

#include <cstdlib>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Tests of whole programs, such as db_stress, have only the environment.
uint64_t FirstMinCellBytes() {
#ifndef NDEBUG
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable.
  const char* given = std::getenv("SHALE_TEST_MIN_CELL_BYTES");
  if (const uint64_t bytes = given ? std::strtoull(given, nullptr, 10) : 0) {
    return bytes;
  }
#endif
  return Scale::kMinCellBytes;
}

}  // namespace

Scale& Scale::OfProcess() {
  static Scale scale{{FirstMinCellBytes()}};
  return scale;
}

}  // namespace ROCKSDB_NAMESPACE::shale
