#include "shale/db/settings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <sstream>

#include "shale/nvm_l0/posix.h"
#include "shale/remote/client.h"
#include "shale/remote/home.h"
#include "shale/remote/size.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr char kBlank[] = " \t\r\n";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string Trim(const std::string& text) {
  const size_t first = text.find_first_not_of(kBlank);
  return first == std::string::npos
             ? ""
             : text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

bool IsQuote(char c) { return c == '"' || c == '\''; }

// An environment file or a unit may hand over quotes that a shell would drop.
std::string Unquote(const std::string& text) {
  return text.size() >= 2 && IsQuote(text[0]) && text.back() == text[0]
             ? Trim(text.substr(1, text.size() - 2))
             : text;
}

std::string Lower(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  return text;
}

Status Bad(const std::string& key, const std::string& value,
           const std::string& advice) {
  return Status::InvalidArgument(key + "=" + value + " " + advice);
}

Status Assign(const std::string& key, const std::string& value,
              std::optional<uint64_t>* size) {
  *size = remote::ParseSize(value);
  return *size ? Status::OK()
               : Bad(key, value,
                     "is not a size; write a number with an optional unit, "
                     "such as 512M or 8G");
}

Status Assign(const std::string& key, const std::string& value,
              std::optional<bool>* flag) {
  const std::string word = Lower(value);
  if (word != "true" && word != "1" && word != "false" && word != "0") {
    return Bad(key, value, "is not a boolean; write true or false");
  }
  *flag = word == "true" || word == "1";
  return Status::OK();
}

Status AssignNumber(const std::string& key, const std::string& value,
                    uint64_t least, uint64_t most,
                    std::optional<uint64_t>* number) {
  const char* const end = value.data() + value.size();
  const auto [stop, error] =
      std::from_chars(value.data(), end, number->emplace());
  return error == std::errc() && stop == end && *number >= least &&
                 *number <= most
             ? Status::OK()
             : Bad(key, value,
                   "is not a whole number from " + std::to_string(least) +
                       " to " + std::to_string(most));
}

Status AssignPath(const std::string& key, const std::string& value,
                  std::string* path) {
  if (value.empty()) {
    return Bad(key, value, "has no path; give one, or leave the key out");
  }
  const std::string expanded = remote::ExpandHome(value);
  if (std::error_code error;
      (IsQuote(value[0]) || expanded[0] == '~' || value[0] == '$') &&
      !std::filesystem::exists(value.substr(0, value.find('/')), error)) {
    return Bad(key, value,
               std::string("starts with a ") + value[0] +
                   " that Shale cannot resolve; write the whole path");
  }
  *path = Canonical(expanded);
  return path->find(';') == std::string::npos
             ? Status::OK()
             : Bad(key, *path, "has a ';' in it; use another path");
}

Status Assign(const std::string& key, const std::string& value,
              std::set<std::string>* parts) {
  parts->clear();
  for (const std::string& word : StringSplit(value, ',')) {
    const std::string part = Trim(word);
    if (part != "columns" && part != "wide_levels" && part != "hints" &&
        part != "filters" && part != "vectors" && part != "row_index") {
      return Bad(key, value,
                 "must list only columns, wide_levels, hints, filters, "
                 "vectors or row_index");
    }
    parts->insert(part);
  }
  return Status::OK();
}

Status Assign(const std::string& key, const std::string& value,
              ParsedSettings* to) {
  if (key == "ablate") {
    return Assign(key, value, &to->ablate);
  }
  if (key == "l0_size") {
    return Assign(key, value, &to->l0_size);
  }
  if (key == "nvm_dir") {
    return AssignPath(key, value, &to->nvm_dir);
  }
  if (key == "nvm_dir_limit") {
    return Assign(key, value, &to->nvm_dir_limit);
  }
  if (key == "nvm_allow_volatile") {
    return Assign(key, value, &to->nvm_allow_volatile);
  }
  if (key == "nvm_wal") {
    return Assign(key, value, &to->nvm_wal);
  }
  if (key == "only_under") {
    return AssignPath(key, value, &to->only_under);
  }
  if (key == "remote") {
    to->remote = value;
    const IOStatus s = remote::ValidateUri(value);
    return s.ok() ? Status::OK() : Status::InvalidArgument(key, s.getState());
  }
  if (key == "remote_min_level") {
    return AssignNumber(key, value, 0, 100, &to->remote_min_level);
  }
  if (key == "remote_secret_file") {
    return AssignPath(key, value, &to->remote_secret_file);
  }
  if (key == "remote_timeout_ms") {
    return AssignNumber(key, value, 1, 86'400'000, &to->remote_timeout_ms);
  }
  return Status::InvalidArgument(
      "unknown key '" + key +
      "'; the keys are l0_size, nvm_dir, nvm_dir_limit, nvm_allow_volatile, "
      "nvm_wal, remote, remote_min_level, remote_secret_file, "
      "remote_timeout_ms, only_under and ablate");
}

