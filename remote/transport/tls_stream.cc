// OpenSSL never sees the socket: it reads and writes through the stream below,
// which keeps the deadlines and raises no SIGPIPE. Those calls block, so every
// failure is final.
//
// The thread's queue of OpenSSL errors belongs to the application, so each call
// takes out what it put in. Messages state their length, so a stream ends
// without close_notify.

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include "shale/remote/auth.h"
#include "shale/remote/openssl.h"
#include "shale/remote/protocol.h"
#include "shale/remote/transport/tls.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr Millis kSilenceBeforeNotice{500};
constexpr char kNeedsTls[] = "this port speaks TLS, so use tls://";
constexpr char kAltered[] = "bytes were altered between client and server";

// A record starts with its type and a 3. No plain message that a server opens
// with has a body of such a size.
constexpr size_t kRecordMarkSize = 2;
bool StartsRecord(const std::string& bytes) {
  return (bytes[0] == SSL3_RT_HANDSHAKE || bytes[0] == SSL3_RT_ALERT) &&
         bytes[1] == SSL3_VERSION_MAJOR;
}

struct Failure {
  int reason;
  bool fatal;
};

// OpenSSL 1.1 keeps the reason in 12 bits, and its fatal ones are 64 to 99.
Failure Unpack(unsigned long error) {
  if (Ssl().OpenSSL_version_num() >> 28 >= 3) {
    return {ERR_GET_REASON(error), ERR_FATAL_ERROR(error) != 0};
  }
  const int reason = static_cast<int>(error & 0xFFF);
  return {reason, reason >= 64 && reason < 100};
}

class TlsStream final : public Stream {
 public:
  TlsStream(std::shared_ptr<const TlsContext> context,
            std::unique_ptr<Stream> socket, Role role, uint64_t records_per_key)
      : context_(std::move(context)),
        socket_(std::move(socket)),
        role_(role),
        records_per_key_(records_per_key) {}
  ~TlsStream() override {
    Ssl().SSL_free(ssl_);
    Ssl().BIO_meth_free(method_);
  }

  // Starts a call, with the handshake if it is the first.
  IOStatus Begin(Deadline deadline) {
    deadline_ = deadline;
    if (!established_ && failure_.ok()) {
      failure_ = Handshake();
    }
    return failure_;
  }

  IOStatus ReadSome(char* buffer, size_t capacity, Deadline deadline,
                    size_t* size) override {
    SHALE_REMOTE_TRY(Begin(deadline));
    return Run(
        [&] { return Ssl().SSL_read_ex(ssl_, buffer, capacity, size) == 1; });
  }

  // Gathers the parts, since each record costs a system call.
  IOStatus Write(const Slice* parts, size_t count, Deadline deadline) override {
    SHALE_REMOTE_TRY(Begin(deadline));
    size_t filled = 0;
    for (size_t i = 0; i < count; ++i) {
      for (Slice rest = parts[i]; !rest.empty();) {
        const size_t step = std::min(rest.size(), record_.size() - filled);
        memcpy(record_.data() + filled, rest.data(), step);
        rest.remove_prefix(step);
        filled += step;
        if (filled == record_.size()) {
          SHALE_REMOTE_TRY(SendRecord(std::exchange(filled, 0)));
        }
      }
    }
    return filled > 0 ? SendRecord(filled) : IOStatus::OK();
  }

  void Shutdown() override { socket_->Shutdown(); }

  IOStatus GrantPool(Deadline /*deadline*/) override { return NoPool(); }
  IOStatus AcceptPool(uint64_t /*size*/, Deadline /*deadline*/) override {
    return NoPool();
  }
  IOStatus ReadPool(const PoolRead* /*reads*/, size_t /*count*/,
                    Deadline /*deadline*/, const char** /*copy*/) override {
    return NoPool();
  }

 private:
  static IOStatus NoPool() {
    return IOStatus::NotSupported("tls:// has no one-sided reads");
  }

