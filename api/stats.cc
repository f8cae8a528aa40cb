#include "shale/stats.h"

#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {

std::map<std::string, uint64_t> GetStats(DB* db) {
  std::map<std::string, std::string> texts;
  db->GetMapProperty("shale.stats", &texts);
  std::map<std::string, uint64_t> numbers;
  for (const auto& [name, text] : texts) {
    numbers[name] = ParseUint64(text);
  }
  return numbers;
}

}  // namespace ROCKSDB_NAMESPACE::shale
