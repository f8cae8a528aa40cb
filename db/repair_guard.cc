#include "shale/db/settings.h"
#include "shale/env/namespace_survey.h"
#include "shale/env/requests.h"
#include "shale/hooks/repair.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A repair that began could not end while a table may be on a silent server.
IOStatus CheckBothAnswer(remote::Mirror* mirror) {
  for (size_t side = 0; side < remote::Mirror::kSides; ++side) {
    std::shared_ptr<remote::Namespace> space;
    IOStatus s = mirror->OpenSide(side, &space);
    if (!s.ok() && !s.IsNotFound()) {
      return s;
    }
  }
  return IOStatus::OK();
}

}  // namespace

Status RepairGuard::Begin(FileSystem* fs, const std::string& dbname) {
  std::optional<std::string> dir;
  Status s = ResolveDirectory(fs, dbname, &dir);
  if (!s.ok() || !dir) {
    return s;
  }
  ShaleFile file;
  s = file.Read(*dir);
  const bool tiered = s.ok();
  if (!tiered && !s.IsPathNotFound()) {
    return s;
  }
  ParsedSettings settings;
  if (ParsedSettings::Parse(file.settings, &settings).ok()) {
    file.remote.timeout = ServerOf(settings).timeout;
  }
  const bool begun = std::exchange(file.repairing, false);
  NamespaceSurvey survey;
  s = survey.Take(Canonical(*dir), file, RemoteServer());
  // Without SHALE, links into an nvm_dir can still be followed.
  if (s.ok() && (tiered || !survey.remote.links.empty())) {
    s = survey.Verdict();
  }
  if (s.ok() && survey.holding_server != nullptr) {
    remote_ = survey.holding_server;
    s = remote_->OpenForReading(survey.remote_id, 0);
  }
  if (s.ok() && remote_ != nullptr && remote_->mirror() != nullptr) {
    s = CheckBothAnswer(remote_->mirror());
  }
  for (const NamespaceUse* use : {&survey.nvm, &survey.remote}) {
    if (s.ok() && !begun) {
      s = survey.CheckRepairable(*use);
    }
  }
  if (s.ok() && tiered) {
    file.repairing = true;
    s = file.Write(*dir);
    marked_dir_ = dir;
  }
  return s;
}

bool RepairGuard::Interrupts(const Status& scan) {
  const bool outage = status_to_io_status(Status(scan)).GetRetryable() ||
                      scan.IsBusy() || scan.IsTimedOut();
  if (remote_ != nullptr && outage) {
    interruption_ = Status::IOError(
        "the repair is unfinished; run it again once the server is back",
        scan.ToString());
  }
  return !interruption_.ok();
}

Status RepairGuard::End() const {
  if (!marked_dir_) {
    return Status::OK();
  }
  ShaleFile file;
  const IOStatus s = file.Read(*marked_dir_);
  file.repairing = false;
  return s.ok() ? file.Write(*marked_dir_) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
