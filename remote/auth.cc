#include "shale/remote/auth.h"

#include <sys/random.h>

#include <cerrno>

#include "shale/remote/openssl.h"
#include "shale/remote/system.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr size_t kMinSecretSize = 16;
constexpr size_t kMaxSecretSize = 4096;

// The kernel serves requests of up to 256 bytes whole.
IOStatus FillRandom(void* out, size_t size) {
  while (getrandom(out, size, 0) < 0) {
    if (errno != EINTR) {
      return SystemError("calling", "getrandom", errno);
    }
  }
  return IOStatus::OK();
}

}  // namespace

IOStatus LoadSecret(const std::string& path, std::string* secret) {
  secret->clear();
  if (path.empty()) {
    return IOStatus::OK();
  }
  const IOStatus s = ReadSmallFile(path, kMaxSecretSize, secret, SystemError);
  if (!s.ok()) {
    return IOStatus::InvalidArgument("bad secret file", MessageOf(s));
  }
  secret->erase(secret->find_last_not_of("\r\n") + 1);
  if (secret->size() < kMinSecretSize) {
    return IOStatus::InvalidArgument("the secret in " + path +
                                     " is shorter than 16 bytes");
  }
  return Ssl().status();
}

std::string DescribeUnseenBytes(const std::string& secret) {
  const Slice bytes(secret);
  std::string unseen;
  const auto note = [&](bool found, const char* what) {
    if (found) {
      unseen.append(unseen.empty() ? "it has " : " and ").append(what);
    }
  };
  note(bytes.starts_with("\xEF\xBB\xBF"), "a byte-order mark");
  note(bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"),
       "the byte-order mark of UTF-16");
  note(bytes.starts_with("\n") || bytes.starts_with("\r"),
       "an empty first line");
  note(bytes.starts_with(" ") || bytes.starts_with("\t"), "leading spaces");
  note(bytes.ends_with(" ") || bytes.ends_with("\t"), "trailing spaces");
  return unseen.empty() ? ""
                        : unseen + ", and such bytes are part of the secret";
}

IOStatus NewNonce(std::string* nonce) {
  nonce->resize(kNonceSize);
  return FillRandom(nonce->data(), kNonceSize);
}

IOStatus NewRandomId(uint64_t* id) {
  do {
    SHALE_REMOTE_TRY(FillRandom(id, sizeof(*id)));
  } while (*id == 0);
  return IOStatus::OK();
}

std::string Hmac(const std::string& secret, const std::string& text) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned int size = 0;
  if (!Ssl().status().ok() ||
      Ssl().HMAC(Ssl().EVP_sha256(), secret.data(),
                 static_cast<int>(secret.size()),
                 reinterpret_cast<const unsigned char*>(text.data()),
                 text.size(), digest, &size) == nullptr) {
    return {};
  }
  return {reinterpret_cast<const char*>(digest), size};
}

std::string Prove(const std::string& secret, Role role,
                  const std::string& server_nonce,
                  const std::string& client_nonce) {
  return Hmac(secret, static_cast<char>(role) + server_nonce + client_nonce);
}

bool CheckProof(const std::string& proof, const std::string& secret, Role role,
                const std::string& server_nonce,
                const std::string& client_nonce) {
  const std::string expected = Prove(secret, role, server_nonce, client_nonce);
  return server_nonce.size() == kNonceSize &&
         client_nonce.size() == kNonceSize && !expected.empty() &&
         proof.size() == expected.size() &&
         Ssl().CRYPTO_memcmp(proof.data(), expected.data(), proof.size()) == 0;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
