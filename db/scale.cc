#include "shale/db/scale.h"

#include <cstdlib>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Tests of whole programs, such as db_stress, have only the environment.
uint64_t FromEnvironment([[maybe_unused]] const char* name,
                         uint64_t otherwise) {
#ifndef NDEBUG
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable.
  const char* given = std::getenv(name);
  if (const uint64_t bytes = given ? std::strtoull(given, nullptr, 10) : 0) {
    return bytes;
  }
#endif
  return otherwise;
}

}  // namespace

Scale& Scale::OfProcess() {
  static Scale scale{
      {FromEnvironment("SHALE_TEST_MIN_CELL_BYTES", kMinCellBytes)},
      {FromEnvironment("SHALE_TEST_JOB_BYTES", 0)}};
  return scale;
}

}  // namespace ROCKSDB_NAMESPACE::shale
