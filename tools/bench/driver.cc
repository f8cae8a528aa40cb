// The benchmarks that db_bench cannot run. It uses only the public API, so the
// same binary serves Shale and stock. Keys and values are like db_bench's, and
// either program can read what the other wrote.
//
// A job prints its figures as lines of "figure NAME VALUE". Every job waits for
// compaction to settle first.

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "rocksdb/convenience.h"
#include "rocksdb/db.h"
#include "rocksdb/utilities/checkpoint.h"

namespace {

using Clock = std::chrono::steady_clock;
using Micros = std::chrono::duration<double, std::micro>;
using rocksdb::DB;
using rocksdb::Slice;
using rocksdb::Status;

constexpr char kUsage[] = R"(usage: bench_driver JOB db=DIR options=STRING ...
  settle
  write   num= value_size= order=uniform|sequential|zipfian report_file=
  arrive  num= value_size= rate=PER_SECOND report_file=
  read    num= seed= millis=
  checkpoint dir= count=
)";

class Arguments {
 public:
  Arguments(char** begin, char** end) {
    for (; begin != end; ++begin) {
      const std::string word = *begin;
      const size_t equals = word.find('=');
      if (equals == std::string::npos) {
        throw std::invalid_argument("not NAME=VALUE: " + word);
      }
      values_[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }

  const std::string& Text(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      throw std::invalid_argument("missing " + name + "=");
    }
    return found->second;
  }

  uint64_t Count(const std::string& name) const {
    const int64_t count = std::strtoll(Text(name).c_str(), nullptr, 10);
    if (count <= 0) {
      throw std::invalid_argument(name + " must be a number above 0");
    }
    return count;
  }

 private:
  std::map<std::string, std::string> values_;
};

void Check(const Status& status) {
  if (!status.ok()) {
    throw std::runtime_error(status.ToString());
  }
}

void Print(const std::string& name, double value) {
  std::cout << "figure " << name << ' ' << value << '\n';
}

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Eight bytes of the number, big-endian, and eight of padding.
std::string Key(uint64_t number) {
  std::string key(16, '0');
  for (int i = 0; i < 8; ++i) {
    key[i] = static_cast<char>(number >> (56 - 8 * i));
  }
  return key;
}

// Slices of a pool in which every 50 random bytes come twice.
class Values {
 public:
  explicit Values(size_t size) : size_(size) {
    std::mt19937 random(1);
    std::string piece(50, ' ');
    while (pool_.size() < std::max<size_t>(1 << 20, size)) {
      for (char& c : piece) {
        c = static_cast<char>(' ' + random() % 95);
      }
      pool_.append(piece).append(piece);
    }
  }

  Slice Next() {
    end_ = end_ + size_ > pool_.size() ? size_ : end_ + size_;
    return {pool_.data() + end_ - size_, size_};
  }

 private:
  const size_t size_;
  std::string pool_;
  size_t end_ = 0;
};

// The operations of each whole second, in the format of db_bench's report file.
class Timeline {
 public:
  explicit Timeline(const std::string& path) : file_(path) {
    if (!(file_ << "secs_elapsed,interval_qps\n")) {
      throw std::runtime_error("cannot write " + path);
    }
  }

  Clock::time_point start() const { return start_; }

  void Finished(Clock::time_point now) {
    while (now - start_ >= std::chrono::seconds(seconds_ + 1)) {
      file_ << ++seconds_ << ',' << count_ << '\n' << std::flush;
      count_ = 0;
    }
    ++count_;
  }

