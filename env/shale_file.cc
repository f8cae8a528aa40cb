#include "shale/env/shale_file.h"

#include "shale/base/record.h"
#include "shale/nvm_l0/namespace.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Only a file that an older Shale would misread has the later version.
constexpr uint64_t kFirstVersion = 1;
constexpr uint64_t kFormatVersion = 2;

}  // namespace

std::vector<std::string> RemoteServer::Uris() const {
  std::vector<std::string> uris;
  for (const std::string& own : {uri, mirror}) {
    if (!own.empty()) {
      uris.push_back(own);
    }
  }
  return uris;
}

bool RemoteServer::Has(const std::string& other_uri) const {
  return other_uri == uri || other_uri == mirror;
}

bool RemoteServer::Includes(const RemoteServer& other) const {
  return Has(other.uri) && (other.mirror.empty() || Has(other.mirror));
}

std::string RemoteServer::Name() const {
  return mirror.empty() ? uri : uri + " and " + mirror;
}

IOStatus ShaleFile::Read(const std::string& db_dir) {
  Record record;
  IOStatus s = record.Read(Path(db_dir), kFormatVersion);
  if (s.ok()) {
    s = record.GetNumber("generation", &generation);
  }
  settings = record.Get("settings");
  identity = record.Get("identity");
  nvm_namespace = record.Get("nvm_namespace");
  remote_id = record.Get("remote_namespace");
  remote.uri = record.Get("remote");
  remote.secret_file = record.Get("remote_secret_file");
  remote.mirror = record.Get("remote_mirror");
  mirror_host = record.Get("mirror_host");
  stray_nvm_namespace = record.Get("stray_nvm_namespace");
  stray_servers.clear();
  for (const std::string& line : record.GetAll("stray_remote")) {
    const size_t end = std::min(line.find(';'), line.size());
    RemoteServer& stray = stray_servers.emplace_back();
    stray.uri = line.substr(0, end);
    stray.secret_file = line.substr(std::min(end + 1, line.size()));
  }
  repairing = !record.Get("repairing").empty();
  for (const std::string& dir : record.GetAll("link_dir")) {
    link_dirs.insert(dir);
  }
  // The namespace is a directory that Shale empties and deletes.
  if (s.ok() && !nvm_namespace.empty() &&
      !NvmNamespace::Holds(nvm_namespace + "/OWNER")) {
    s = IOStatus::Corruption(Path(db_dir), "has no valid nvm_namespace");
  }
  if (s.ok() && !stray_nvm_namespace.empty() &&
      (!NvmNamespace::Holds(stray_nvm_namespace + "/OWNER") ||
       BaseName(stray_nvm_namespace) == BaseName(nvm_namespace))) {
    s = IOStatus::Corruption(Path(db_dir), "has no valid stray_nvm_namespace");
  }
  return s.IsCorruption()
             ? IOStatus::Corruption(std::string(s.getState()) +
                                    "; mend it, or if the DB has no files on a "
                                    "server, delete it "
                                    "and open the DB with its settings")
             : s;
}

IOStatus ShaleFile::Write(const std::string& db_dir) const {
  Record record;
  record.Add("settings", settings);
  record.Add("generation", std::to_string(generation));
  for (const auto& [key, value] :
       {std::pair("identity", identity),
        {"nvm_namespace", nvm_namespace},
        {"remote_namespace", remote_id},
        {"remote", remote.uri},
        {"remote_secret_file", remote.secret_file},
        {"remote_mirror", remote.mirror},
        {"mirror_host", mirror_host},
        {"stray_nvm_namespace", stray_nvm_namespace}}) {
    if (!value.empty()) {
      record.Add(key, value);
    }
  }
  if (repairing) {
    record.Add("repairing", "1");
  }
  for (const std::string& dir : link_dirs) {
    record.Add("link_dir", dir);
  }
  for (const RemoteServer& stray : stray_servers) {
    record.Add("stray_remote", stray.uri + ";" + stray.secret_file);
  }
  const bool plain = remote.mirror.empty() && stray_nvm_namespace.empty() &&
                     stray_servers.empty();
  return record.Replace(Path(db_dir), plain ? kFirstVersion : kFormatVersion);
}

bool ShaleFile::AddLinkDir(const std::string& db_dir, const std::string& dir) {
  const std::string path = Canonical(dir);
  const bool below = StartsWith(path, db_dir + "/");
  return path != db_dir &&
         link_dirs.insert(below ? path.substr(db_dir.size() + 1) : path).second;
}

bool ShaleFile::ForgetOutsideDirsIfCopy(const std::string& dir_identity) {
  if (dir_identity == identity) {
    return false;
  }
  const size_t recorded = link_dirs.size();
  for (auto it = link_dirs.begin(); it != link_dirs.end();) {
    it = StartsWith(*it, "/") ? link_dirs.erase(it) : std::next(it);
  }
  return link_dirs.size() < recorded;
}

std::vector<std::string> ShaleFile::LinkDirs(const std::string& db_dir) const {
  std::vector<std::string> dirs = {db_dir};
  const std::string prefix = db_dir + "/";
  for (const std::string& dir : link_dirs) {
    dirs.push_back(StartsWith(dir, "/") ? dir : prefix + dir);
  }
  return dirs;
}

}  // namespace ROCKSDB_NAMESPACE::shale
