#include "shale/base/record.h"

#include <fcntl.h>

#include <charconv>
#include <sstream>

#include "shale/base/posix.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr char kVersionKey[] = "format_version";
constexpr size_t kMaxRecordSize = 1 << 20;

std::string Escape(const std::string& value) {
  std::string text;
  for (const char c : value) {
    text += c == '\n' ? "\\n" : c == '\\' ? "\\\\" : std::string(1, c);
  }
  return text;
}

std::string Unescape(const std::string& text) {
  std::string value;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '\\' && i + 1 < text.size();
    i += escaped ? 1 : 0;
    value += escaped && text[i] == 'n' ? '\n' : text[i];
  }
  return value;
}

}  // namespace

IOStatus Record::Read(const std::string& path, uint64_t newest_version) {
  path_ = path;
  fields_.clear();
  std::string text;
  IOStatus s = ReadSmallFile(path, kMaxRecordSize, &text);
  if (!s.ok()) {
    return s;
  }
  // As an editor may have left it.
  if (StartsWith(text, "\xEF\xBB\xBF")) {
    text.erase(0, 3);
  }
  std::string stray_line;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (StartsWith(line, "#")) {
      continue;
    }
    const size_t equals = line.find('=');
    if (equals != std::string::npos) {
      Add(trim(line.substr(0, equals)),
          Unescape(trim(line.substr(equals + 1))));
    } else if (line.find_first_not_of(" \t\r") != std::string::npos) {
      stray_line = line;
    }
  }
  uint64_t version = 0;
  s = GetNumber(kVersionKey, &version);
  if (s.ok() && version > newest_version) {
    return IOStatus::NotSupported(
        path + " has format version " + std::to_string(version) +
        ", and this Shale reads up to " + std::to_string(newest_version) +
        "; use a newer Shale");
  }
  if (s.ok() && !stray_line.empty()) {
    return IOStatus::Corruption(path, "not a key=value line: " + stray_line);
  }
  return s;
}

IOStatus Record::Replace(const std::string& path, uint64_t version) const {
  return ReplaceFile(path, Encode(version));
}

IOStatus Record::Overwrite(const std::string& path, uint64_t version) const {
  const std::string text = Encode(version);
  Descriptor fd;
  IOStatus s = OpenFile(path, O_WRONLY, &fd);
  if (s.ok()) {
    s = WriteAt(fd, path, 0, text);
  }
  if (s.ok()) {
    s = Resize(fd, path, text.size());
  }
  return s.ok() ? SyncFile(fd, path) : s;
}

std::string Record::Get(const std::string& key) const {
  const auto it = fields_.find(key);
  return it == fields_.end() ? "" : it->second;
}

std::vector<std::string> Record::GetAll(const std::string& key) const {
  std::vector<std::string> values;
  for (auto [it, end] = fields_.equal_range(key); it != end; ++it) {
    values.push_back(it->second);
  }
  return values;
}

IOStatus Record::GetNumber(const std::string& key, uint64_t* number) const {
  const std::string text = Get(key);
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, *number);
  return error == std::errc() && stop == end
             ? IOStatus::OK()
             : IOStatus::Corruption(path_, "has no valid " + key);
}

std::string Record::Encode(uint64_t version) const {
  std::string text = kVersionKey + ("=" + std::to_string(version)) + "\n";
  for (const auto& [key, value] : fields_) {
    text += key + "=" + Escape(value) + "\n";
  }
  return text;
}

}  // namespace ROCKSDB_NAMESPACE::shale
