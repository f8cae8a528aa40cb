// What a cell says of itself beyond stock's properties: the table property
// shale.cell. A reader that ignores it reads the cell right, only slower.
//
//   version   u64
//   filter    u64  1: it holds whole keys, whatever the comparator says
//                  2: it holds prefixes, by the table's prefix extractor
//   shadowing u64  millionths of its entries that replace one in an older cell
//   packed    u64  millionths of its size that it would take in a deeper level
//   replacing u64  millionths of its puts that replace one in a run, and none
//                  in an older cell; by sampling, so it may pass a million
//
// The last three are estimates, and all ones if unknown.

#pragma once

#include <optional>
#include <string>

#include "rocksdb/table_properties.h"

namespace ROCKSDB_NAMESPACE::shale {

constexpr char kCellNotesProperty[] = "shale.cell";
constexpr uint64_t kCellNotesVersion = 1;

struct CellNotes {
  std::string Encode() const;
  // A table without notes leaves them as they are.
  Status Read(const TableProperties& table, const std::string& file_name);

  bool filters_keys = false;
  bool filters_prefixes = false;
  std::optional<double> shadowing{};
  std::optional<double> packed{};
  std::optional<double> replacing{};
};

}  // namespace ROCKSDB_NAMESPACE::shale
