// The native half of org.rocksdb.FlinkCompactionFilter.
//
// With a TTL, Flink writes these values. A timestamp is 8 bytes, signed and
// big-endian.
//
//   value state   | timestamp | value |
//   map state     | is null   | timestamp | value |
//   list state    | timestamp | element | , | timestamp | element | , ...
//
// Each merge operand of a list is a list. Elements are appended in the order of
// time, so only those at the front are dropped.
//
// A filter serves one compaction, on one thread at a time.

#include <jni.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "rocksdb/compaction_filter.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr size_t kTimestampBytes = 8;

// The Java object FlinkCompactionFilter.Callbacks. A call that throws, or that
// cannot be made, returns nothing and leaves no exception pending.
//
// Attaching a thread makes a java.lang.Thread, for which Flink copies its
// serializer. So RocksDB's thread stays attached until its compaction ends.
class Callbacks {
 public:
  // Leaves an exception pending if it fails.
  Callbacks(JNIEnv* jni, jobject object) {
    jni->GetJavaVM(&vm_);
    jclass type = jni->GetObjectClass(object);
    const auto find = [&](const char* name, const char* signature) {
      return jni->ExceptionCheck() != 0
                 ? nullptr
                 : jni->GetMethodID(type, name, signature);
    };
    now_ = find("now", "()J");
    first_live_ = find("firstLive", "([BJ)I");
    report_ = find("report", "(Ljava/lang/Throwable;)V");
    object_ = report_ == nullptr ? nullptr : jni->NewGlobalRef(object);
  }

  Callbacks(const Callbacks&) = delete;
  Callbacks& operator=(const Callbacks&) = delete;

  ~Callbacks() {
    if (JNIEnv* jni = Enter()) {
      jni->DeleteGlobalRef(object_);
    }
    if (attached_ == std::this_thread::get_id()) {
      vm_->DetachCurrentThread();
    }
  }

  std::optional<int64_t> Now() {
    JNIEnv* jni = Enter();
    if (jni == nullptr) {
      return std::nullopt;
    }
    const jlong now = jni->CallLongMethod(object_, now_);
    return Threw(jni) ? std::nullopt : std::optional<int64_t>(now);
  }

  std::optional<size_t> FirstLive(const Slice& list, int64_t now) {
    JNIEnv* jni = Enter();
    if (jni == nullptr || list.size() > std::numeric_limits<jsize>::max()) {
      return std::nullopt;
    }
    const auto size = static_cast<jsize>(list.size());
    jint offset = -1;
    if (jbyteArray bytes = jni->NewByteArray(size)) {
      jni->SetByteArrayRegion(bytes, 0, size,
                              reinterpret_cast<const jbyte*>(list.data()));
      offset = jni->CallIntMethod(object_, first_live_, bytes, jlong{now});
      jni->DeleteLocalRef(bytes);
    }
    return Threw(jni) || offset < 0 || offset > size
               ? std::nullopt
               : std::optional<size_t>(offset);
  }

 private:
  JNIEnv* Enter() {
    void* jni = nullptr;
    if (object_ != nullptr &&
        vm_->GetEnv(&jni, JNI_VERSION_1_6) == JNI_EDETACHED &&
        vm_->AttachCurrentThreadAsDaemon(&jni, nullptr) == JNI_OK) {
      attached_ = std::this_thread::get_id();
    }
    return static_cast<JNIEnv*>(jni);
  }

  bool Threw(JNIEnv* jni) {
    jthrowable thrown = jni->ExceptionOccurred();
    if (thrown == nullptr) {
      return false;
    }
    jni->ExceptionClear();
    jni->CallVoidMethod(object_, report_, thrown);
    jni->ExceptionClear();
    jni->DeleteLocalRef(thrown);
    return true;
  }

  JavaVM* vm_ = nullptr;
  jobject object_ = nullptr;
  jmethodID now_ = nullptr;
  jmethodID first_live_ = nullptr;
  jmethodID report_ = nullptr;
  std::thread::id attached_;
};

// FlinkCompactionFilter.Config, which has checked that no number is negative.
struct Config {
  enum class Type { kDisabled, kValue, kList } type;
  size_t timestamp_offset;
  size_t stride;
  int64_t ttl;
  int64_t entries_per_query;
};

class FlinkFilter : public CompactionFilter {
 public:
  FlinkFilter(JNIEnv* jni, jobject callbacks, const Config& config)
      : config_(config), java_(jni, callbacks) {}

  const char* Name() const override { return "FlinkCompactionFilter"; }

  Decision FilterV2(int /*level*/, const Slice& /*key*/, ValueType type,
                    const Slice& value, std::string* new_value,
                    std::string* /*skip_until*/) const override {
    const bool list = config_.type == Config::Type::kList;
    if (config_.type == Config::Type::kDisabled ||
        !(type == ValueType::kValue ||
          (list && type == ValueType::kMergeOperand))) {
      return Decision::kKeep;
    }
    const std::optional<int64_t> now = Now();
    if (!now || !Expired(value, config_.timestamp_offset, *now)) {
      return Decision::kKeep;
    }
    const size_t live = list ? FirstLive(value, *now) : value.size();
    if (live == 0) {
      return Decision::kKeep;
    }
    if (live >= value.size()) {
      return Decision::kRemove;
    }
    new_value->assign(value.data() + live, value.size() - live);
    return Decision::kChangeValue;
  }

 private:
  std::optional<int64_t> Now() const {
    if (entries_until_query_ <= 0) {
      entries_until_query_ = config_.entries_per_query;
      now_ = java_.Now();
    }
    --entries_until_query_;
    return now_;
  }

  // As Flink's TtlUtils.expired, whose sum stops at the largest number.
  bool Expired(const Slice& value, size_t offset, int64_t now) const {
    if (value.size() < offset + kTimestampBytes) {
      return false;
    }
    uint64_t bits = 0;
    for (size_t i = 0; i < kTimestampBytes; ++i) {
      bits = bits << 8 | static_cast<uint8_t>(value[offset + i]);
    }
    int64_t end = 0;
    if (__builtin_add_overflow(static_cast<int64_t>(bits), config_.ttl, &end)) {
      end = std::numeric_limits<int64_t>::max();
    }
    return end <= now;
  }

  // 0 for a list that cannot be parsed.
  size_t FirstLive(const Slice& list, int64_t now) const {
    if (config_.stride == 0) {
      return java_.FirstLive(list, now).value_or(0);
    }
    size_t offset = 0;
    // The last element has no delimiter.
    if ((list.size() + 1) % config_.stride == 0) {
      while (Expired(list, offset, now)) {
        offset += config_.stride;
      }
    }
    return offset;
  }

  const Config config_;
  mutable Callbacks java_;
  mutable std::optional<int64_t> now_;
  mutable int64_t entries_until_query_ = 0;
};

}  // namespace

extern "C" JNIEXPORT jlong JNICALL
Java_org_rocksdb_FlinkCompactionFilter_create(JNIEnv* jni, jclass,
                                              jobject callbacks, jint type,
                                              jint timestamp_offset,
                                              jint stride, jlong ttl,
                                              jlong entries_per_query) {
  const Config config = {static_cast<Config::Type>(type),
                         static_cast<size_t>(timestamp_offset),
                         static_cast<size_t>(stride), ttl, entries_per_query};
  std::unique_ptr<CompactionFilter> filter =
      std::make_unique<FlinkFilter>(jni, callbacks, config);
  return jni->ExceptionCheck() != 0 ? 0
                                    : reinterpret_cast<jlong>(filter.release());
}

}  // namespace ROCKSDB_NAMESPACE::shale
