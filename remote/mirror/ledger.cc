#include "shale/remote/mirror/ledger.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr std::string_view kPartSuffix = ".part";

}  // namespace

std::string PartName(const std::string& name) {
  return name + std::string(kPartSuffix);
}

bool IsPartName(const std::string& name) {
  return Slice(name).ends_with(kPartSuffix);
}

bool Ledger::BeginWrite(const std::string& name) {
  if (files_.count(name) + dead_[0].count(name) + dead_[1].count(name) > 0) {
    return false;
  }
  files_[name].written = kBeingWritten;
  for (auto& dead : dead_) {
    dead.erase(PartName(name));
  }
  return true;
}

void Ledger::EndWrite(const std::string& name, BySide<bool> on, uint64_t size) {
  for (const size_t side : kBothSides) {
    if (!on[side]) {
      dead_[side].insert(PartName(name));
    }
  }
  const auto file = files_.find(name);
  if (file == files_.end() || (!on[0] && !on[1])) {
    Delete(name);
    return;
  }
  file->second = {on, size, ++clock_};
  Classify(name, file->second);
}

void Ledger::Delete(const std::string& name) {
  for (auto& dead : dead_) {
    dead.insert(name);
  }
  gaps_.erase(name);
  files_.erase(name);
}

void Ledger::DeleteAllBut(const std::set<std::string>& names) {
  for (auto it = files_.begin(); it != files_.end();) {
    const std::string name = (it++)->first;
    if (names.count(name) == 0) {
      Delete(name);
    }
  }
  // A server that is away may have those that no listing has shown.
  for (const std::string& name : names) {
    files_.try_emplace(name);
  }
  has_all_ = true;
}

void Ledger::TakeListing(size_t side, const std::vector<FileInfo>& files,
                         uint64_t asked) {
  for (auto& [name, file] : files_) {
    file.on[side] = file.on[side] && file.written > asked;
  }
  for (const FileInfo& listed : files) {
    const std::string& name = listed.name;
    if (IsPartName(name)) {
      const auto whole =
          files_.find(name.substr(0, name.size() - kPartSuffix.size()));
      if (whole == files_.end() || whole->second.written != kBeingWritten) {
        dead_[side].insert(name);
      }
    } else if (files_.count(name) == 0 &&
               (has_all_ || dead_[side].count(name) > 0)) {
      dead_[side].insert(name);
    } else if (File& file = files_[name]; file.written <= asked) {
      // Of two lengths, the lesser is that of a copy that was cut short.
      bool& on_other = file.on[OtherSide(side)];
      on_other = on_other && file.size >= listed.size;
      file.on[side] = !on_other || file.size == listed.size;
      file.size = on_other ? file.size : listed.size;
    }
  }
  for (const auto& [name, file] : files_) {
    Classify(name, file);
  }
}

std::optional<Ledger::Gap> Ledger::NextGap() {
  if (gaps_.empty()) {
    return std::nullopt;
  }
  const auto next = gaps_.upper_bound(last_gap_);
  last_gap_ = next == gaps_.end() ? *gaps_.begin() : *next;
  return Gap{last_gap_, files_.at(last_gap_).on[0] ? size_t{1} : size_t{0}};
}

void Ledger::NoteCopy(const std::string& name, size_t side, bool present) {
  if (const auto file = files_.find(name); file != files_.end()) {
    file->second.on[side] = present;
    Classify(name, file->second);
  }
}

void Ledger::AddLag(MirrorStats* stats) const {
  stats->lag_files += gaps_.size();
  for (const std::string& name : gaps_) {
    stats->lag_bytes += files_.at(name).size;
  }
}

void Ledger::Classify(const std::string& name, const File& file) {
  if (file.on[0] != file.on[1]) {
    gaps_.insert(name);
  } else {
    gaps_.erase(name);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