  IOStatus Handshake() {
    if (role_ == Role::kServer) {
      SHALE_REMOTE_TRY(AwaitClient());
    }
    SHALE_REMOTE_TRY(Run([this] {
      return Attach() &&
             (role_ == Role::kServer ? Ssl().SSL_accept(ssl_)
                                     : Ssl().SSL_connect(ssl_)) == 1;
    }));
    // That is how OpenSSL reports the use of a pre-shared key.
    established_ = Ssl().SSL_session_reused(ssl_) == 1;
    return established_
               ? IOStatus::OK()
               : IOStatus::InvalidArgument("the peer does not know the secret");
  }

  bool Attach() {
    ssl_ = Ssl().SSL_new(context_->get());
    method_ = Ssl().BIO_meth_new(BIO_TYPE_SOURCE_SINK, "shale");
    if (ssl_ == nullptr || method_ == nullptr) {
      return false;
    }
    // A server can ignore the key and show a certificate, which by default
    // would be accepted unseen.
    Ssl().SSL_set_verify(
        ssl_, role_ == Role::kClient ? SSL_VERIFY_PEER : SSL_VERIFY_NONE,
        nullptr);
    Ssl().BIO_meth_set_read_ex(method_, Pull);
    Ssl().BIO_meth_set_write_ex(method_, Push);
    Ssl().BIO_meth_set_ctrl(method_, Control);
    BIO* bio = Ssl().BIO_new(method_);
    if (bio == nullptr) {
      return false;
    }
    Ssl().BIO_set_data(bio, this);
    Ssl().BIO_set_init(bio, 1);
    Ssl().SSL_set_bio(ssl_, bio, bio);
    return true;
  }

  // Makes early_ `size` bytes long, or longer.
  IOStatus ReadEarly(size_t size, Deadline deadline) {
    while (early_.size() < size) {
      std::array<char, 256> buffer;
      size_t got = 0;
      SHALE_REMOTE_TRY(socket_->ReadSome(
          buffer.data(), std::min(buffer.size(), size - early_.size()),
          deadline, &got));
      early_.append(buffer.data(), got);
    }
    return IOStatus::OK();
  }

  IOStatus AwaitClient() {
    const Deadline notice_at = std::min(deadline_, After(kSilenceBeforeNotice));
    IOStatus s = ReadEarly(1, notice_at);
    if (s.ok() || !Expired(notice_at)) {
      return s;
    }
    char header[kHeaderSize];
    EncodeHeader(
        {sizeof(kNeedsTls) - 1, 0, static_cast<uint8_t>(Code::kInvalid)},
        header);
    const std::array<Slice, 2> notice = {Slice(header, kHeaderSize), kNeedsTls};
    SHALE_REMOTE_TRY(socket_->Write(notice.data(), notice.size(), deadline_));
    return ReadEarly(1, deadline_).ok() ? IOStatus::OK()
                                        : IOStatus::InvalidArgument(kNeedsTls);
  }

  // Reads up to the server's first record. Anybody could have sent a plain
  // message, so its code is never passed on: it might say that a file is gone.
  IOStatus AwaitServer() {
    SHALE_REMOTE_TRY(ReadEarly(kRecordMarkSize, deadline_));
    if (StartsRecord(early_)) {
      return IOStatus::OK();
    }
    SHALE_REMOTE_TRY(ReadEarly(kHeaderSize, deadline_));
    Header header;
    if (!DecodeHeader(early_.data(), &header).ok() ||
        static_cast<Code>(header.kind) == Code::kOk) {
      return IOStatus::InvalidArgument(
          "this port does not speak TLS; use tcp://, or give the server "
          "--listen=tls://");
    }
    SHALE_REMOTE_TRY(ReadEarly(kHeaderSize + header.body_size, deadline_));
    std::string text = std::exchange(early_, {}).substr(kHeaderSize, 200);
    std::replace_if(
        text.begin(), text.end(),
        [](unsigned char c) { return std::isprint(c) == 0; }, '?');
    return text == kNeedsTls ? IOStatus::OK() : Outage(text);
  }

  IOStatus Receive(char* buffer, size_t capacity, size_t* size) {
    if (role_ == Role::kClient && !std::exchange(heard_server_, true)) {
      SHALE_REMOTE_TRY(AwaitServer());
    }
    if (early_.empty()) {
      return socket_->ReadSome(buffer, capacity, deadline_, size);
    }
    *size = early_.copy(buffer, capacity);
    early_.erase(0, *size);
    return IOStatus::OK();
  }