 private:
  std::ofstream file_;
  const Clock::time_point start_ = Clock::now();
  int64_t seconds_ = 0;
  uint64_t count_ = 0;
};

// Drawn before the clock starts. Zipfian has YCSB's exponent, with the hot keys
// scattered over the key space.
std::vector<uint64_t> DrawKeys(const std::string& order, uint64_t num) {
  std::mt19937_64 random(1);
  std::vector<uint64_t> keys(num);
  for (uint64_t i = 0; i < num; ++i) {
    keys[i] = i;
  }
  if (order == "uniform") {
    std::generate(keys.begin(), keys.end(), [&] { return random() % num; });
  } else if (order == "zipfian") {
    std::vector<uint64_t> by_rank = keys;
    std::shuffle(by_rank.begin(), by_rank.end(), random);
    std::vector<double> weights(num);
    for (uint64_t i = 0; i < num; ++i) {
      weights[i] = std::pow(static_cast<double>(i + 1), -0.99);
    }
    std::discrete_distribution<uint64_t> rank(weights.begin(), weights.end());
    std::generate(keys.begin(), keys.end(),
                  [&] { return by_rank[rank(random)]; });
  } else if (order != "sequential") {
    throw std::invalid_argument("unknown order: " + order);
  }
  return keys;
}

void Write(DB& db, const Arguments& args) {
  const auto keys = DrawKeys(args.Text("order"), args.Count("num"));
  Values values(args.Count("value_size"));
  Timeline timeline(args.Text("report_file"));
  for (const uint64_t key : keys) {
    Check(db.Put({}, Key(key), values.Next()));
    timeline.Finished(Clock::now());
  }
  Print("seconds", SecondsSince(timeline.start()));
  Check(db.WaitForCompact({}));
}

void PrintPercentiles(const std::string& name, std::vector<double> micros) {
  std::sort(micros.begin(), micros.end());
  for (const std::string percent : {"50", "99", "99.9", "100"}) {
    const auto rank = static_cast<size_t>(std::ceil(
        std::stod(percent) / 100 * static_cast<double>(micros.size())));
    Print(std::string(name).append("_").append(percent),
          micros[std::min(rank, micros.size()) - 1]);
  }
}

// An open loop: put i is due at i / rate, and its latency runs from then, so a
// stall counts against every put that it holds up.
//
// Spinning until a put is due would take a core from compaction, and a timer
// for each put nearly as much. So the thread naps for kShortestNap or more, and
// then issues all that has come due. The naps' lateness is part of the latency,
// and is also printed by itself.
void Arrive(DB& db, const Arguments& args) {
  constexpr std::chrono::microseconds kShortestNap(100);
  const auto keys = DrawKeys("uniform", args.Count("num"));
  const Micros gap(1e6 / static_cast<double>(args.Count("rate")));
  Values values(args.Count("value_size"));
  std::vector<double> latency(keys.size());
  std::vector<double> service(keys.size());
  std::vector<double> lateness;
  lateness.reserve(keys.size() + 1);
  prctl(PR_SET_TIMERSLACK, 1);
  Timeline timeline(args.Text("report_file"));
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto due = timeline.start() + gap * static_cast<double>(i);
    auto began = Clock::now();
    if (began < due) {
      std::this_thread::sleep_for(std::max<Micros>(due - began, kShortestNap));
      began = Clock::now();
      lateness.push_back(Micros(began - due).count());
    }
    Check(db.Put({}, Key(keys[i]), values.Next()));
    const auto ended = Clock::now();
    latency[i] = Micros(ended - due).count();
    service[i] = Micros(ended - began).count();
    timeline.Finished(ended);
  }
  Print("seconds", SecondsSince(timeline.start()));
  PrintPercentiles("latency", latency);
  PrintPercentiles("service", service);
  if (!lateness.empty()) {
    PrintPercentiles("lateness", lateness);
  }
}

// Returns operations a second, after a warm-up of a quarter as long.
template <typename Operation>
double Rate(std::chrono::milliseconds length, const Operation& operation) {
  double rate = 0;
  for (const auto pass : {length / 4, length}) {
    const auto start = Clock::now();
    double count = 0;
    do {
      for (int i = 0; i < 16; ++i, ++count) {
        operation();
      }
    } while (Clock::now() - start < pass);
    rate = count / SecondsSince(start);
  }
  return rate;
}

