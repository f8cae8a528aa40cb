// shale: looks after a DB's tiers.

#include <gflags/gflags.h>
#include <unistd.h>

#include <chrono>
#include <iostream>

#include "rocksdb/version.h"
#include "shale/base/home.h"
#include "shale/tools/shale/drain.h"
#include "shale/tools/shale/report.h"
#include "util/string_util.h"

DEFINE_bool(json, false, "");
DEFINE_bool(accept_loss, false, "");
DEFINE_bool(disposable, false, "");
DEFINE_string(remote, "", "");
DEFINE_string(remote_mirror, "", "");
DEFINE_string(new_secret_file, "", "");
DEFINE_string(secret_file, "", "");
DEFINE_string(data_dirs, "", "");
DEFINE_bool(h, false, "");
DECLARE_bool(help);
DECLARE_bool(version);

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

constexpr char kUsage[] = R"(Usage: shale COMMAND [OPTION]...

  status DB_DIR         bytes in each tier, the persistence mode and the matrix
  check DB_DIR          verify each live file in each tier
  drain DB_DIR          make a closed DB a plain RocksDB directory; safe to
                        interrupt and to run again
  move DB_DIR NVM_DIR|URI [MIRROR_URI]
                        take a closed DB's tier to another nvm_dir or other
                        servers; safe to interrupt and to run again
  salvage DB_DIR        say what a lost tier took with it; with --accept_loss,
                        make the DB open without it
  gc NVM_DIR|URI [NAMESPACE]...
                        list the namespaces, and delete only those named; with
                        --disposable, also those of removed disposable DBs

  --json                print one JSON object
  --remote=URI          the DB's server, if its address has changed
  --remote_mirror=URI   the same for its mirror
  --new_secret_file=FILE
                        the secret of move's servers, if it is not the DB's;
                        empty for none
  --secret_file=FILE    the secret of the server in --remote, or in gc's URI
  --data_dirs=DIR,...   any wal_dir, db_paths or cf_paths that the DB's SHALE
                        file does not name
  --help, --version

status and check write nothing, and work on an open DB.

Exit status: 0 all is well; 1 the command could not be carried out; 2 it found
damage or loss; 3 the DB or namespace is in use.
)";

enum ExitStatus { kOk = 0, kFailed = 1, kDamaged = 2, kInUse = 3 };

// On a terminal one line is rewritten; elsewhere a line is added now and then.
class ProgressLine {
 public:
  Progress Callback(const char* verb) {
    return [this, verb](uint64_t done, uint64_t total) {
      const auto now = std::chrono::steady_clock::now();
      if (now - last_ >= std::chrono::milliseconds(terminal_ ? 250 : 5000)) {
        last_ = now;
        shown_ = true;
        std::cerr << (terminal_ ? "\r\033[K" : "") << verb << " "
                  << SizeText(done) << " of " << SizeText(total)
                  << (terminal_ ? "" : "\n");
      }
    };
  }

  void Erase() const { std::cerr << (terminal_ && shown_ ? "\r\033[K" : ""); }

 private:
  const bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  std::chrono::steady_clock::time_point last_ =
      std::chrono::steady_clock::now();
};

int Fail(const Status& s) {
  std::cerr << "shale: "
            << (s.IsInvalidArgument() || s.IsBusy() ? s.getState()
                                                    : s.ToString())
            << "\n";
  std::cout << (FLAGS_json ? Json(s) : "");
  return s.IsBusy() ? kInUse : s.IsCorruption() ? kDamaged : kFailed;
}

int UsageError(const std::string& message) {
  return Fail(Status::InvalidArgument(message + " (see --help)"));
}

template <class Result>
int Finish(const Status& s, const Result& result, bool damaged = false) {
  if (!s.ok()) {
    return Fail(s);
  }
  std::cout << (FLAGS_json ? Json(result) : Text(result));
  return damaged ? kDamaged : kOk;
}

int RunOnDb(const std::string& command, const Target& target) {
  ProgressLine line;
  if (command == "status") {
    DbStatus status;
    const Status s = GetStatus(target, &status);
    const int code = Finish(s, status, status.damaged);
    const bool whole = status.problems.empty() && status.copies.away.empty();
    return code == kOk && !whole ? kFailed : code;
  }
  if (command == "check") {
    CheckResult result;
    const Status s = Check(target, line.Callback("checked"), &result);
    line.Erase();
    const int code = Finish(s, result, !result.problems.empty());
    return code == kOk && !result.copies.away.empty() ? kFailed : code;
  }
  if (command == "drain") {
    Drained drained;
    const Status s = Drain(target, line.Callback("copied"), &drained.copied);
    line.Erase();
    return Finish(s, drained);
  }
  Salvaged salvaged{{}, FLAGS_accept_loss};
  const Status s = Salvage(target, salvaged.accepted, &salvaged.loss);
  return Finish(s, salvaged, !salvaged.accepted && !salvaged.loss.empty());
}

int RunMove(const std::vector<std::string>& words, const Target& target) {
  Destination to = {words[2], words.size() > 3 ? words[3] : "", {}};
  if (!gflags::GetCommandLineFlagInfoOrDie("new_secret_file").is_default) {
    to.secret_file = FLAGS_new_secret_file;
  }
  ProgressLine line;
  Moved moved;
  const Status s = Move(target, to, line.Callback("copied"), &moved);
  line.Erase();
  return Finish(s, moved);
}

int Main(const std::vector<std::string>& words) {
  if (FLAGS_help || FLAGS_h || (words.size() == 1 && words[0] == "help")) {
    std::cout << kUsage;
    return kOk;
  }
  if (FLAGS_version) {
    std::cout << "Shale " SHALE_VERSION ", on RocksDB "
              << GetRocksVersionAsString() << "\n";
    return kOk;
  }
  if (words.empty()) {
    std::cerr << kUsage;
    return kFailed;
  }
  const std::string& command = words[0];
  const std::string secret_file = ExpandHome(FLAGS_secret_file);
  if (command == "gc") {
    if (words.size() < 2) {
      return UsageError("gc takes an nvm_dir or a server's URI");
    }
    std::vector<NamespaceStatus> namespaces;
    const Status s =
        CollectGarbage(words[1], secret_file, {words.begin() + 2, words.end()},
                       FLAGS_disposable, &namespaces);
    return Finish(s, namespaces);
  }
  if (command != "status" && command != "check" && command != "drain" &&
      command != "move" && command != "salvage") {
    return UsageError("unknown command '" + command + "'");
  }
  if (FLAGS_disposable) {
    return UsageError("--disposable is for gc");
  }
  if (command == "move" && words.size() != 3 && words.size() != 4) {
    return UsageError(
        "move takes a DB directory, and an nvm_dir or one or two URIs");
  }
  if (command != "move" && words.size() != 2) {
    return UsageError(command + " takes one DB directory");
  }
  if (FLAGS_remote.empty() && FLAGS_remote_mirror.empty() &&
      !FLAGS_secret_file.empty()) {
    return UsageError("--secret_file needs --remote");
  }
  Target target = {words[1], {FLAGS_remote, secret_file, {}}, {}};
  target.server.mirror = FLAGS_remote_mirror;
  for (const std::string& dir : StringSplit(FLAGS_data_dirs, ',')) {
    target.data_dirs.push_back(ExpandHome(dir));
  }
  return command == "move" ? RunMove(words, target) : RunOnDb(command, target);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::admin

int main(int argc, char** argv) {
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, /*remove_flags=*/true);
  return ROCKSDB_NAMESPACE::shale::admin::Main({argv + 1, argv + argc});
}