  static int Pull(BIO* bio, char* buffer, size_t capacity, size_t* size) {
    auto* self = static_cast<TlsStream*>(Ssl().BIO_get_data(bio));
    self->below_ = self->Receive(buffer, capacity, size);
    return self->below_.ok();
  }

  static int Push(BIO* bio, const char* data, size_t size, size_t* written) {
    auto* self = static_cast<TlsStream*>(Ssl().BIO_get_data(bio));
    const Slice part(data, size);
    if (self->below_.ok()) {
      self->below_ = self->socket_->Write(&part, 1, self->deadline_);
    }
    *written = self->below_.ok() ? size : 0;
    return self->below_.ok();
  }

  static long Control(BIO* /*bio*/, int command, long /*number*/,
                      void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH;
  }

  IOStatus SendRecord(size_t size) {
    return Run([&] {
      size_t written = 0;
      return (++records_ % records_per_key_ != 0 ||
              Ssl().SSL_key_update(ssl_, SSL_KEY_UPDATE_NOT_REQUESTED) == 1) &&
             Ssl().SSL_write_ex(ssl_, record_.data(), size, &written) == 1;
    });
  }

  template <typename Call>
  IOStatus Run(Call call) {
    Ssl().ERR_set_mark();
    if (!call()) {
      failure_ = below_.ok() ? Explain(Ssl().ERR_peek_last_error()) : below_;
    }
    Ssl().ERR_pop_to_mark();
    return failure_;
  }

  IOStatus Explain(unsigned long error) const {
    if (error == 0) {  // The peer sent close_notify.
      return Outage("the connection was closed");
    }
    const char* text = Ssl().ERR_reason_error_string(error);
    const std::string detail = text != nullptr ? text : "no reason given";
    const auto [reason, fatal] = Unpack(error);
    // As when memory runs out, on either side.
    if (fatal || reason == SSL_R_TLSV1_ALERT_INTERNAL_ERROR) {
      return Outage("OpenSSL failed: " + detail);
    }
    if (established_ || reason == SSL_R_DECRYPTION_FAILED_OR_BAD_RECORD_MAC ||
        reason == SSL_R_SSLV3_ALERT_BAD_RECORD_MAC) {
      return Outage(kAltered + (" (TLS: " + detail + ")"));
    }
    // Versions of OpenSSL answer a wrong key with one or the other.
    if (reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
        reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER) {
      return IOStatus::InvalidArgument(kSecretRefused);
    }
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
      return IOStatus::InvalidArgument(
          "the peer is not a shale-server: it showed a TLS certificate");
    }
    return IOStatus::InvalidArgument(
        "the peer is not a shale-server, or the TLS handshake was altered",
        detail);
  }

  const std::shared_ptr<const TlsContext> context_;
  const std::unique_ptr<Stream> socket_;
  const Role role_;
  const uint64_t records_per_key_;
  BIO_METHOD* method_ = nullptr;
  SSL* ssl_ = nullptr;

  Deadline deadline_;  // Of the call in progress.
  IOStatus below_;     // Why the socket failed.
  IOStatus failure_;
  std::string early_;  // Received, and not yet given to OpenSSL.
  bool heard_server_ = false;
  bool established_ = false;
  uint64_t records_ = 0;
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record_;
};

}  // namespace

IOStatus StartTlsClient(std::shared_ptr<const TlsContext> context,
                        Deadline deadline, std::unique_ptr<Stream>* stream,
                        uint64_t records_per_key) {
  auto tls = std::make_unique<TlsStream>(std::move(context), std::move(*stream),
                                         Role::kClient, records_per_key);
  SHALE_REMOTE_TRY(tls->Begin(deadline));
  *stream = std::move(tls);
  return IOStatus::OK();
}

void StartTlsServer(std::shared_ptr<const TlsContext> context,
                    std::unique_ptr<Stream>* stream) {
  *stream = std::make_unique<TlsStream>(std::move(context), std::move(*stream),
                                        Role::kServer, kRecordsPerKey);
}

bool IsAlteration(const IOStatus& s) {
  return IsOutage(s) && Slice(MessageOf(s)).starts_with(kAltered);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
