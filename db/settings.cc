#include "shale/db/settings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <sstream>

#include "shale/base/home.h"
#include "shale/base/posix.h"
#include "shale/base/size.h"
#include "shale/remote/client.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr char kAuto[] = "auto";
constexpr char kBlank[] = " \t\r\n";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string Trim(const std::string& text) {
  const size_t first = text.find_first_not_of(kBlank);
  return first == std::string::npos
             ? ""
             : text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::string Lower(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  return text;
}

bool IsQuote(char c) { return c == '"' || c == '\''; }

// An environment file or a unit may hand over quotes that a shell would drop.
std::string Unquote(const std::string& text) {
  return text.size() >= 2 && IsQuote(text[0]) && text.back() == text[0]
             ? Trim(text.substr(1, text.size() - 2))
             : text;
}

Status Bad(const std::string& key, const std::string& value,
           const std::string& advice) {
  return Status::InvalidArgument(key + "=" + value + " " + advice);
}

// The kinds of value. Parse returns what is wrong with `text`, if anything, and
// Print gives nothing for a value that is not set.

struct Size {
  static std::string Parse(const std::string& text,
                           std::optional<uint64_t>* size) {
    *size = ParseSize(text);
    return *size ? ""
                 : "is not a size; write a number with an optional unit, such "
                   "as 512M or 8G";
  }
  static std::string Print(std::optional<uint64_t> size) {
    const char* unit = "";
    for (const char* larger : {"K", "M", "G", "T"}) {
      if (size > 0U && *size % 1024 == 0) {
        *size /= 1024;
        unit = larger;
      }
    }
    return size ? std::to_string(*size) + unit : "";
  }
};

struct SizeOrAuto {
  static std::string Parse(const std::string& text,
                           std::optional<uint64_t>* size) {
    *size = kAutoL0Size;
    const std::string error =
        Lower(text) == kAuto ? "" : Size::Parse(text, size);
    return error.empty() ? "" : error + ", or auto";
  }
  static std::string Print(std::optional<uint64_t> size) {
    return size == kAutoL0Size ? kAuto : Size::Print(size);
  }
};

struct Flag {
  static std::string Parse(const std::string& typed,
                           std::optional<bool>* flag) {
    const std::string text = Lower(typed);
    *flag = text == "true" || text == "1";
    return *flag == true || text == "false" || text == "0"
               ? ""
               : "is not a boolean; write true or false";
  }
  static std::string Print(std::optional<bool> flag) {
    return !flag ? "" : *flag ? "true" : "false";
  }
};

struct Number {
  Number(uint64_t from, uint64_t to) : least(from), most(to) {}

  std::string Parse(const std::string& text,
                    std::optional<uint64_t>* number) const {
    const char* const end = text.data() + text.size();
    const auto [stop, error] =
        std::from_chars(text.data(), end, number->emplace());
    return error == std::errc() && stop == end && *number >= least &&
                   *number <= most
               ? ""
               : "is not a whole number from " + std::to_string(least) +
                     " to " + std::to_string(most);
  }
  static std::string Print(std::optional<uint64_t> number) {
    return number ? std::to_string(*number) : "";
  }

  uint64_t least;
  uint64_t most;
};

struct Path {
  static std::string Parse(const std::string& text, std::string* path) {
    if (text.empty()) {
      return "has no path; give one, or leave the key out";
    }
    const std::string expanded = ExpandHome(text);
    if (std::error_code error;
        (IsQuote(text[0]) || expanded[0] == '~' || text[0] == '$') &&
        !std::filesystem::exists(text.substr(0, text.find('/')), error)) {
      return std::string("starts with a ") + text[0] +
             " that Shale cannot resolve; write the whole path";
    }
    *path = Canonical(expanded);
    return path->find(';') == std::string::npos
               ? ""
               : "is " + *path + ", which has a ';' in it; use another path";
  }
  static std::string Print(const std::string& path) { return path; }
};

struct Uri : Path {
  static std::string Parse(const std::string& text, std::string* uri) {
    const IOStatus s = remote::ValidateUri(*uri = text);
    return s.ok() ? "" : std::string("is a ") + s.getState();
  }
};

struct Parts {
  static std::string Parse(const std::string& text,
                           std::set<std::string>* parts) {
    const std::set<std::string> known = {"columns",  "filters",    "hints",
                                         "memtable", "row_index",  "stacks",
                                         "vectors",  "wide_levels"};
    parts->clear();
    for (const std::string& word : StringSplit(text, ',')) {
      if (known.count(*parts->insert(Trim(word)).first) == 0) {
        return "must list only some of " + Print(known);
      }
    }
    return "";
  }
  static std::string Print(const std::set<std::string>& parts) {
    std::string text;
    for (const std::string& part : parts) {
      text += (text.empty() ? "" : ",") + part;
    }
    return text;
  }
};

// Calls `visit` with the key, the kind and the field of each setting.
template <class Fields, class Visitor>
void ForEachSetting(Fields& fields, const Visitor& visit) {
#define SHALE_VISIT(key, kind) visit(#key, kind, fields.key);
#define SHALE_VISIT_TYPED(key, kind, ...) SHALE_VISIT(key, kind)
  SHALE_SETTINGS(SHALE_VISIT_TYPED, SHALE_VISIT)
}

Status Assign(const std::string& key, const std::string& value,
              ParsedSettings* settings) {
  std::optional<std::string> error;
  std::string keys;
  ForEachSetting(*settings, [&](const char* name, auto kind, auto& field) {
    keys.append(keys.empty() ? "" : ", ").append(name);
    if (key == name) {
      error = kind.Parse(value, &field);
    }
  });
  if (!error && Lower(key).rfind(kAuto, 0) == 0) {
    return Bad(key, value, "is no setting; auto stands alone, before a ';'");
  }
  if (!error) {
    return Status::InvalidArgument("unknown key '" + key + "'; the keys are " +
                                   keys);
  }
  return error->empty() ? Status::OK() : Bad(key, value, *error);
}

}  // namespace

