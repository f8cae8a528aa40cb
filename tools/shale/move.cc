#include "shale/tools/shale/move.h"

#include "shale/db/settings.h"
#include "shale/env/disposable.h"
#include "shale/env/held_namespaces.h"
#include "shale/nvm_l0/device.h"
#include "shale/tools/shale/salvage.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

// Gives `settings` the new place, as an open would read it.
Status Redirect(const Destination& to, Tier tier, const ShaleFile& file,
                ParsedSettings* settings) {
  for (const std::string& text :
       {to.place, to.mirror, to.secret_file.value_or("")}) {
    if (text.find(';') != std::string::npos) {
      return Status::InvalidArgument(text + " has a ';' in it");
    }
  }
  if (tier == Tier::kNvm) {
    if (!to.mirror.empty() || to.secret_file) {
      return Status::InvalidArgument("an nvm_dir has no mirror and no secret");
    }
    settings->nvm_dir = to.place;
    Status s = ParsedSettings::Parse(settings->ToString(), settings);
    DeviceInfo device;
    return s.ok() ? Status(ProbeDevice(
                        settings->nvm_dir,
                        settings->nvm_allow_volatile.value_or(false), &device))
                  : s;
  }
  settings->remote = to.place;
  settings->remote_mirror = to.mirror;
  settings->remote_secret_file =
      to.secret_file.value_or(file.remote.secret_file);
  const Status s = ParsedSettings::Parse(settings->ToString(), settings);
  return s.ok() ? settings->CheckWhole() : s;
}

}  // namespace

Status Move(const Target& target, const Destination& to,
            const Progress& progress, Moved* moved) {
  const Tier tier =
      to.place.find("://") == std::string::npos ? Tier::kNvm : Tier::kRemote;
  DbLock lock;
  Inventory stored;
  ShaleFile& file = stored.shale_file;
  ParsedSettings settings;
  Status s = to.place.empty()
                 ? Status::InvalidArgument("the new place has no name")
                 : lock.Take(target.db_dir);
  if (s.ok()) {
    s = stored.Take(target);
  }
  s.UpdateIfOk(stored.usable);
  s.UpdateIfOk(ParsedSettings::Parse(file.settings, &settings));
  const bool writes_remote = !settings.remote.empty();
  if (s.ok()) {
    s = Redirect(to, tier, file, &settings);
  }
  if (!s.ok()) {
    return s;
  }
  if (Manifest manifest; manifest.Read(stored.db_dir).ok() &&
                         !FindLoss(manifest, stored).empty()) {
    return Status::Corruption(
        stored.db_dir + " has lost files from a tier; see `shale salvage`");
  }

  uint64_t total = 0;
  for (const auto& [key, stored_file] : stored.files) {
    total += stored_file.tier == tier ? stored_file.bytes : 0;
  }
  HeldNamespaces namespaces;
  namespaces.on_moved = [&](uint64_t bytes) {
    moved->copied.Add(bytes);
    if (progress) {
      progress(std::min(moved->copied.bytes, total), total);
    }
  };
  if (tier == Tier::kNvm) {
    s = namespaces.MoveNvm(stored.db_dir, stored.server, settings.nvm_dir,
                           settings.ToString(), &file);
  } else {
    RemoteServer servers = ServerOf(settings);
    servers.awaited = false;
    s = namespaces.MoveRemote(
        stored.db_dir, stored.server, servers,
        writes_remote ? settings.ToString() : file.settings, &file);
  }
  moved->settings = file.settings;
  if (s.ok() && IsMarkedDisposable(stored.db_dir)) {
    s = UnmarkDisposable(stored.db_dir);
    s = s.ok() ? Status(MarkDisposable(stored.db_dir, file)) : s;
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
