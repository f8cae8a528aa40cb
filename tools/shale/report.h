// What the commands print, for people and as JSON.

#pragma once

#include <string>
#include <vector>

#include "shale/tools/shale/check.h"
#include "shale/tools/shale/gc.h"
#include "shale/tools/shale/move.h"
#include "shale/tools/shale/salvage.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

struct Drained {
  AmountByTier copied;
};

struct Salvaged {
  Loss loss;
  bool accepted = false;
};

// "1.5 MiB"
std::string SizeText(uint64_t bytes);

std::string Text(const DbStatus& status);
std::string Text(const CheckResult& result);
std::string Text(const Drained& drained);
std::string Text(const std::vector<NamespaceStatus>& namespaces);
std::string Text(const Moved& moved);
std::string Text(const Salvaged& salvaged);

std::string Json(const DbStatus& status);
std::string Json(const CheckResult& result);
std::string Json(const Drained& drained);
std::string Json(const std::vector<NamespaceStatus>& namespaces);
std::string Json(const Moved& moved);
std::string Json(const Salvaged& salvaged);
std::string Json(const Status& error);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