Status ParsedSettings::Parse(const std::string& text,
                             ParsedSettings* settings) {
  *settings = ParsedSettings();
  const size_t start =
      text.rfind(kByteOrderMark, 0) == 0 ? kByteOrderMark.size() : 0;
  std::istringstream items(Unquote(Trim(text.substr(start))));
  for (std::string item; std::getline(items, item, ';');) {
    if (Lower(Unquote(Trim(item))) == kAuto) {
      item = std::string("l0_size=") + kAuto;
    }
    const size_t equals = item.find('=');
    if (equals == std::string::npos && !Trim(item).empty()) {
      return Status::InvalidArgument(
          "'" + Trim(item) +
          "' has no value; write auto, or key=value;key=value");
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
             : Bad("l0_size", Size::Print(l0_size),
                   "is too small; give 4M or more, or leave the key out");
}

std::vector<std::pair<std::string, std::string>> ParsedSettings::Items() const {
  std::vector<std::pair<std::string, std::string>> items;
  ForEachSetting(*this, [&](const char* key, auto kind, const auto& field) {
    if (std::string value = kind.Print(field); !value.empty()) {
      items.emplace_back(key, std::move(value));
    }
  });
  return items;
}

std::string ParsedSettings::ToString() const {
  std::string text;
  for (const auto& [key, value] : Items()) {
    if (key != "only_under") {
      text.append(text.empty() ? "" : ";").append(key + "=").append(value);
    }
  }
  return text;
}

RemoteServer ServerOf(const ParsedSettings& settings) {
  RemoteServer server{
      settings.remote, settings.remote_secret_file, {}, /*awaited=*/true};
  server.mirror = settings.remote_mirror;
  if (settings.remote_timeout_ms) {
    server.timeout = std::chrono::milliseconds(*settings.remote_timeout_ms);
  }
  return server;
}

Status ParsedSettings::CheckWhole() const {
  if (remote_mirror.empty() || (!remote.empty() && remote != remote_mirror)) {
    return Status::OK();
  }
  return Bad("remote_mirror", remote_mirror,
             remote.empty() ? "is a second server; name the first in remote"
                            : "is also remote; a mirror needs two servers");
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
