#include "shale/table/cell_notes.h"

#include <algorithm>

#include "shale/table/newer_format.h"
#include "util/coding.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kKeysBit = 1;
constexpr uint64_t kPrefixesBit = 2;
constexpr uint64_t kWhole = 1'000'000;

uint64_t EncodePart(std::optional<double> part, double most = 1) {
  return part ? static_cast<uint64_t>(std::clamp(*part, 0.0, most) * kWhole)
              : UINT64_MAX;
}

std::optional<double> DecodePart(uint64_t millionths) {
  if (millionths == UINT64_MAX) {
    return std::nullopt;
  }
  return static_cast<double>(millionths) / kWhole;
}

}  // namespace

std::string CellNotes::Encode() const {
  std::string bytes;
  for (const uint64_t word :
       {kCellNotesVersion,
        (filters_keys ? kKeysBit : 0) | (filters_prefixes ? kPrefixesBit : 0),
        EncodePart(shadowing), EncodePart(packed),
        EncodePart(replacing, kWhole)}) {
    PutFixed64(&bytes, word);
  }
  return bytes;
}

Status CellNotes::Read(const TableProperties& table,
                       const std::string& file_name) {
  const auto property =
      table.user_collected_properties.find(kCellNotesProperty);
  if (property == table.user_collected_properties.end()) {
    return Status::OK();
  }
  Slice bytes = property->second;
  uint64_t version = 0;
  if (GetFixed64(&bytes, &version) && version > kCellNotesVersion) {
    return NewerFormat(file_name + " has cell notes of", version,
                       kCellNotesVersion);
  }
  uint64_t filter = 0;
  uint64_t shadowing_word = 0;
  uint64_t packed_word = 0;
  if (!GetFixed64(&bytes, &filter) || !GetFixed64(&bytes, &shadowing_word) ||
      !GetFixed64(&bytes, &packed_word)) {
    return Status::Corruption("short cell notes", file_name);
  }
  filters_keys = (filter & kKeysBit) != 0;
  filters_prefixes = (filter & kPrefixesBit) != 0;
  shadowing = DecodePart(shadowing_word);
  packed = DecodePart(packed_word);
  if (uint64_t word = 0; GetFixed64(&bytes, &word)) {
    replacing = DecodePart(word);
  }
  return Status::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale
