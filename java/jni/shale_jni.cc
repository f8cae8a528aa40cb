// The natives of org.shale.Native. Text crosses as UTF-8 bytes, since JNI's own
// strings would misspell a path with characters beyond U+FFFF.

#include <jni.h>

#include <memory>
#include <string>

#include "shale/env.h"
#include "shale/live.h"
#include "shale/settings.h"
#include "shale/stats.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

std::string FromJava(JNIEnv* jni, jbyteArray bytes) {
  const jsize size = jni->GetArrayLength(bytes);
  std::string text(size, '\0');
  jni->GetByteArrayRegion(bytes, 0, size,
                          reinterpret_cast<jbyte*>(text.data()));
  return text;
}

// Null if an OutOfMemoryError is pending.
jbyteArray ToJava(JNIEnv* jni, const std::string& text) {
  const auto size = static_cast<jsize>(text.size());
  jbyteArray bytes = jni->NewByteArray(size);
  if (bytes != nullptr) {
    jni->SetByteArrayRegion(bytes, 0, size,
                            reinterpret_cast<const jbyte*>(text.data()));
  }
  return bytes;
}

// Leaves an exception pending, unless the settings were good.
bool Check(JNIEnv* jni, jclass native, const Status& s) {
  if (s.ok()) {
    return true;
  }
  jmethodID refuse = jni->GetStaticMethodID(native, "refuse", "([B)V");
  if (refuse != nullptr) {
    if (jbyteArray cause = ToJava(jni, s.getState())) {
      jni->CallStaticVoidMethod(native, refuse, cause);
    }
  }
  return false;
}

}  // namespace

extern "C" {

JNIEXPORT jbyteArray JNICALL Java_org_shale_Native_normalize(JNIEnv* jni,
                                                             jclass native,
                                                             jbyteArray text) {
  Settings settings;
  return Check(jni, native, settings.Update(FromJava(jni, text)))
             ? ToJava(jni, settings.ToString())
             : nullptr;
}

JNIEXPORT jlong JNICALL Java_org_shale_Native_newEnv(JNIEnv* jni, jclass,
                                                     jbyteArray settings) {
  return reinterpret_cast<jlong>(NewEnv(FromJava(jni, settings)).release());
}

JNIEXPORT void JNICALL Java_org_shale_Native_changeSettings(JNIEnv* jni,
                                                            jclass native,
                                                            jlong db,
                                                            jbyteArray text) {
  Settings changes;
  if (Check(jni, native, changes.Update(FromJava(jni, text)))) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): as below.
    Check(jni, native, ChangeSettings(reinterpret_cast<DB*>(db), changes));
  }
}

JNIEXPORT jbyteArray JNICALL Java_org_shale_Native_getStats(JNIEnv* jni, jclass,
                                                            jlong db) {
  std::string text;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): RocksJava's handles are numbers.
  for (const auto& [name, number] : GetStats(reinterpret_cast<DB*>(db))) {
    text.append(name).append("=").append(std::to_string(number)).append(";");
  }
  return ToJava(jni, text);
}

}  // extern "C"

}  // namespace ROCKSDB_NAMESPACE::shale
