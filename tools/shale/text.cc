#include <algorithm>
#include <ctime>
#include <iomanip>
#include <sstream>

#include "shale/tools/shale/report.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

// A longer matrix shows its newest and its oldest rows.
constexpr size_t kRowsShown = 24;

std::string AmountText(const Amount& amount) {
  return SizeText(amount.bytes) + " in " + std::to_string(amount.files) +
         (amount.files == 1 ? " file" : " files");
}

std::string TiersText(const AmountByTier& amounts) {
  std::string text;
  for (const Tier tier : kTiers) {
    const Amount& amount = amounts[static_cast<size_t>(tier)];
    if (amount.files > 0) {
      text.append(text.empty() ? "" : ", ").append(TierName(tier)).append(" ");
      text.append(AmountText(amount));
    }
  }
  return text.empty() ? "nothing" : text;
}

std::string Lines(const char* label, const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    text.append(label).append(": ").append(item).append("\n");
  }
  return text;
}

std::string CopiesText(const Copies& copies) {
  std::map<std::string, Amount> by_server;
  for (const Copies::Single& single : copies.singles) {
    by_server[single.server].Add(single.bytes);
  }
  std::string text;
  for (const auto& [server, amount] : by_server) {
    text.append("one copy  ").append(AmountText(amount)).append(", only on ");
    text.append(server).append("\n");
  }
  return text + Lines("server away", copies.away);
}

std::string FamilyText(const FamilyStatus& family) {
  std::ostringstream out;
  out << "\ncolumn family " << family.name << "\n";
  for (const auto& [level, amounts] : family.levels) {
    out << "  L" << level << "  " << TiersText(amounts) << "\n";
  }
  const size_t rows = family.matrix.size();
  if (rows > 0) {
    out << "  the rows of L0, newest first (# nvm, o disk, r remote, "
        << (family.aligned ? "- the same file, . none"
                           : "not in columns: the comparator is unknown")
        << ")\n";
  }
  for (size_t i = 0; i < rows; ++i) {
    if (i == kRowsShown / 2 && rows > kRowsShown + 1) {
      out << "    (" << rows - kRowsShown << " more rows)\n";
      i = rows - kRowsShown / 2;
    }
    out << "    " << family.matrix[i] << "\n";
  }
  out << (family.stacks.empty() ? "" : "  the stacks of runs, newest first\n");
  for (const auto& [level, line] : family.stacks) {
    out << "    " << line << "  L" << level << "\n";
  }
  return out.str();
}

std::string TimeText(uint64_t seconds) {
  const auto time = static_cast<std::time_t>(seconds);
  std::tm parts{};
  std::ostringstream out;
  if (seconds > 0 && gmtime_r(&time, &parts) != nullptr) {
    out << std::put_time(&parts, "%F %H:%M");
  }
  return out.str();
}

}  // namespace

std::string SizeText(uint64_t bytes) {
  auto number = static_cast<double>(bytes);
  const char* unit = "B";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (number >= 1024) {
      number /= 1024;
      unit = larger;
    }
  }
  std::ostringstream out;
  out << std::fixed << std::setprecision(bytes < 1024 ? 0 : 1) << number << " "
      << unit;
  return out.str();
}

std::string Text(const DbStatus& status) {
  const auto amount = [&](Tier tier) {
    return AmountText(status.tiers[static_cast<size_t>(tier)]);
  };
  std::ostringstream out;
  out << "DB        " << status.db_dir << "\nsettings  "
      << (status.tiered ? status.settings : "none: a plain RocksDB directory")
      << "\ndisk      " << amount(Tier::kDisk) << "\n";
  if (!status.nvm_namespace.empty()) {
    out << "nvm       " << amount(Tier::kNvm) << ", in " << status.nvm_namespace
        << "\nmode      " << status.persistence << "\n";
  }
  if (!status.remote.empty()) {
    out << "remote    " << amount(Tier::kRemote) << ", in "
        << status.remote_namespace << " on " << status.remote << "\n";
  }
  if (!status.remote_mirror.empty()) {
    out << "mirror    " << status.remote_mirror << "\n"
        << CopiesText(status.copies);
  }
  for (const FamilyStatus& family : status.families) {
    out << FamilyText(family);
  }
  return out.str() + Lines("\nproblem", status.problems);
}

std::string Text(const CheckResult& result) {
  return "checked " + TiersText(result.checked) + "\n" +
         Lines("orphan, which the next open deletes", result.orphans) +
         CopiesText(result.copies) + Lines("problem", result.problems) +
         (result.problems.empty() && result.copies.away.empty() ? "ok\n" : "");
}

std::string Text(const Drained& drained) {
  return "copied in " + TiersText(drained.copied) +
         "\nThe DB is a plain RocksDB directory.\n";
}

std::string Text(const Moved& moved) {
  return "copied " + AmountText(moved.copied) +
         "\nOpen the DB with no settings, or with: " + moved.settings + "\n";
}

std::string Text(const std::vector<NamespaceStatus>& namespaces) {
  if (namespaces.empty()) {
    return "no namespaces\n";
  }
  std::ostringstream out;
  const auto row = [&](const std::string& id, const char* state,
                       const std::string& size, const std::string& time,
                       const std::string& db) {
    out << std::left << std::setw(34) << id << std::setw(11) << state
        << std::setw(12) << size << std::setw(18) << time << db << "\n";
  };
  row("NAMESPACE", "STATE", "SIZE", "LAST OPEN (UTC)", "DB");
  bool abandoned = false;
  for (const NamespaceStatus& space : namespaces) {
    const Owner& owner = space.owner;
    row(space.id, StateName(space.state), SizeText(space.amount.bytes),
        TimeText(owner.last_open),
        owner.db_path.empty() ? "unknown" : owner.host + ":" + owner.db_path);
    abandoned |= space.state == NamespaceStatus::State::kAbandoned;
  }
  if (abandoned) {
    out << "\nA DB that was moved or unmounted looks abandoned too. To delete "
           "a namespace,\nadd it to this command.\n";
  }
  return out.str();
}

std::string Text(const Salvaged& salvaged) {
  if (salvaged.loss.empty()) {
    return "Nothing is lost.\n";
  }
  struct Sum {
    Amount amount;
    SequenceNumber first = UINT64_MAX;
    SequenceNumber last = 0;
  };
  std::map<std::pair<std::string, int>, Sum> sums;
  for (const LostTable& table : salvaged.loss.tables) {
    Sum& sum = sums[{table.family, table.level}];
    sum.amount.Add(table.bytes);
    sum.first = std::min(sum.first, table.first_sequence);
    sum.last = std::max(sum.last, table.last_sequence);
  }
  std::ostringstream out;
  out << salvaged.loss.media << (salvaged.loss.media.empty() ? "" : "\n");
  for (const auto& [place, sum] : sums) {
    out << "lost from L" << place.second << " of column family " << place.first
        << ": " << AmountText(sum.amount) << ", with sequence numbers from "
        << sum.first << " to " << sum.last << "\n";
  }
  out << Lines("lost with the unflushed writes in it", salvaged.loss.wals)
      << "Keys may be gone, have older values, or be back after their "
         "deletion.\n--json lists the key ranges. "
      << (salvaged.accepted
              ? "The DB now opens without these files.\n"
              : "Nothing was changed: bring the tier back, restore a\nbackup, "
                "or go on without these files with --accept_loss.\n");
  return out.str();
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
