#include "shale/settings.h"

#include "shale/db/settings.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

std::string AsText(const std::string& text) { return text; }
std::string AsText(bool flag) { return flag ? "true" : "false"; }
std::string AsText(int number) { return std::to_string(number); }
std::string AsText(uint64_t number) { return std::to_string(number); }
std::string AsText(std::chrono::milliseconds time) {
  return std::to_string(time.count());
}

}  // namespace

Settings& Settings::Set(const char* key, std::string value) {
  values_[key] = std::move(value);
  return *this;
}

#define SHALE_SETTER(key, kind, Setter, Type, CType) \
  Settings& Settings::Setter(Type value) { return Set(#key, AsText(value)); }
#define SHALE_NO_SETTER(key, kind)
SHALE_SETTINGS(SHALE_SETTER, SHALE_NO_SETTER)

Settings& Settings::SetAutoL0Size() { return Set("l0_size", "auto"); }

Status Settings::Update(const std::string& text) {
  ParsedSettings parsed;
  Status s = ParsedSettings::Parse(text, &parsed);
  if (!s.ok()) {
    return s;
  }
  for (const auto& [key, value] : parsed.Items()) {
    values_[key] = value;
  }
  return s;
}

Status Settings::Validate() const {
  for (const auto& [key, value] : values_) {
    if (value.find(';') != std::string::npos) {
      return Status::InvalidArgument(key, value + " has a ';' in it");
    }
  }
  ParsedSettings parsed;
  const Status s = ParsedSettings::Parse(ToString(), &parsed);
  return s.ok() ? parsed.CheckWhole() : s;
}

std::string Settings::ToString() const {
  std::string text;
  for (const auto& [key, value] : values_) {
    text.append(text.empty() ? "" : ";").append(key).append("=").append(value);
  }
  return text;
}

}  // namespace ROCKSDB_NAMESPACE::shale
