#include "shale/test/crash/machine.h"

#include <filesystem>

#include "rocksdb/listener.h"
#include "rocksdb/table_properties.h"
#include "rocksdb/utilities/checkpoint.h"
#include "shale/base/address_space.h"
#include "shale/db/scale.h"
#include "shale/db/settings.h"
#include "shale/env.h"
#include "shale/remote/server/store.h"
#include "shale/test/crash/recorder.h"
#include "shale/tools/shale/drain.h"
#include "shale/tools/shale/move.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

class Silence : public Logger {
 public:
  Silence() : Logger(HEADER_LEVEL) {}

  using Logger::Logv;
  void Logv(const char*, va_list) override {}
};

// It would take a thread.
class NoAutomaticRecovery : public EventListener {
  void OnErrorRecoveryBegin(BackgroundErrorReason, Status,
                            bool* automatic) override {
    *automatic = false;
  }
};

// Filling even the smallest matrix would make each state too slow to judge.
class Marker : public TablePropertiesCollectorFactory {
 public:
  explicit Marker(const bool* on) : on_(on) {}

  const char* Name() const override { return "Marker"; }
  TablePropertiesCollector* CreateTablePropertiesCollector(
      Context context) override {
    return *on_ && context.level_at_creation == 0 ? new Mark : nullptr;
  }

 private:
  class Mark : public TablePropertiesCollector {
    const char* Name() const override { return "Mark"; }
    Status AddUserKey(const Slice&, const Slice&, EntryType, SequenceNumber,
                      uint64_t) override {
      return Status::OK();
    }
    Status Finish(UserCollectedProperties*) override { return Status::OK(); }
    UserCollectedProperties GetReadableProperties() const override {
      return {};
    }
    bool NeedCompact() const override { return true; }
  };

  const bool* const on_;
};

}  // namespace

Machine::Machine(const Scenario& scenario) {
  Scale::OfProcess().upkeep = false;  // It would take a thread.
  const bool is_auto = scenario.script.find("auto") != std::string::npos;
  if (scenario.script.find("runs") != std::string::npos || is_auto) {
    slices_.emplace(kKiB / 2, /*job_bytes=*/24 * kKiB);
  }
  std::filesystem::create_directory(root_);
  PretendFileSystem(scenario.file_system);

  const auto uses = [&](const char* place) {
    return scenario.script.find(place) != std::string::npos;
  };
  for (const auto& [name, used] :
       {std::pair<std::string, bool>("server", uses("remote")),
        {"server2", uses("remote2") || uses("mirror")}}) {
    remote::ServerOptions server;
    server.listen = {UriOf(name)};
    server.dir = root_ + "/" + name;
    server.memory = 8 * kMiB;
    server.residency = remote::Residency::kNothing;
    server.use_io_uring = false;
    server.lease_grace = server.file_grace = {};
    server.collect_period = std::chrono::hours(1);
    server.log = [](const std::string&) {};
    if (used) {
      server_options_.push_back(server);
    }
  }

  options_.create_if_missing = true;
  options_.create_missing_column_families = true;
  options_.compression = is_auto ? kLZ4Compression : kNoCompression;
  options_.write_buffer_size = 64 * kKiB;
  options_.max_file_opening_threads = 1;
  options_.max_bgerror_resume_count = 0;
  options_.allow_fallocate = false;
  options_.stats_dump_period_sec = options_.stats_persist_period_sec = 0;
  options_.info_log = std::make_shared<Silence>();
  options_.info_log_level = HEADER_LEVEL;
  options_.listeners = {std::make_shared<NoAutomaticRecovery>()};
  options_.table_properties_collector_factories = {
      std::make_shared<Marker>(&marks_cells)};
  if (scenario.adjust != nullptr) {
    scenario.adjust(&options_);
  }

  const Entry dir = {Type::kDirectory, ""};
  Reset({{"/db", dir}, {"/nvm", dir}, {"/nvm2", dir}});
  if (scenario.script.find("destroy") != std::string::npos) {
    AddNeighbour();
  }
  first_image_ = ReadImage(root_);
}

Machine::~Machine() {
  Stop();
  PretendFileSystem(0);
  OverrideAddressSpaceLimit(std::nullopt);
}

// It has moved away, so its namespaces still give the path of the DB to come.
void Machine::AddNeighbour() {
  ASSERT_OK(Open("nvm+remote"));
  ASSERT_OK(db_->Put(WriteOptions(), "on", "the server"));
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  ASSERT_OK(db_->Put(WriteOptions(), "in", "a cell"));
  ASSERT_OK(db_->Flush(FlushOptions()));
  ASSERT_OK(Collect());
  EXPECT_GT(stats_["remote_files"], 0U);
  EXPECT_GT(stats_["cells"], 0U);
  stats_.clear();
  std::filesystem::rename(db_dir(), root_ + "/neighbour");
  std::filesystem::create_directory(db_dir());
  // It also keeps the directory, and so the DB's identity, from state to state.
  WriteFile(db_dir() + "/notes", "a user's own");
}

void Machine::Reset(const Image& image) {
  Stop();
  marks_cells = false;
  WriteImage(image, root_);
}

