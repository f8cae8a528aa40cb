#include "shale/settings.h"

#include "shale/db/settings.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {

Settings& Settings::Set(const char* key, std::string value) {
  values_[key] = std::move(value);
  return *this;
}

Settings& Settings::SetL0Size(uint64_t bytes) {
  return Set("l0_size", std::to_string(bytes));
}

Settings& Settings::SetNvmDir(const std::string& path) {
  return Set("nvm_dir", path);
}

Settings& Settings::SetNvmDirLimit(uint64_t bytes) {
  return Set("nvm_dir_limit", std::to_string(bytes));
}

Settings& Settings::SetNvmAllowVolatile(bool allow) {
  return Set("nvm_allow_volatile", allow ? "true" : "false");
}

Settings& Settings::SetNvmWal(bool in_nvm_dir) {
  return Set("nvm_wal", in_nvm_dir ? "true" : "false");
}

Settings& Settings::SetRemote(const std::string& uri) {
  return Set("remote", uri);
}

Settings& Settings::SetRemoteMinLevel(int level) {
  return Set("remote_min_level", std::to_string(level));
}

Settings& Settings::SetRemoteSecretFile(const std::string& path) {
  return Set("remote_secret_file", path);
}

Settings& Settings::SetRemoteTimeout(std::chrono::milliseconds timeout) {
  return Set("remote_timeout_ms", std::to_string(timeout.count()));
}

Status Settings::Update(const std::string& text) {
  ParsedSettings parsed;
  Status s = ParsedSettings::Parse(text, &parsed);
  if (!s.ok()) {
    return s;
  }
  for (const std::string& item : StringSplit(parsed.ToString(), ';')) {
    const size_t equals = item.find('=');
    values_[item.substr(0, equals)] = item.substr(equals + 1);
  }
  if (!parsed.only_under.empty()) {
    values_["only_under"] = parsed.only_under;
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
  return ParsedSettings::Parse(ToString(), &parsed);
}

std::string Settings::ToString() const {
  std::string text;
  for (const auto& [key, value] : values_) {
    text.append(text.empty() ? "" : ";").append(key).append("=").append(value);
  }
  return text;
}

}  // namespace ROCKSDB_NAMESPACE::shale
