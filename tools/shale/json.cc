#include <nlohmann/json.hpp>

#include "shale/tools/shale/report.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

using Object = nlohmann::ordered_json;

// Paths and names need not be UTF-8.
std::string Dump(const Object& object) {
  return object.dump(2, ' ', false, Object::error_handler_t::replace) + "\n";
}

Object ByTier(const AmountByTier& amounts) {
  Object object;
  for (const Tier tier : kTiers) {
    const Amount& amount = amounts[static_cast<size_t>(tier)];
    object[TierName(tier)] = {{"files", amount.files}, {"bytes", amount.bytes}};
  }
  return object;
}

Object Singles(const Copies& copies) {
  Object list = Object::array();
  for (const Copies::Single& single : copies.singles) {
    list.push_back({{"path", single.path},
                    {"server", single.server},
                    {"bytes", single.bytes}});
  }
  return list;
}

}  // namespace

std::string Json(const DbStatus& status) {
  Object families = Object::array();
  for (const FamilyStatus& family : status.families) {
    Object levels = Object::object();
    for (const auto& [level, amounts] : family.levels) {
      levels[std::to_string(level)] = ByTier(amounts);
    }
    Object stacks = Object::object();
    for (const auto& [level, line] : family.stacks) {
      stacks[std::to_string(level)] = line;
    }
    families.push_back({{"name", family.name},
                        {"levels", levels},
                        {"matrix", family.matrix},
                        {"stacks", stacks},
                        {"aligned", family.aligned}});
  }
  return Dump({{"db", status.db_dir},
               {"tiered", status.tiered},
               {"settings", status.settings},
               {"nvm_namespace", status.nvm_namespace},
               {"persistence", status.persistence},
               {"remote", status.remote},
               {"remote_mirror", status.remote_mirror},
               {"remote_namespace", status.remote_namespace},
               {"tiers", ByTier(status.tiers)},
               {"one_copy", Singles(status.copies)},
               {"servers_away", status.copies.away},
               {"column_families", families},
               {"problems", status.problems}});
}

std::string Json(const CheckResult& result) {
  return Dump({{"checked", ByTier(result.checked)},
               {"problems", result.problems},
               {"orphans", result.orphans},
               {"one_copy", Singles(result.copies)},
               {"servers_away", result.copies.away}});
}

std::string Json(const Drained& drained) {
  return Dump({{"copied", ByTier(drained.copied)}});
}

std::string Json(const std::vector<NamespaceStatus>& namespaces) {
  Object list = Object::array();
  for (const NamespaceStatus& space : namespaces) {
    list.push_back({{"id", space.id},
                    {"state", StateName(space.state)},
                    {"host", space.owner.host},
                    {"db", space.owner.db_path},
                    {"last_open", space.owner.last_open},
                    {"files", space.amount.files},
                    {"bytes", space.amount.bytes}});
  }
  return Dump({{"namespaces", list}});
}

std::string Json(const Moved& moved) {
  return Dump({{"files", moved.copied.files},
               {"bytes", moved.copied.bytes},
               {"settings", moved.settings}});
}

std::string Json(const Salvaged& salvaged) {
  Object tables = Object::array();
  for (const LostTable& table : salvaged.loss.tables) {
    tables.push_back({{"path", table.path},
                      {"column_family", table.family},
                      {"level", table.level},
                      {"bytes", table.bytes},
                      {"first_key_hex", Slice(table.first_key).ToString(true)},
                      {"last_key_hex", Slice(table.last_key).ToString(true)},
                      {"first_sequence", table.first_sequence},
                      {"last_sequence", table.last_sequence}});
  }
  return Dump({{"accepted", salvaged.accepted},
               {"media_damage", salvaged.loss.media},
               {"lost_tables", tables},
               {"lost_wals", salvaged.loss.wals}});
}

std::string Json(const Status& error) {
  return Dump({{"error", error.ToString()}});
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
