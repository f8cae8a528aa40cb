// Opens and closes a DB.

#include "shale/hooks/lifecycle.h"

#include <sys/stat.h>

#include <cinttypes>
#include <cstdlib>

#include "monitoring/instrumented_mutex.h"
#include "shale/base/cpu.h"
#include "shale/db/instance.h"
#include "shale/db/overrides.h"
#include "shale/env/requests.h"
#include "shale/env/settings_file_system.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr char kStatsProperty[] = "shale.stats";

// What an open has found out before it changes anything.
struct Findings {
  std::optional<std::string> db_dir;
  std::optional<ParsedSettings> settings;  // Nothing for a stock DB.
  const char* source = "";
  std::string nvm_namespace;  // As the SHALE file has it.
  std::optional<DeviceInfo> device;
  std::shared_ptr<RemoteTier> remote;  // For a read-only open.
};

const SettingsFileSystem* FindCarrier(Env* env) {
  // A legacy wrapper hides the file system of the Env that it wraps.
  while (env != nullptr) {
    if (const auto* fs =
            env->GetFileSystem()->CheckedCast<SettingsFileSystem>()) {
      return fs;
    }
    const auto* wrapper = dynamic_cast<EnvWrapper*>(env);
    env = wrapper == nullptr ? nullptr : wrapper->target();
  }
  return nullptr;
}

Status Parse(const std::string& text, const char* source, Findings* found) {
  found->source = source;
  Status s = ParsedSettings::Parse(text, &found->settings.emplace());
  s.UpdateIfOk(found->settings->CheckWhole());
  return s.ok()
             ? s
             : Status::InvalidArgument(
                   std::string("Shale settings from ") + source, s.getState());
}

Status FindSettings(Env* env, const std::string& dbname, Findings* found) {
  ShaleFile file;
  Status s =
      found->db_dir ? file.Read(*found->db_dir) : IOStatus::PathNotFound();
  const bool has_file = s.ok();
  if (!has_file && !s.IsPathNotFound()) {
    return s;
  }
  s = Status::OK();
  found->nvm_namespace = file.nvm_namespace;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable.
  const char* variable = std::getenv("SHALE_OPTIONS");
  if (const SettingsFileSystem* carrier = FindCarrier(env)) {
    s = Parse(carrier->settings(), "the Env", found);
  } else if (variable != nullptr &&
             variable[strspn(variable, " \t\r\n")] != 0) {
    s = Parse(variable, "SHALE_OPTIONS", found);
  }
  if (s.ok() && found->settings) {
    s = found->settings->CheckScope(found->db_dir.value_or(dbname));
  }
  if (!s.ok()) {
    return s;
  }
  if (found->settings &&
      (!found->settings->Covers(found->db_dir.value_or(dbname)) ||
       (!has_file && found->settings->ToString().empty()))) {
    found->settings.reset();
  }
  return !found->settings && has_file
             ? Parse(file.settings, "the SHALE file", found)
             : s;
}

// A writable open comes here twice: before it has the LOCK file, and with it.
enum class Step { kCheck, kWrite, kRead };

Status Examine(Env* env, const std::string& dbname, Step step,
               Findings* found) {
  Status s = CheckCpu();
  if (s.ok()) {
    s = ResolveDirectory(env->GetFileSystem().get(), dbname, &found->db_dir);
  }
  if (s.ok()) {
    s = FindSettings(env, dbname, found);
  }
  if (!s.ok() || !found->settings || !found->db_dir) {
    return s;
  }
  const ParsedSettings& settings = *found->settings;
  if (step != Step::kWrite) {
    s = CheckTiers(*found->db_dir, ServerOf(settings),
                   step == Step::kRead ? &found->remote : nullptr);
  }
  if (s.ok() && step != Step::kRead && !settings.nvm_dir.empty()) {
    s = ProbeDevice(settings.nvm_dir,
                    settings.nvm_allow_volatile.value_or(false),
                    &found->device.emplace(),
                    DirName(found->nvm_namespace) == settings.nvm_dir);
  }
  return s;
}

