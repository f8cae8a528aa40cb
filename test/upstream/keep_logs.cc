// Linked into upstream's test programs. They destroy their DBs, LOGs included,
// and the runner needs the counters in those. So each LOG that is deleted first
// gets a second link in the directory that SHALE_TEST_KEPT_LOGS names.

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <string>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int unlink(const char* path) noexcept {
  static std::atomic<int> count{0};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no test sets a variable meanwhile.
  static const char* const kept = std::getenv("SHALE_TEST_KEPT_LOGS");
  const char* name = std::strrchr(path, '/');
  if (kept != nullptr && name != nullptr &&
      std::strncmp(name, "/LOG", 4) == 0) {
    const std::string copy = kept + ("/LOG." + std::to_string(count++));
    // A LOG that is lost only lowers the counts.
    [[maybe_unused]] const int linked = link(path, copy.c_str());
  }
  return unlinkat(AT_FDCWD, path, 0);
}
