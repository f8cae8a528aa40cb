// What Shale calls in libssl and libcrypto. Each has the same ABI in OpenSSL
// 1.1.1 as in 3. Shale bundles neither, so that the system's updates apply.

#pragma once

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

#include "shale/base/shared_library.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

struct OpenSsl : SharedLibrary {
  OpenSsl()
      : SharedLibrary({"libssl.so.3", "libssl.so.1.1"}, "a secret or tls://",
                      "libssl3 (Debian) or openssl-libs (RHEL)") {}

  SHALE_IMPORT(BIO_get_data);
  SHALE_IMPORT(BIO_meth_free);
  SHALE_IMPORT(BIO_meth_new);
  SHALE_IMPORT(BIO_meth_set_ctrl);
  SHALE_IMPORT(BIO_meth_set_read_ex);
  SHALE_IMPORT(BIO_meth_set_write_ex);
  SHALE_IMPORT(BIO_new);
  SHALE_IMPORT(BIO_set_data);
  SHALE_IMPORT(BIO_set_init);
  SHALE_IMPORT(CRYPTO_memcmp);
  SHALE_IMPORT(ERR_peek_last_error);
  SHALE_IMPORT(ERR_pop_to_mark);
  SHALE_IMPORT(ERR_reason_error_string);
  SHALE_IMPORT(ERR_set_mark);
  SHALE_IMPORT(EVP_sha256);
  SHALE_IMPORT(HMAC);
  SHALE_IMPORT(OPENSSL_init_ssl);
  SHALE_IMPORT(OpenSSL_version_num);
  SHALE_IMPORT(SSL_CTX_clear_options);
  SHALE_IMPORT(SSL_CTX_free);
  SHALE_IMPORT(SSL_CTX_get_ex_data);
  SHALE_IMPORT(SSL_CTX_new);
  SHALE_IMPORT(SSL_CTX_set_cert_verify_callback);
  SHALE_IMPORT(SSL_CTX_set_ciphersuites);
  SHALE_IMPORT(SSL_CTX_set_ex_data);
  SHALE_IMPORT(SSL_CTX_set_num_tickets);
  SHALE_IMPORT(SSL_CTX_set_psk_client_callback);
  SHALE_IMPORT(SSL_CTX_set_psk_server_callback);
  SHALE_IMPORT(SSL_accept);
  SHALE_IMPORT(SSL_connect);
  SHALE_IMPORT(SSL_free);
  SHALE_IMPORT(SSL_get_SSL_CTX);
  SHALE_IMPORT(SSL_key_update);
  SHALE_IMPORT(SSL_new);
  SHALE_IMPORT(SSL_read_ex);
  SHALE_IMPORT(SSL_session_reused);
  SHALE_IMPORT(SSL_set_bio);
  SHALE_IMPORT(SSL_set_verify);
  SHALE_IMPORT(SSL_write_ex);
  SHALE_IMPORT(TLS_method);
  // Several SSL_CTX_set_* are macros that call it.
  SHALE_IMPORT(SSL_CTX_ctrl);
};

// Never destroyed: a DB may be open while the process exits.
inline const OpenSsl& Ssl() {
  static const auto* const library = new OpenSsl;
  return *library;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