uint64_t NvmDirLimit(const Instance& db) {
  return db.settings.nvm_dir_limit.value_or(db.device->total_bytes / 10 * 9);
}

uint64_t WalSize(const std::vector<ColumnFamilyDescriptor>& families) {
  uint64_t size = 0;
  for (const ColumnFamilyDescriptor& family : families) {
    size = std::max<uint64_t>(size, family.options.write_buffer_size);
  }
  return size;
}

// `db` outlives the result, and gets its tiers later.
Limits LimitsOf(const Instance& db, const ImmutableDBOptions& options,
                uint64_t wal_size) {
  Limits limits;
  if (db.read_only) {
    return limits;
  }
  limits.quota = options.sst_file_manager;
  if (db.medium != Medium::kMemory) {
    const std::string& dir = options.db_paths.front().path;
    limits.room = std::make_shared<Room>(options.fs, dir);
    struct stat info {};
    limits.disk = db.db_dir && stat(db.db_dir->c_str(), &info) == 0
                      ? std::to_string(info.st_dev)
                      : dir;
  }
  if (db.device && db.db_dir) {
    limits.nvm_dir = db.settings.nvm_dir;
    limits.nvm_dir_limit = NvmDirLimit(db);
    limits.nvm_usage = [&db, wal_size] {
      const auto usage = db.tiers ? db.tiers->usage() : Container::Usage();
      return Limits::NvmUsage{
          usage.cell_bytes + usage.wal_bytes - usage.free_bytes,
          usage.wal_bytes > 0 ? wal_size : 0};
    };
  }
  return limits;
}

Status OpenTiers(const ImmutableDBOptions& options, const std::string& db_dir,
                 const std::vector<ColumnFamilyDescriptor>& families,
                 Instance* db) {
  const ParsedSettings& settings = db->settings;
  TierOptions tiers;
  tiers.settings = settings.ToString();
  tiers.db_dir = db_dir;
  tiers.remote = ServerOf(settings);
  tiers.disposable = settings.disposable.value_or(false);
  tiers.log = options.info_log;
  tiers.wal_size = WalSize(families);

  std::vector<DbPath> paths = options.db_paths;
  for (const ColumnFamilyDescriptor& family : families) {
    paths.insert(paths.end(), family.options.cf_paths.begin(),
                 family.options.cf_paths.end());
  }
  paths.emplace_back(options.GetWalDir(), 0);
  std::optional<std::string> dir;
  for (const DbPath& path : paths) {
    Status s = ResolveDirectory(options.fs.get(), path.path, &dir);
    if (!s.ok()) {
      return s;
    }
    if (dir) {
      tiers.data_dirs.push_back(*dir);
    }
  }

  if (db->device) {
    tiers.nvm_dir = settings.nvm_dir;
    // Through the page cache, a write and a sync cost less than a mapping.
    tiers.map_wals = db->device->persistence != Persistence::kFile;
    tiers.limits.cell_bytes = db->scheduler->l0_size();
    tiers.limits.device_bytes = NvmDirLimit(*db);
    tiers.limits.huge_steps = db->device->persistence == Persistence::kDax;
    // `dir` is the WAL's, which came last.
    if (dir &&
        settings.nvm_wal.value_or(Canonical(*dir) == Canonical(db_dir))) {
      tiers.nvm_wal_dir = *dir;
    }
  }
  return Tiers::Open(tiers, &db->tiers);
}

std::string ToText(const std::map<std::string, uint64_t>& stats) {
  std::string text;
  for (const auto& [name, number] : stats) {
    text += number == 0 ? "" : " " + name + "=" + std::to_string(number);
  }
  return text;
}

void LogSettings(Logger* log, const Instance& db, const char* source) {
  Header(log, "Shale settings, from %s: %s", source,
         db.settings.ToString().c_str());
  if (db.medium == Medium::kOpenDisk) {
    Header(log, "Shale matrix L0 with no fixed budget");
  } else if (db.scheduler != nullptr) {
    Header(log, "Shale matrix L0 of %" PRIu64 " bytes",
           db.scheduler->l0_size());
  }
  for (const char* option : OverriddenOptions(db.settings)) {
    Header(log, "Shale overrides %s", option);
  }
  if (db.device) {
    Header(log, "Shale persistence mode of nvm_dir: %s",
           ToString(db.device->persistence));
  }
  if (db.device && !db.device->volatile_backing.empty()) {
    Warn(log, "Shale: nvm_dir is on %s, so a power cut loses L0 and the WAL",
         db.device->volatile_backing.c_str());
  }
  if (!db.db_dir) {
    Warn(log,
         "Shale: the DB is not on the POSIX file system, so it uses "
         "no tier and keeps no SHALE file");
  }
}

}  // namespace

