// The tls transport: TLS 1.3 over a TCP stream, with no certificates. The
// external pre-shared key has the identity "shale-1" and the bytes
//
//   HMAC-SHA256(secret, "shale tls 1.3 psk")
//
// Each connection also exchanges ephemeral keys, so a secret that leaks does
// not open recorded traffic.
//
// In Shale's protocol the server speaks first, and in TLS the client does. So
// that a plain client does not wait in vain, the server tells a peer that stays
// silent, in a plain error message, that the port needs TLS. A TLS client that
// was merely slow skips that message.

#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

#include "shale/remote/transport/stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// The settings and key of one side. Constant, and so thread-safe.
class TlsContext {
 public:
  static IOStatus Create(const std::string& secret,
                         std::shared_ptr<const TlsContext>* context);

  TlsContext() = default;
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;
  ~TlsContext();

  SSL_CTX* get() const { return context_; }
  const std::string& key() const { return key_; }

 private:
  SSL_CTX* context_ = nullptr;
  std::string key_;
};

// RFC 8446 allows AES-GCM 2^24.5 records, and OpenSSL does not count them.
constexpr uint64_t kRecordsPerKey = 1 << 23;

// Both replace a connected socket's stream. The client's shakes hands at once.
IOStatus StartTlsClient(std::shared_ptr<const TlsContext> context,
                        Deadline deadline, std::unique_ptr<Stream>* stream,
                        uint64_t records_per_key = kRecordsPerKey);
// The server's does so when it is first used, and so on that thread.
void StartTlsServer(std::shared_ptr<const TlsContext> context,
                    std::unique_ptr<Stream>* stream);

// Whether a stream failed because its bytes were altered. That is an outage:
// another connection may fare better.
bool IsAlteration(const IOStatus& s);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
