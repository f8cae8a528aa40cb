// Runs one ordinary program, and prints what it cost as a line of JSON. The
// engine is whichever LD_LIBRARY_PATH and SHALE_OPTIONS choose.

#include <gflags/gflags.h>

#include <cmath>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "rocksdb/convenience.h"
#include "shale/tools/field/programs.h"

DEFINE_bool(list, false, "print the programs' names");
DEFINE_string(dir, "", "an empty directory for the DBs");
DEFINE_string(nvm_dir, "",
              "an empty directory on the fast device, to be measured");
DEFINE_bool(wal_on_nvm, false, "set wal_dir below --nvm_dir, as stock needs");
DEFINE_double(scale, 1, "of the operations, the data and the memtables");
DEFINE_string(options, "", "RocksDB's options, in place of its defaults");
DEFINE_double(idle, 0, "seconds to stay open and idle after the program");
DEFINE_bool(lockstep, false, "wait for background work after each operation");
DEFINE_bool(take_turns, false,
            "print `idle` when the program has ended, and after the idle time "
            "wait for the end of the standard input");

namespace ROCKSDB_NAMESPACE::field {
namespace {

void Require(bool condition, const std::string& message) {
  if (!condition) {
    throw std::invalid_argument(message);
  }
}

bool IsEmptyDirectory(const std::string& path) {
  return std::filesystem::is_directory(path) && std::filesystem::is_empty(path);
}

void RunByName(const std::string& name) {
  const auto program =
      std::find_if(Programs().begin(), Programs().end(),
                   [&](const Program& p) { return p.name == name; });
  Require(program != Programs().end(),
          "there is no program `" + name + "`; --list names them");
  Require(IsEmptyDirectory(FLAGS_dir), "--dir must name an empty directory");
  Require((FLAGS_nvm_dir.empty() && !FLAGS_wal_on_nvm) ||
              IsEmptyDirectory(FLAGS_nvm_dir),
          "--nvm_dir must name an empty directory");
  Require(FLAGS_scale > 0 && FLAGS_scale <= 100,
          "--scale must be above 0, and at most 100");
  Require(FLAGS_idle >= 0 && std::isfinite(FLAGS_idle),
          "--idle must be 0 or more");

  Options options;
  Check(GetOptionsFromString({}, FLAGS_options, &options));

  Trial trial({FLAGS_dir, FLAGS_nvm_dir, FLAGS_wal_on_nvm, FLAGS_scale,
               FLAGS_lockstep, options});
  trial.Run(program->run);
  const Figures stats = trial.ShaleStats();
  if (FLAGS_take_turns) {
    std::cout << "idle\n" << std::flush;
  }
  trial.Idle(FLAGS_idle);
  if (FLAGS_take_turns) {
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  }
  trial.Verify();
  std::cout << nlohmann::json{{"program", name},
                              {"answers", std::to_string(trial.answers())},
                              {"figures", trial.figures()},
                              {"shale", stats}}
            << '\n';
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::field

int main(int argc, char** argv) {
  namespace field = ROCKSDB_NAMESPACE::field;
  gflags::SetUsageMessage("field_bench PROGRAM --dir=DIR [FLAGS]");
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  try {
    if (FLAGS_list) {
      for (const field::Program& program : field::Programs()) {
        std::cout << program.name << '\n';
      }
    } else {
      field::Require(argc == 2, "name one program; --list names them");
      field::RunByName(argv[1]);
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
