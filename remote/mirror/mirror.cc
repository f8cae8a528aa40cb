#include "shale/remote/mirror.h"

#include <algorithm>

#include "shale/remote/mirror/files.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// A link that a crash left to no file must not hold up an open.
template <class Ask>
IOStatus AskEither(ServerPair& pair, const Ask& ask) {
  size_t side = 0;
  return pair.OnEither(ServerPair::Wait::kUnlessAbsent, &side,
                       [&](size_t turn) {
                         std::shared_ptr<Namespace> space;
                         SHALE_REMOTE_TRY(pair.OpenSpace(turn, &space));
                         return ask(*space);
                       });
}

void AddLatency(const Latency& latency, Latency* sum) {
  sum->calls += latency.calls;
  sum->total_micros += latency.total_micros;
  sum->max_micros = std::max(sum->max_micros, latency.max_micros);
}

}  // namespace

IOStatus Mirror::Connect(const ClientOptions& options,
                         const std::string& second_uri,
                         std::shared_ptr<Mirror>* mirror) {
  auto pair = std::make_shared<ServerPair>();
  SHALE_REMOTE_TRY(pair->Connect(options, second_uri));
  mirror->reset(new Mirror(std::move(pair)));
  return IOStatus::OK();
}

Mirror::~Mirror() { Close(); }

const std::shared_ptr<Client>& Mirror::client(size_t side) const {
  return pair_->client(side);
}

IOStatus Mirror::GetNamespaceInfo(const std::string& id, NamespaceInfo* info) {
  BySide<NamespaceInfo> infos;
  BySide<IOStatus> found;
  for (const size_t side : kBothSides) {
    const Haste haste(pair_->patience());
    found[side] = client(side)->GetNamespaceInfo(id, &infos[side]);
  }
  for (const size_t side : kBothSides) {
    if (IsOutage(found[side]) && !found[OtherSide(side)].ok() &&
        pair_->awaited()) {
      found[side] = client(side)->GetNamespaceInfo(id, &infos[side]);
    }
  }
  if (!found[0].ok() && !found[1].ok()) {
    return found[0].IsNotFound() && found[1].IsNotFound()
               ? found[0]
               : pair_->Verdict(found);
  }
  *info = infos[infos[1].generation > infos[0].generation];
  info->has_writer = infos[0].has_writer || infos[1].has_writer;
  return IOStatus::OK();
}

IOStatus Mirror::DeleteNamespace(const std::string& id, bool needs_both) {
  std::vector<size_t> holders;
  for (const size_t side : kBothSides) {
    const Haste haste(pair_->timeout());
    NamespaceInfo info;
    IOStatus s = client(side)->GetNamespaceInfo(id, &info);
    if (info.has_writer) {
      return IOStatus::Busy("namespace " + id + " has a writer, " + info.host +
                            ":" + info.path);
    }
    if (s.ok() || s.IsCorruption()) {
      holders.push_back(side);
    } else if (needs_both && !s.IsNotFound()) {
      return s;
    }
  }
  for (const size_t side : holders) {
    SHALE_REMOTE_TRY(client(side)->DeleteNamespace(id));
  }
  return IOStatus::OK();
}

void Mirror::OpenReadOnly(const std::string& id) { pair_->SetNamespace(id); }

IOStatus Mirror::OpenWriter(const std::string& id, const WriterOptions& options,
                            bool needs_both) {
  pair_->SetNamespace(id);
  auto keeper = std::make_shared<Keeper>(pair_, options);
  SHALE_REMOTE_TRY(keeper->Open(needs_both));
  keeper_ = std::move(keeper);
  return IOStatus::OK();
}

void Mirror::Close() {
  if (keeper_ != nullptr) {
    keeper_->Close();
  }
}

IOStatus Mirror::NewRandomAccessFile(
    const std::string& name, std::unique_ptr<FSRandomAccessFile>* file) {
  return NewMirrorReader(pair_, name, file);
}

IOStatus Mirror::NewSequentialFile(const std::string& name,
                                   std::unique_ptr<FSSequentialFile>* file) {
  return NewMirrorScanner(pair_, name, file);
}

IOStatus Mirror::GetFileSize(const std::string& name, uint64_t* size) {
  return AskEither(
      *pair_, [&](Namespace& space) { return space.GetFileSize(name, size); });
}

IOStatus Mirror::GetFileModificationTime(const std::string& name,
                                         uint64_t* seconds) {
  return AskEither(*pair_, [&](Namespace& space) {
    return space.GetFileModificationTime(name, seconds);
  });
}

IOStatus Mirror::ListFiles(std::vector<FileInfo>* files) {
  std::map<std::string, FileInfo> by_name;
  BySide<IOStatus> listed;
  for (const size_t side : kBothSides) {
    const Haste haste(pair_->timeout());
    std::shared_ptr<Namespace> space;
    std::vector<FileInfo> own;
    listed[side] = pair_->OpenSpace(side, &space);
    if (listed[side].ok()) {
      listed[side] = space->ListFiles(&own);
    }
    for (const FileInfo& file : own) {
      by_name.emplace(file.name, file);
    }
  }
  files->clear();
  for (const auto& [name, file] : by_name) {
    if (!IsPartName(name)) {
      files->push_back(file);
    }
  }
  return listed[0].ok() || listed[1].ok() ? IOStatus::OK()
                                          : pair_->Verdict(listed);
}

IOStatus Mirror::OpenSide(size_t side, std::shared_ptr<Namespace>* space) {
  const Haste haste(pair_->timeout());
  return client(side)->OpenReadOnly(pair_->id(), space);
}

IOStatus Mirror::NewWritableFile(const std::string& name,
                                 std::unique_ptr<FSWritableFile>* file) {
  return NewMirrorWriter(keeper_, name, file);
}

void Mirror::DeleteFile(const std::string& name) { keeper_->Delete(name); }

void Mirror::DeleteAllBut(const std::set<std::string>& names) {
  keeper_->DeleteAllBut(names);
}

IOStatus Mirror::AwaitCopies() { return keeper_->AwaitCopies(); }

ClientStats Mirror::GetClientStats() const {
  ClientStats sum = client(0)->GetStats();
  const ClientStats second = client(1)->GetStats();
  for (const auto count :
       {&ClientStats::one_sided_reads, &ClientStats::rpc_reads,
        &ClientStats::magic_misses, &ClientStats::rpc_read_bytes,
        &ClientStats::reconnects, &ClientStats::timeouts,
        &ClientStats::resent_bytes, &ClientStats::errors,
        &ClientStats::retries}) {
    sum.*count += second.*count;
  }
  AddLatency(second.read_latency, &sum.read_latency);
  AddLatency(second.sync_latency, &sum.sync_latency);
  return sum;
}

MirrorStats Mirror::GetStats() const {
  MirrorStats stats;
  if (keeper_ != nullptr) {
    stats = keeper_->GetStats();
  } else {
    stats.servers =
        std::count_if(kBothSides.begin(), kBothSides.end(),
                      [&](size_t side) { return client(side)->connected(); });
  }
  stats.failovers = pair_->failovers();
  return stats;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