void Read(DB& db, const Arguments& args) {
  const uint64_t num = args.Count("num");
  const std::chrono::milliseconds length(args.Count("millis"));
  std::mt19937_64 random(args.Count("seed"));
  const std::string scan_start = Key(random() % num);
  // Each value is copied out, as a program that used it would touch it.
  std::string value;
  std::unique_ptr<rocksdb::Iterator> it;
  const auto next = [&] {
    value.assign(it->value().data(), it->value().size());
    it->Next();
  };

  Print("get", Rate(length, [&] {
          const Status status = db.Get({}, Key(random() % num), &value);
          Check(status.IsNotFound() ? Status::OK() : status);
        }));
  if (value.empty()) {
    throw std::runtime_error("no Get found its key");
  }
  Print("seek", Rate(length, [&] {
          it.reset(db.NewIterator({}));
          it->Seek(Key(random() % num));
          for (int i = 0; i < 10 && it->Valid(); ++i) {
            next();
          }
          Check(it->status());
        }));
  it.reset(db.NewIterator({}));
  it->Seek(scan_start);
  Print("scan", Rate(length, [&] {
          if (it->Valid()) {
            next();
          } else {
            Check(it->status());
            it->SeekToFirst();
          }
        }));
}

// All that this process has passed to write(2) and its like.
double BytesWritten() {
  std::ifstream io("/proc/self/io");
  double bytes = 0;
  for (std::string name; io >> name >> bytes;) {
    if (name == "wchar:") {
      return bytes;
    }
  }
  throw std::runtime_error("/proc/self/io has no wchar");
}

// Stock has no such count, and copies no table within a file system.
double TableBytesCopied(DB& db) {
  std::map<std::string, std::string> stats;
  return db.GetMapProperty("shale.stats", &stats)
             ? std::stod(stats.at("twin_copied_bytes"))
             : 0;
}

// One checkpoint and then `count` more, each deleted before the next.
void TakeCheckpoints(DB& db, const Arguments& args) {
  rocksdb::Checkpoint* created = nullptr;
  Check(rocksdb::Checkpoint::Create(&db, &created));
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(created);
  const auto take = [&] {
    const auto start = Clock::now();
    Check(checkpoint->CreateCheckpoint(args.Text("dir")));
    const double millis = 1000 * SecondsSince(start);
    std::filesystem::remove_all(args.Text("dir"));
    return millis;
  };
  Print("first_millis", take());
  const double written = BytesWritten();
  const double copied = TableBytesCopied(db);
  std::vector<double> millis(args.Count("count"));
  std::generate(millis.begin(), millis.end(), take);
  const auto count = static_cast<double>(millis.size());
  Print("written", (BytesWritten() - written) / count);
  Print("copied", (TableBytesCopied(db) - copied) / count);
  std::sort(millis.begin(), millis.end());
  Print("millis", millis[millis.size() / 2]);
  std::vector<rocksdb::LiveFileMetaData> tables;
  db.GetLiveFilesMetaData(&tables);
  Print("tables", static_cast<double>(tables.size()));
}

std::unique_ptr<DB> Open(const Arguments& args) {
  rocksdb::Options options;
  Check(rocksdb::GetOptionsFromString(rocksdb::Options(), args.Text("options"),
                                      &options));
  options.create_if_missing = true;
  DB* db = nullptr;
  Check(DB::Open(options, args.Text("db"), &db));
  return std::unique_ptr<DB>(db);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(DB&, const Arguments&)> jobs = {
      {"settle", [](DB&, const Arguments&) {}},
      {"write", Write},
      {"arrive", Arrive},
      {"read", Read},
      {"checkpoint", TakeCheckpoints}};
  if (argc < 2 || jobs.count(argv[1]) == 0) {
    std::cerr << kUsage;
    return 2;
  }
  try {
    const Arguments args(argv + 2, argv + argc);
    const std::unique_ptr<DB> db = Open(args);
    Check(db->WaitForCompact({}));
    jobs.at(argv[1])(*db, args);
    Check(db->Close());
  } catch (const std::exception& error) {
    std::cerr << "bench_driver: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
