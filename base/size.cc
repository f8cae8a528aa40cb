#include "shale/base/size.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <locale>
#include <sstream>

#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {

std::optional<uint64_t> ParseSize(const std::string& text) {
  std::string lower = trim(text);
  std::transform(lower.begin(), lower.end(), lower.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  if (lower.empty() ||
      std::isdigit(static_cast<unsigned char>(lower[0])) == 0) {
    return std::nullopt;
  }
  const size_t end =
      std::min(lower.find_first_not_of(".0123456789"), lower.size());
  // GCC 8's from_chars takes no double.
  std::istringstream digits(lower.substr(0, end));
  digits.imbue(std::locale::classic());
  double number = 0;
  const bool parsed = digits >> number && digits.eof();
  std::string unit = trim(lower.substr(end));
  const size_t power =
      unit.empty() ? std::string::npos : std::string("kmgt").find(unit[0]);
  if (power != std::string::npos) {
    number = std::ldexp(number, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.substr(1) == "ib" ? 2 : 1);
  } else if (number != std::floor(number)) {
    return std::nullopt;
  }
  // The cap leaves room for the multiples of a budget that size the levels.
  if (!parsed || (!unit.empty() && unit != "b") || number > 0x1p56) {
    return std::nullopt;
  }
  return static_cast<uint64_t>(number);
}

}  // namespace ROCKSDB_NAMESPACE::shale
