#include "shale/remote/server/metrics.h"

#include <array>

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr std::chrono::seconds kHttpTimeout{2};

void RenderOne(const std::string& short_name, const char* help, uint64_t value,
               std::string* out) {
  const std::string name = "shale_server_" + short_name;
  const bool counter = Slice(name).ends_with("_total");
  *out += "# HELP " + name + " " + help + ".\n";
  *out += "# TYPE " + name + (counter ? " counter\n" : " gauge\n");
  *out += name + " " + std::to_string(value) + "\n";
}

}  // namespace

std::string ServerMetrics::Render() const {
  std::string out;
#define SHALE_RENDER_METRIC(name, help) RenderOne(#name, help, name, &out);
  SHALE_SERVER_METRICS(SHALE_RENDER_METRIC)
#undef SHALE_RENDER_METRIC
  return out;
}

void ServeMetrics(const std::function<std::string()>& render, Stream& stream) {
  const Deadline deadline = After(kHttpTimeout);
  std::array<char, 8 << 10> buffer;
  std::string_view request;
  while (request.find("\r\n\r\n") == std::string_view::npos) {
    size_t size = 0;
    if (request.size() == buffer.size() ||
        !stream
             .ReadSome(buffer.data() + request.size(),
                       buffer.size() - request.size(), deadline, &size)
             .ok()) {
      return;
    }
    request = {buffer.data(), request.size() + size};
  }
  const bool found = Slice(request).starts_with("GET /metrics ") ||
                     Slice(request).starts_with("GET /metrics?");
  const std::string body = found ? render() : "Try GET /metrics\n";
  const std::string head =
      std::string("HTTP/1.1 ") + (found ? "200 OK" : "404 Not Found") +
      "\r\nContent-Type: text/plain; version=0.0.4\r\nConnection: close"
      "\r\nContent-Length: " +
      std::to_string(body.size()) + "\r\n\r\n";
  const std::array<Slice, 2> parts = {head, body};
  stream.Write(parts.data(), parts.size(), deadline).PermitUncheckedError();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
