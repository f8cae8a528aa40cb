// The server's counters and gauges, and their HTTP endpoint.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "shale/remote/transport/stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// A name that ends in _total is a counter; the others are gauges.
#define SHALE_SERVER_METRICS(X)                                                \
  X(pool_bytes, "Size of the pool's frames")                                   \
  X(resident_bytes, "Bytes of the pool that hold units")                       \
  X(stored_bytes, "Bytes of all files, deleted but open ones included")        \
  X(capacity_bytes, "What stored_bytes can reach, by the limit and the disk")  \
  X(disk_available_bytes, "Free bytes of the directory's file system")         \
  X(sessions, "Connected clients")                                             \
  X(connections, "Open connections")                                           \
  X(max_connections, "The limit on open connections")                          \
  X(open_files, "Files that clients hold open")                                \
  X(accesses_total, "Unit accesses that clients reported")                     \
  X(read_requests_total, "Read RPCs")                                          \
  X(bulk_read_requests_total, "Read RPCs that were bulk transfers")            \
  X(frame_reads_total, "Ranges of read RPCs served from the pool")             \
  X(disk_reads_total, "Ranges of read RPCs served from the disk")              \
  X(disk_read_bytes_total, "Bytes of those ranges")                            \
  X(ring_reads_total, "Disk reads that went through io_uring")                 \
  X(written_bytes_total, "Bytes written to files")                             \
  X(syncs_total, "Times that a file's data was synced")                        \
  X(promotions_total, "Units loaded into the pool")                            \
  X(evictions_total, "Units evicted for hotter ones")                          \
  X(lagging_sessions_total, "Sessions ended for holding up an eviction")       \
  X(refused_connections_total, "Connections refused at a limit")               \
  X(failed_handshakes_total, "Connections refused for their secret or format") \
  X(altered_connections_total, "TLS connections ended for altered bytes")      \
  X(no_space_total, "Requests answered with NoSpace")                          \
  X(disk_errors_total, "Failed reads, writes and syncs of files")

struct ServerMetrics {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name.
#define SHALE_DECLARE_METRIC(name, help) std::atomic<uint64_t> name{0};
  SHALE_SERVER_METRICS(SHALE_DECLARE_METRIC)
#undef SHALE_DECLARE_METRIC

  std::string Render() const;
};

// Answers one HTTP request: GET /metrics, or else 404.
void ServeMetrics(const std::function<std::string()>& render, Stream& stream);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
