#include "shale/tools/shale/status.h"

#include <algorithm>

#include "rocksdb/convenience.h"
#include "shale/db/epochs.h"
#include "shale/env/manifest.h"
#include "shale/nvm_l0/device.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

struct Cell {
  const FileMetaData* meta;
  char mark;
  int level = 0;
};

// The most columns that stacks are drawn in, where L0 gives none.
constexpr size_t kMaxWidth = 64;

// The fewest keys, in order, such that each cell has one in its range.
std::vector<const InternalKey*> OneKeyPerColumn(
    std::vector<Cell> cells, const InternalKeyComparator& order) {
  std::sort(cells.begin(), cells.end(), [&](const Cell& a, const Cell& b) {
    return order.Compare(a.meta->largest, b.meta->largest) < 0;
  });
  std::vector<const InternalKey*> keys;
  for (const Cell& cell : cells) {
    if (keys.empty() || order.Compare(*keys.back(), cell.meta->smallest) < 0) {
      keys.push_back(&cell.meta->largest);
    }
  }
  return keys;
}

void Draw(const std::vector<Cell>& cells, const std::vector<Cell>& runs,
          const std::string& comparator, FamilyStatus* family) {
  const Comparator* users = nullptr;
  family->aligned =
      Comparator::CreateFromString(ConfigOptions(), comparator, &users).ok() &&
      users != nullptr;
  const InternalKeyComparator order(family->aligned ? users
                                                    : BytewiseComparator());
  auto columns = OneKeyPerColumn(cells.empty() ? runs : cells, order);
  if (const size_t all = columns.size(); cells.empty() && all > kMaxWidth) {
    for (size_t i = 0; i < kMaxWidth; ++i) {
      columns[i] = columns[i * all / kMaxWidth];
    }
    columns.resize(kMaxWidth);
  }
  const auto draw = [&](const Cell& file, std::string* line) {
    line->resize(columns.size(), '.');
    char mark = file.mark;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (order.Compare(file.meta->smallest, *columns[i]) <= 0 &&
          order.Compare(*columns[i], file.meta->largest) <= 0) {
        (*line)[i] = std::exchange(mark, '-');
      }
    }
  };
  std::map<uint64_t, std::string, std::greater<>> rows;
  for (const Cell& cell : cells) {
    std::string& row = rows[RowOf(cell.meta->epoch_number)];
    if (family->aligned) {
      draw(cell, &row);
    } else {
      row += cell.mark;
    }
  }
  for (size_t i = 0; family->aligned && i < runs.size(); ++i) {
    draw(runs[i], &family->stacks[runs[i].level]);
  }
  for (auto& [epoch, row] : rows) {
    family->matrix.push_back(std::move(row));
  }
}

FamilyStatus Describe(const Manifest::Family& live, const Inventory& stored) {
  FamilyStatus family;
  family.name = live.name;
  std::vector<Cell> cells;
  std::vector<Cell> runs;
  for (const auto& [number, table] : live.tables) {
    const StoredFile* file = stored.Find(kTableFile, number);
    const auto tier = static_cast<size_t>(file ? file->tier : Tier::kDisk);
    family.levels[table.level][tier].Add(table.meta.fd.GetFileSize());
    (table.level == 0 ? cells : runs)
        .push_back({&table.meta, "o#r"[tier], table.level});
  }
  Draw(cells, runs, live.comparator, &family);
  return family;
}

}  // namespace

Status GetStatus(const Target& target, DbStatus* status) {
  // A file has its link before the MANIFEST names it.
  Manifest manifest;
  const Status readable = manifest.Read(target.db_dir);
  Inventory stored;
  Status s = stored.Take(target);
  if (!s.ok()) {
    return s;
  }
  const ShaleFile& file = stored.shale_file;
  status->db_dir = stored.db_dir;
  status->tiered = stored.tiered;
  status->settings = file.settings;
  status->nvm_namespace = file.nvm_namespace;
  status->remote = file.remote.uri;
  status->remote_mirror = file.remote.mirror;
  status->copies = CountCopies(stored, readable.ok() ? &manifest : nullptr);
  status->remote_namespace = file.remote_id;
  if (!file.nvm_namespace.empty()) {
    DeviceInfo device;
    status->persistence =
        ProbeDevice(DirName(file.nvm_namespace), true, &device).ok()
            ? ToString(device.persistence)
            : "unknown";
  }
  for (const auto& [key, stored_file] : stored.files) {
    status->tiers[static_cast<size_t>(stored_file.tier)].Add(stored_file.bytes);
  }
  for (const Status& problem : {stored.usable, readable}) {
    if (!problem.ok()) {
      status->problems.push_back(problem.ToString());
    }
  }
  status->damaged = !readable.ok() || stored.reached.IsCorruption() ||
                    (stored.reached.ok() && !stored.usable.ok());
  if (readable.ok()) {
    for (const auto& [id, family] : manifest.families()) {
      status->families.push_back(Describe(family, stored));
    }
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
