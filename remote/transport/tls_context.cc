#include <cstring>

#include "shale/remote/auth.h"
#include "shale/remote/openssl.h"
#include "shale/remote/transport/tls.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr char kKeyIdentity[] = "shale-1";
constexpr char kKeyLabel[] = "shale tls 1.3 psk";

unsigned CopyKey(const SSL* ssl, unsigned char* out, unsigned capacity) {
  const std::string& key =
      static_cast<const TlsContext*>(
          Ssl().SSL_CTX_get_ex_data(Ssl().SSL_get_SSL_CTX(ssl), 0))
          ->key();
  return key.size() <= capacity
             ? key.copy(reinterpret_cast<char*>(out), capacity)
             : 0;
}

unsigned OfferKey(SSL* ssl, const char* /*hint*/, char* identity,
                  unsigned identity_capacity, unsigned char* key,
                  unsigned capacity) {
  if (identity_capacity < sizeof(kKeyIdentity)) {
    return 0;
  }
  memcpy(identity, kKeyIdentity, sizeof(kKeyIdentity));
  return CopyKey(ssl, key, capacity);
}

unsigned FindKey(SSL* ssl, const char* identity, unsigned char* key,
                 unsigned capacity) {
  return strcmp(identity, kKeyIdentity) == 0 ? CopyKey(ssl, key, capacity) : 0;
}

int RefuseCertificate(X509_STORE_CTX* /*chain*/, void* /*argument*/) {
  return 0;
}

// Overrides whatever openssl.cnf says of these.
bool Configure(SSL_CTX* context) {
  Ssl().SSL_CTX_set_psk_client_callback(context, OfferKey);
  Ssl().SSL_CTX_set_psk_server_callback(context, FindKey);
  Ssl().SSL_CTX_set_cert_verify_callback(context, RefuseCertificate, nullptr);
  Ssl().SSL_CTX_clear_options(
      context, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
  Ssl().SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // One receive for a record, not two.
  Ssl().SSL_CTX_set_read_ahead(context, 1);
  // Keys from these callbacks go with the suites that hash by SHA-256.
  return Ssl().SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
         Ssl().SSL_CTX_set_max_proto_version(context, TLS1_3_VERSION) == 1 &&
         Ssl().SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") ==
             1 &&
         Ssl().SSL_CTX_set_num_tickets(context, 0) == 1;
}

}  // namespace

IOStatus TlsContext::Create(const std::string& secret,
                            std::shared_ptr<const TlsContext>* context) {
  if (secret.empty()) {
    return IOStatus::InvalidArgument(
        "tls:// is keyed by the server's secret, and no secret file was given");
  }
  SHALE_REMOTE_TRY(Ssl().status());
  // A DB may be open while the process exits, so OpenSSL must not free itself
  // then. This does nothing if the program has used OpenSSL before.
  Ssl().OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  Ssl().ERR_set_mark();
  auto created = std::make_shared<TlsContext>();
  created->key_ = Hmac(secret, kKeyLabel);
  created->context_ = Ssl().SSL_CTX_new(Ssl().TLS_method());
  const bool ready =
      !created->key_.empty() && created->context_ != nullptr &&
      Ssl().SSL_CTX_set_ex_data(created->context_, 0, created.get()) &&
      Configure(created->context_);
  const char* reason =
      Ssl().ERR_reason_error_string(Ssl().ERR_peek_last_error());
  Ssl().ERR_pop_to_mark();
  if (!ready) {
    return IOStatus::NotSupported("OpenSSL cannot set up TLS 1.3",
                                  reason != nullptr ? reason : "");
  }
  *context = std::move(created);
  return IOStatus::OK();
}

TlsContext::~TlsContext() {
  if (context_ != nullptr) {
    Ssl().SSL_CTX_free(context_);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
