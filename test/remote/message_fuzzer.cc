// libFuzzer target: the input is what a peer sends, in pieces of varying size.

#include <algorithm>
#include <cstdlib>

#include "shale/remote/transport/connection.h"
#include "shale/test/remote/parse_message.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class ReplayStream final : public Stream {
 public:
  explicit ReplayStream(const Slice& input) : input_(input) {}

  IOStatus ReadSome(char* buffer, size_t capacity, Deadline /*deadline*/,
                    size_t* size) override {
    if (input_.empty()) {
      return Outage("end of input");
    }
    *size = std::min({capacity, input_.size(), 1 + input_.size() % 97});
    memcpy(buffer, input_.data(), *size);
    input_.remove_prefix(*size);
    return IOStatus::OK();
  }
  IOStatus Write(const Slice* /*parts*/, size_t /*count*/,
                 Deadline /*deadline*/) override {
    return IOStatus::NotSupported();
  }
  void Shutdown() override { input_.clear(); }
  IOStatus GrantPool(Deadline /*deadline*/) override {
    return IOStatus::NotSupported();
  }
  IOStatus AcceptPool(uint64_t /*size*/, Deadline /*deadline*/) override {
    return IOStatus::NotSupported();
  }
  IOStatus ReadPool(const PoolRead* /*reads*/, size_t /*count*/,
                    Deadline /*deadline*/, const char** /*copy*/) override {
    return IOStatus::NotSupported();
  }

 private:
  Slice input_;
};

void Check(const Slice& body) {
  Greeting greeting;
  DecodeGreeting(body, &greeting).PermitUncheckedError();
  if (!ParseAsEveryMessage(body).faithful) {
    abort();
  }
}

void Fuzz(const Slice& input) {
  Check(input);
  Connection connection(std::make_unique<ReplayStream>(input));
  static std::vector<char> data(kMaxDataSize);
  Header header;
  Slice body;
  while (connection.Receive(Never(), &header, &body).ok() &&
         connection.ReceiveData(data.data(), header.data_size, Never()).ok()) {
    Check(body);
    StatusOf(static_cast<Code>(header.kind), body).PermitUncheckedError();
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ROCKSDB_NAMESPACE::shale::remote::Fuzz(
      {reinterpret_cast<const char*>(data), size});
  return 0;
}