std::string Machine::SettingsFor(const std::string& places) const {
  const std::string nvm = "l0_size=4M;nvm_dir=" + root_;
  const std::map<std::string, std::string> settings = {
      {"l0", "l0_size=4M"},
      {"auto", "auto"},
      {"nvm", nvm + "/nvm"},
      {"runs2", "ablate=columns;max_runs=2"},
      {"runs3", "ablate=columns;max_runs=3"},
      {"runs6", "ablate=columns;max_runs=6"},
      {"nvm2", nvm + "/nvm2"},
      {"tight", nvm + "/nvm;nvm_dir_limit=96K"},
      {"remote", "remote_timeout_ms=5000;remote=" + UriOf("server")},
      {"remote2", "remote_timeout_ms=5000;remote=" + UriOf("server2")},
      // A server that is merely slow must not be left out.
      {"mirror", "remote_timeout_ms=120000;remote_mirror=" + UriOf("server2")}};
  std::string text;
  for (const std::string& place : StringSplit(places, '+')) {
    text += settings.at(place) + ";";
  }
  return text;
}

std::vector<ColumnFamilyDescriptor> Machine::Descriptors() const {
  return {{kDefaultColumnFamilyName, options_}, {"other", options_}};
}

std::string Machine::UriOf(const std::string& server) const {
  return "shm://" + dir_ / server;
}

std::string Machine::DirOf(const std::string& uri) const {
  return uri == UriOf("server2") ? "/server2" : "/server";
}

Status Machine::StartServer() {
  Status s;
  servers_.resize(server_options_.size());
  for (size_t i = 0; s.ok() && i < servers_.size(); ++i) {
    if (servers_[i] == nullptr) {
      s = remote::Server::Start(server_options_[i], &servers_[i]);
    }
  }
  return s;
}

Status Machine::Open(const std::string& places) {
  Status s = Close();
  if (s.ok()) {
    s = StartServer();
  }
  env_ = NewEnv(SettingsFor(places), &jobs_);
  options_.env = env_.get();
  DB* db = nullptr;
  if (s.ok()) {
    s = DB::Open(options_, db_dir(), Descriptors(), &families_, &db);
  }
  db_.reset(db);
  return s;
}

Status Machine::ReplaceCheckpoint() {
  std::filesystem::remove_all(checkpoint_dir());
  Checkpoint* checkpoint = nullptr;
  const Status s = Checkpoint::Create(db(), &checkpoint);
  const std::unique_ptr<Checkpoint> owner(checkpoint);
  return s.ok() ? owner->CreateCheckpoint(checkpoint_dir(), ~uint64_t{0}) : s;
}

Status Machine::OpenCheckpoint() {
  Status s = Close();
  options_.env = &jobs_;
  DB* db = nullptr;
  if (s.ok()) {
    s = DB::OpenForReadOnly(options_, checkpoint_dir(), Descriptors(),
                            &families_, &db);
  }
  db_.reset(db);
  return s;
}

Status Machine::Close() {
  if (db_ == nullptr) {
    return Status::OK();
  }
  std::map<std::string, std::string> stats;
  db_->GetMapProperty("shale.stats", &stats);
  for (const auto& [name, number] : stats) {
    stats_[name] = std::max<uint64_t>(stats_[name], std::stoull(number));
  }
  stats_["partial_merges"] = stats_["run_merges"] - stats_["full_merges"];
  for (ColumnFamilyHandle* family : std::exchange(families_, {})) {
    delete family;
  }
  return std::exchange(db_, nullptr)->Close();
}

void Machine::Stop() {
  Close().PermitUncheckedError();
  servers_.clear();
}

Status Machine::Drain() {
  Status s = Close();
  if (s.ok()) {
    s = StartServer();
  }
  admin::Target target;
  target.db_dir = db_dir();
  admin::AmountByTier copied;
  return s.ok() ? admin::Drain(target, nullptr, &copied) : s;
}

Status Machine::Move(const std::string& places) {
  ParsedSettings settings;
  Status s = Close();
  s.UpdateIfOk(ParsedSettings::Parse(SettingsFor(places), &settings));
  if (s.ok()) {
    s = StartServer();
  }
  admin::Target target;
  target.db_dir = db_dir();
  for (const std::string& place : {settings.nvm_dir, settings.remote}) {
    admin::Moved moved;
    s = s.ok() ? admin::Move(target, {place, "", {}}, nullptr, &moved) : s;
    stats_["moved_files"] += moved.copied.files;
  }
  return s;
}

Status Machine::Destroy() {
  Status s = Close();
  if (s.ok()) {
    s = StartServer();
  }
  options_.env = &jobs_;
  return s.ok() ? DestroyDB(db_dir(), options_) : s;
}

Status Machine::Collect() {
  Status s = Close();
  servers_.clear();
  for (const remote::ServerOptions& options : server_options_) {
    remote::ServerMetrics metrics;
    remote::Store store(options, &metrics, [](const remote::Blob&) {});
    s = s.ok() ? store.Open() : s;
    if (s.ok()) {
      store.Collect();
    }
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
