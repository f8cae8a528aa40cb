// Mutual proof of a shared secret. Each side sends a fresh nonce, then
//
//   HMAC-SHA256(secret, role (1) | server's nonce (32) | client's nonce (32))
//
// The role, 'C' or 'S', stops one side's proof from serving as the other's.

#pragma once

#include <cstdint>
#include <string>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

constexpr size_t kNonceSize = 32;

enum class Role : char { kClient = 'C', kServer = 'S' };

// Drops trailing line ends. An empty path gives an empty secret.
IOStatus LoadSecret(const std::string& path, std::string* secret);

constexpr char kSecretRefused[] = "the server refused the secret";

// Names what `secret` has that an editor does not show. Empty if nothing.
std::string DescribeUnseenBytes(const std::string& secret);

IOStatus NewNonce(std::string* nonce);
// A random number that is not 0.
IOStatus NewRandomId(uint64_t* id);

// HMAC-SHA256, or empty if it cannot be computed.
std::string Hmac(const std::string& secret, const std::string& text);

// An empty proof never passes.
std::string Prove(const std::string& secret, Role role,
                  const std::string& server_nonce,
                  const std::string& client_nonce);
bool CheckProof(const std::string& proof, const std::string& secret, Role role,
                const std::string& server_nonce,
                const std::string& client_nonce);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
