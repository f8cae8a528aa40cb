// A DB and its servers in one tree, which the recorder can watch:
//
//   db/  nvm/  nvm2/  server/  server2/  checkpoint/  neighbour/

#pragma once

#include <map>
#include <memory>
#include <string>

#include "shale/remote/server/server.h"
#include "shale/test/crash/batches.h"
#include "shale/test/crash/image.h"
#include "shale/test/crash/inline_jobs.h"
#include "shale/test/crash/scenario.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

class Machine {
 public:
  explicit Machine(const Scenario& scenario);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  const std::string& root() const { return root_; }
  std::string db_dir() const { return root_ + "/db"; }
  std::string checkpoint_dir() const { return root_ + "/checkpoint"; }

  // Stops everything, and gives the tree these contents.
  void Reset(const Image& image);

  // The contents before the script, all of which must stay. If it destroys the
  // DB, they include another DB in the same tiers and a user's file in db/.
  const Image& first_image() const { return first_image_; }

  // `places` are as in a script. The server is started if there is to be one.
  Status Open(const std::string& places);
  Status ReplaceCheckpoint();
  Status OpenCheckpoint();
  Status Close();
  void Stop();
  Status Drain();
  Status Move(const std::string& places);
  Status Destroy();

  // Stops the servers, and does what their janitors do.
  Status Collect();

  // Where the server at `uri` keeps its files, as a path in an image.
  std::string DirOf(const std::string& uri) const;

  DB* db() const { return db_.get(); }
  const Families& families() const { return families_; }
  Options& options() { return options_; }
  InlineJobs& jobs() { return jobs_; }

  // While it is set, new cells are marked for compaction.
  bool marks_cells = false;

  // The highest that each has been at a Close.
  const std::map<std::string, uint64_t>& stats() const { return stats_; }

 private:
  void AddNeighbour();
  std::string UriOf(const std::string& server) const;
  Status StartServer();
  std::string SettingsFor(const std::string& places) const;
  std::vector<ColumnFamilyDescriptor> Descriptors() const;

  const SmallScale scale_{kKiB};
  std::optional<SmallScale> slices_;
  const TempDir dir_ = TempDir::InMemory();
  const std::string root_ = dir_ / "root";
  std::vector<remote::ServerOptions> server_options_;
  std::vector<std::unique_ptr<remote::Server>> servers_;
  InlineJobs jobs_;
  Options options_;
  std::unique_ptr<Env> env_;
  std::unique_ptr<DB> db_;
  Families families_;
  std::map<std::string, uint64_t> stats_;
  Image first_image_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::crash
