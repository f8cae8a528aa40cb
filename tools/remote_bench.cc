// Measures the remote tier against servers that it starts itself.
//
//   remote_bench resident | hotspot | ablation | memory | write | tls
//
// Data goes under $TMPDIR, which should be on an SSD. docs/remote.md explains
// each figure.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <numeric>
#include <random>

#include "shale/remote/client/link.h"
#include "shale/test/remote/test_server.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr char kId[] = "00000000000000000000000000000001";
constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kFileSize = 64 * kMiB;
constexpr uint64_t kReadSize = 4096;

void Require(const IOStatus& s) {
  if (!s.ok()) {
    throw std::runtime_error(s.ToString());
  }
}

double Seconds(Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Each page starts with its own offset in the data set, which reads check.
void WriteData(const TestServer& server, uint64_t bytes) {
  std::shared_ptr<Client> client;
  std::shared_ptr<Namespace> space;
  Require(Client::Connect(server.client_options(), &client));
  Require(client->OpenWriter(kId, {"bench", "bench", 1, true}, &space));
  std::string unit(kMiB, 'x');
  for (uint64_t at = 0; at < bytes;) {
    std::unique_ptr<FSWritableFile> file;
    Require(space->NewWritableFile(std::to_string(at / kFileSize), &file));
    do {
      for (uint64_t page = 0; page < kMiB; page += kReadSize, at += kReadSize) {
        memcpy(&unit[page], &at, sizeof(at));
      }
      Require(file->Append(unit, IOOptions(), nullptr));
    } while (at % kFileSize != 0);
    Require(file->Close(IOOptions(), nullptr));
  }
}

void AwaitFullPool(const TestServer& server, uint64_t bytes) {
  if (!Eventually(
          [&] { return server.Metric("promotions_total") >= bytes / kMiB; })) {
    throw std::runtime_error("the pool did not fill");
  }
}

// One client with the whole data set open.
class Reader {
 public:
  Reader(const TestServer& server, uint64_t bytes, bool one_sided) {
    ClientOptions options = server.client_options();
    options.one_sided_reads = one_sided;
    std::shared_ptr<Namespace> space;
    Require(Client::Connect(options, &client_));
    Require(client_->OpenReadOnly(kId, &space));
    files_.resize(bytes / kFileSize);
    for (size_t i = 0; i < files_.size(); ++i) {
      Require(space->NewRandomAccessFile(std::to_string(i), &files_[i]));
    }
  }

  void Read(uint64_t offset, size_t size, char* out) const {
    Slice result;
    Require(files_[offset / kFileSize]->Read(offset % kFileSize, size, options_,
                                             &result, out, nullptr));
    if (memcmp(out, &offset, sizeof(offset)) != 0) {
      throw std::runtime_error("a read returned wrong bytes");
    }
  }
  ClientStats stats() const { return client_->GetStats(); }

 private:
  const IOOptions options_;
  std::shared_ptr<Client> client_;
  std::vector<std::unique_ptr<FSRandomAccessFile>> files_;
};

// Page offsets drawn in advance, so that drawing is not timed.
class Workload {
 public:
  // Page ranks follow Zipf's law with exponent `theta`; 0 is uniform. With
  // `scattered` each page has a random rank. Otherwise each unit has a run of
  // consecutive ranks, as when hot keys are neighbours.
  Workload(uint64_t bytes, double theta, bool scattered, uint64_t seed)
      : unit_shares_(bytes / kMiB) {
    std::mt19937_64 random(seed);
    const uint64_t run = scattered ? 1 : kMiB / kReadSize;
    std::vector<uint64_t> runs(bytes / kReadSize / run);
    std::iota(runs.begin(), runs.end(), 0);
    std::shuffle(runs.begin(), runs.end(), random);
    std::vector<double> weights(bytes / kReadSize);
    double total = 0;
    for (uint64_t rank = 0; rank < weights.size(); ++rank) {
      const uint64_t page = runs[rank / run] * run + rank % run;
      weights[page] = std::pow(static_cast<double>(rank + 1), -theta);
      total += weights[page];
    }
    for (uint64_t page = 0; page < weights.size(); ++page) {
      unit_shares_[page * kReadSize / kMiB] += weights[page] / total;
    }
    std::discrete_distribution<uint32_t> draw(weights.begin(), weights.end());
    std::generate(pages_.begin(), pages_.end(), [&] { return draw(random); });
  }

  uint64_t Next() { return pages_[next_++ % kDraws] * kReadSize; }

  // The hit ratio with the `units` most popular units resident.
  double BestHitRatio(size_t units) const {
    std::vector<double> shares = unit_shares_;
    std::sort(shares.rbegin(), shares.rend());
    shares.resize(units);
    return std::accumulate(shares.begin(), shares.end(), 0.0);
  }

 private:
  static constexpr size_t kDraws = 1 << 21;
  std::vector<uint32_t> pages_ = std::vector<uint32_t>(kDraws);
  std::vector<double> unit_shares_;
  size_t next_ = 0;
};

// One destination for all, since its alignment sways the speed of a copy.
alignas(kReadSize) char read_buffer[kReadSize];

// Calls of `read` per second.
template <typename Read>
double Rate(Workload& workload, Millis time, Read read) {
  const Deadline start = Clock::now();
  uint64_t count = 0;
  for (; !Expired(start + time); count += 256) {
    for (int i = 0; i < 256; ++i) {
      read(workload.Next(), read_buffer);
    }
  }
  return static_cast<double>(count) / Seconds(Clock::now() - start);
}

double Rate(Workload& workload, Millis time, const Reader& reader) {
  return Rate(workload, time, [&](uint64_t offset, char* out) {
    reader.Read(offset, kReadSize, out);
  });
}

double Share(uint64_t part, uint64_t whole) {
  return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

void Resident() {
  constexpr uint64_t kBytes = 512 * kMiB;
  TestServer server("shm", TestServer::Mode::kChildProcess);
  server.options().memory = kBytes;
  Require(server.Start());
  WriteData(server, kBytes);
  AwaitFullPool(server, kBytes);
  const Reader checked(server, kBytes, true);
  const Reader rpc(server, kBytes, false);
  Workload workload(kBytes, 0, true, 1);
  Rate(workload, Millis(1000), checked);

  std::vector<double> unchecked_rates;
  std::vector<double> checked_rates;
  std::vector<double> rpc_rates;
  Endpoint endpoint;
  Require(ParseServerUri(server.uri(), &endpoint));
  const uint64_t misses = checked.stats().rpc_reads;
  std::shared_ptr<Link> link;
  Require(Link::Open(endpoint, "", true, 1, Never(), &link));
  // The size is hidden from the compiler, as it is in a real read.
  const volatile size_t size = kReadSize;
  const auto copy = [&](uint64_t offset, char* out) {
    memcpy(out, link->mapped_pool() + offset, size);
    asm volatile("" : : "r"(out) : "memory");
  };
  Rate(workload, Millis(1000), copy);  // Faults the mapping in.
  for (int round = 0; round < 7; ++round) {
    unchecked_rates.push_back(Rate(workload, Millis(500), copy));
    checked_rates.push_back(Rate(workload, Millis(500), checked));
    rpc_rates.push_back(Rate(workload, Millis(500), rpc));
  }
  const double rate = Median(checked_rates);
  printf("uniform 4 KiB reads of 512 MiB, one thread, medians of 7 rounds\n");
  printf("  unchecked copy %10.0f /s\n", Median(unchecked_rates));
  printf("  one-sided      %10.0f /s, %zu of them by RPC\n", rate,
         checked.stats().rpc_reads - misses);
  printf("  RPC only       %10.0f /s\n", Median(rpc_rates));
  printf("  one-sided is %.1fx RPC, %.1f%% of unchecked\n",
         rate / Median(rpc_rates), 100 * rate / Median(unchecked_rates));
}

void Hotspot() {
  constexpr uint64_t kBytes = 1024 * kMiB;
  TestServer server("shm", TestServer::Mode::kChildProcess);
  server.options().memory = kBytes / 2;
  Require(server.Start());
  WriteData(server, kBytes);
  const Reader reader(server, kBytes, true);
  uint64_t seed = 0;
  for (const bool scattered : {false, false, true, true}) {
    Workload workload(kBytes, 0.99, scattered, ++seed);
    const double best = 100 * workload.BestHitRatio(kBytes / 2 / kMiB);
    printf("new %s hotspot; the best placement hits %.1f%%\n  each 0.5 s:",
           scattered ? "scattered" : "clustered", best);
    const ClientStats first = reader.stats();
    ClientStats last = first;
    double regained = 0;  // From then on, always within 3 points.
    double ratio = 0;
    double rate = 0;
    for (int step = 1; step <= 16; ++step) {
      rate = Rate(workload, Millis(500), reader);
      const ClientStats before = std::exchange(last, reader.stats());
      const uint64_t hits = last.one_sided_reads - before.one_sided_reads;
      ratio = Share(hits, hits + last.rpc_reads - before.rpc_reads);
      regained = ratio < best - 3 ? step * 0.5 : regained;
      printf(" %.1f", ratio);
    }
    printf("\n  %.0f reads/s at the end\n", rate);
    printf(
        "  ends %.1f points short; within 3 after %.1f s; "
        "%.4f%% read twice\n",
        best - ratio, regained,
        Share(last.magic_misses - first.magic_misses,
              last.one_sided_reads + last.rpc_reads - first.one_sided_reads -
                  first.rpc_reads));
  }
}

void Ablation() {
  constexpr uint64_t kBytes = 1024 * kMiB;
  struct Step {
    const char* name;
    Residency residency;
    bool one_sided;
    ReuseGuard guard;
  };
  constexpr ReuseGuard kUsual = ReuseGuard::kByTransport;
  printf("Zipf 0.99 4 KiB reads of 1 GiB, memory for half, one thread\n");
  for (const Step& step :
       {Step{"RPC", Residency::kNothing, false, kUsual},
        Step{"+tiering", Residency::kFirstCome, false, kUsual},
        Step{"+hotspot", Residency::kHottest, false, kUsual},
        Step{"+magic, by pattern", Residency::kHottest, true,
             ReuseGuard::kAcknowledgments},
        Step{"+magic, by tag", Residency::kHottest, true, kUsual}}) {
    TestServer server;
    server.options().memory = kBytes / 2;
    server.options().residency = step.residency;
    server.options().reuse_guard = step.guard;
    Require(server.Start());
    WriteData(server, kBytes);
    const Reader reader(server, kBytes, step.one_sided);
    Workload workload(kBytes, 0.99, false, 1);
    Rate(workload, Millis(step.residency == Residency::kHottest ? 4000 : 500),
         reader);
    const ClientStats before = reader.stats();
    const uint64_t disk_reads = server.Metric("disk_reads_total");
    std::vector<double> rates(3);
    for (double& rate : rates) {
      rate = Rate(workload, Millis(1000), reader);
    }
    const ClientStats after = reader.stats();
    printf("  %-19s %9.0f /s, %5.1f%% from the SSD\n", step.name, Median(rates),
           Share(server.Metric("disk_reads_total") - disk_reads,
                 after.one_sided_reads + after.rpc_reads -
                     before.one_sided_reads - before.rpc_reads));
  }
}

double PeakResidentMiB(pid_t pid) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kib = 0;
  status >> kib;
  return kib / 1024;
}

void Memory() {
  constexpr uint64_t kPool = 128 * kMiB;
  constexpr uint64_t kBytes = 10 * kPool;
  TestServer server("shm", TestServer::Mode::kChildProcess);
  server.options().memory = kPool;
  Require(server.Start());
  WriteData(server, kBytes);
  const Deadline end = After(Millis(8000));
  std::atomic<uint64_t> reads{0};
  std::vector<std::thread> clients(64);
  for (size_t i = 0; i < clients.size(); ++i) {
    clients[i] = std::thread([&, i] {
      const Reader reader(server, kBytes, true);
      std::mt19937_64 random(i);
      std::string out(kMiB, '\0');
      for (; !Expired(end); ++reads) {
        const bool large = random() % 16 == 0;
        const uint64_t size = large ? kMiB : kReadSize;
        reader.Read(random() % (kBytes / size) * size, size, out.data());
      }
    });
  }
  for (std::thread& client : clients) {
    client.join();
  }
  printf("128 MiB of memory, 1280 MiB of data, 64 clients, %zu reads\n",
         reads.load());
  printf("  peak resident memory %.1f MiB\n", PeakResidentMiB(server.pid()));
}

void Write() {
  for (const char* transport : {"shm", "tcp", "tls"}) {
    TestServer server(transport, TestServer::Mode::kChildProcess);
    Require(server.Start());
    const Deadline start = Clock::now();
    WriteData(server, 1024 * kMiB);
    printf("%s: one writer, 16 synced files of 64 MiB: %.0f MiB/s\n", transport,
           1024 / Seconds(Clock::now() - start));
  }
}

// A Get that misses the block cache is one such read.
void Tls() {
  constexpr uint64_t kBytes = 64 * kMiB;
  TestServer plain("tcp", TestServer::Mode::kChildProcess);
  TestServer secure("tls", TestServer::Mode::kChildProcess);
  for (TestServer* server : {&plain, &secure}) {
    Require(server->Start());
    WriteData(*server, kBytes);
    AwaitFullPool(*server, kBytes);
  }
  const Reader tcp(plain, kBytes, false);
  const Reader tls(secure, kBytes, false);
  Workload workload(kBytes, 0, true, 1);
  std::vector<double> tcp_rates;
  std::vector<double> tls_rates;
  for (int round = 0; round < 11; ++round) {
    tcp_rates.push_back(Rate(workload, Millis(250), tcp));
    tls_rates.push_back(Rate(workload, Millis(250), tls));
  }
  printf("uniform 4 KiB reads of 64 MiB, one thread, medians of 11 rounds\n");
  printf("  tcp %8.0f /s\n", Median(tcp_rates));
  printf("  tls %8.0f /s, %.1f%% of tcp\n", Median(tls_rates),
         100 * Median(tls_rates) / Median(tcp_rates));
}

int Main(const std::vector<std::string>& names) {
  const std::map<std::string, void (*)()> benchmarks = {
      {"resident", Resident}, {"hotspot", Hotspot}, {"ablation", Ablation},
      {"memory", Memory},     {"write", Write},     {"tls", Tls}};
  if (names.empty() ||
      std::any_of(names.begin(), names.end(), [&](const std::string& name) {
        return benchmarks.count(name) == 0;
      })) {
    fputs("Usage: remote_bench resident|hotspot|ablation|memory|write|tls...\n",
          stderr);
    return 2;
  }
  try {
    for (const std::string& name : names) {
      benchmarks.at(name)();
    }
  } catch (const std::runtime_error& e) {
    fprintf(stderr, "remote_bench: %s\n", e.what());
    return 1;
  }
  return 0;
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote

int main(int argc, char** argv) {
  return ROCKSDB_NAMESPACE::shale::remote::Main({argv + 1, argv + argc});
}