std::string SizeToString(uint64_t size) {
  const char* unit = "";
  for (const char* larger : {"K", "M", "G", "T"}) {
    if (size == 0 || size % 1024 != 0) {
      break;
    }
    size /= 1024;
    unit = larger;
  }
  return std::to_string(size) + unit;
}

}  // namespace

Status ParsedSettings::Parse(const std::string& text,
                             ParsedSettings* settings) {
  *settings = ParsedSettings();
  const size_t start =
      text.rfind(kByteOrderMark, 0) == 0 ? kByteOrderMark.size() : 0;
  std::istringstream items(Unquote(Trim(text.substr(start))));
  for (std::string item; std::getline(items, item, ';');) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos && !Trim(item).empty()) {
      return Status::InvalidArgument(
          "'" + Trim(item) + "' has no value; write key=value;key=value");
    }
    if (equals != std::string::npos) {
      Status s = Assign(Trim(item.substr(0, equals)),
                        Unquote(Trim(item.substr(equals + 1))), settings);
      if (!s.ok()) {
        return s;
      }
    }
  }
  const uint64_t l0_size = settings->l0_size.value_or(kMinL0Size);
  return l0_size >= kMinL0Size
             ? Status::OK()
             : Bad("l0_size", SizeToString(l0_size),
                   "is too small; give 4M or more, or leave the key out");
}

std::string ParsedSettings::ToString() const {
  std::string text;
  const auto add = [&](const char* key, const std::string& value) {
    text += (text.empty() ? "" : ";") + (key + ("=" + value));
  };
  if (l0_size) {
    add("l0_size", SizeToString(*l0_size));
  }
  if (!nvm_dir.empty()) {
    add("nvm_dir", nvm_dir);
  }
  if (nvm_dir_limit) {
    add("nvm_dir_limit", SizeToString(*nvm_dir_limit));
  }
  if (nvm_allow_volatile) {
    add("nvm_allow_volatile", *nvm_allow_volatile ? "true" : "false");
  }
  if (nvm_wal) {
    add("nvm_wal", *nvm_wal ? "true" : "false");
  }
  if (!remote.empty()) {
    add("remote", remote);
  }
  if (remote_min_level) {
    add("remote_min_level", std::to_string(*remote_min_level));
  }
  if (!remote_secret_file.empty()) {
    add("remote_secret_file", remote_secret_file);
  }
  if (remote_timeout_ms) {
    add("remote_timeout_ms", std::to_string(*remote_timeout_ms));
  }
  std::string parts;
  for (const std::string& part : ablate) {
    parts += (parts.empty() ? "" : ",") + part;
  }
  if (!parts.empty()) {
    add("ablate", parts);
  }
  return text;
}

RemoteServer ServerOf(const ParsedSettings& settings) {
  RemoteServer server{
      settings.remote, settings.remote_secret_file, {}, /*awaited=*/true};
  if (settings.remote_timeout_ms) {
    server.timeout = std::chrono::milliseconds(*settings.remote_timeout_ms);
  }
  return server;
}

bool ParsedSettings::Covers(const std::string& db_dir) const {
  return only_under.empty() || only_under == "/" ||
         StartsWith(Canonical(db_dir) + "/", only_under + "/");
}

Status ParsedSettings::CheckScope(const std::string& db_dir) const {
  std::error_code error;
  return Covers(db_dir) || std::filesystem::is_directory(only_under, error)
             ? Status::OK()
             : Bad("only_under", only_under,
                   "names no directory; correct it, or create that directory");
}

}  // namespace ROCKSDB_NAMESPACE::shale