Status CheckOpen(const DBOptions& options, const std::string& dbname) {
  Findings found;
  return Examine(options.env != nullptr ? options.env : Env::Default(), dbname,
                 Step::kCheck, &found);
}

Status Attach(const ImmutableDBOptions& options, const std::string& dbname,
              const std::vector<ColumnFamilyDescriptor>& families,
              bool read_only) {
  Findings found;
  Status s = Examine(options.env, dbname,
                     read_only ? Step::kRead : Step::kWrite, &found);
  if (!s.ok() || !found.settings) {
    return s;
  }
  auto db = std::make_shared<Instance>();
  db->settings = *found.settings;
  db->read_only = read_only;
  db->db_dir = found.db_dir;
  db->device = found.device;
  db->opens_cells = found.db_dir.has_value();
  db->search_policy = std::make_shared<SearchPolicy>();
  db->search_policy->use_hints = db->settings.ablate.count("hints") == 0;
  db->search_policy->use_filters = db->settings.ablate.count("filters") == 0;
  db->search_policy->use_vectors = db->settings.ablate.count("vectors") == 0;
  if (db->settings.matrix()) {
    const Sizing sizing = SizingOf(*db, db->settings);
    db->medium = sizing.medium;
    db->scheduler = std::make_shared<Scheduler>(
        LimitsOf(*db, options, WalSize(families)), sizing, options.clock);
  }
  LogSettings(options.logger, *db, found.source);
  if (!read_only && found.db_dir) {
    s = OpenTiers(options, *found.db_dir, families, db.get());
  }
  if (s.ok()) {
    db->remote = db->tiers != nullptr ? db->tiers->remote() : found.remote;
    options.shale_db = std::move(db);
  }
  return s;
}

void OnTick(const ImmutableDBOptions& options) {
  const Instance* db = options.shale_db.get();
  if (db != nullptr && db->scheduler != nullptr) {
    db->io_buffers->Trim();
  }
  if (db == nullptr || db->tiers == nullptr) {
    return;
  }
  db->tiers->TrimFreeList();
  if (options.logger != nullptr &&
      options.logger->GetInfoLogLevel() == InfoLogLevel::DEBUG_LEVEL) {
    Debug(options.logger, "Shale tiers:%s", ToText(db->TierStats()).c_str());
  }
}

void OnClose(const ImmutableDBOptions& options) {
  const Instance* db = options.shale_db.get();
  if (db == nullptr) {
    return;
  }
  Info(options.logger, "Shale stats at close:%s", ToText(db->Stats()).c_str());
  if (db->scheduler != nullptr) {
    db->scheduler->Close();
  }
  if (db->tiers != nullptr) {
    db->tiers->Close();
  }
}

bool GetStats(const ImmutableDBOptions& options, const Slice& property,
              InstrumentedMutex* db_mutex,
              std::map<std::string, std::string>* value) {
  if (options.shale_db == nullptr || property != kStatsProperty) {
    return false;
  }
  const InstrumentedMutexLock lock(db_mutex);
  for (const auto& [name, number] : options.shale_db->Stats()) {
    (*value)[name] = std::to_string(number);
  }
  return true;
}

bool GetStats(const ImmutableDBOptions& options, const Slice& property,
              InstrumentedMutex* db_mutex, std::string* value) {
  std::map<std::string, std::string> stats;
  const bool known = GetStats(options, property, db_mutex, &stats);
  for (const auto& [name, number] : stats) {
    value->append(name).append(": ").append(number).append("\n");
  }
  return known;
}

}  // namespace ROCKSDB_NAMESPACE::shale
