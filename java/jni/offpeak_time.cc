// The natives of org.rocksdb.OffpeakTime.

#include <jni.h>

#include <string>

#include "rocksdb/options.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

std::string& PeriodOf(jlong handle, jboolean is_options) {
  // NOLINTBEGIN(performance-no-int-to-ptr): RocksJava's handles are numbers.
  DBOptions* const options = is_options == JNI_TRUE
                                 ? reinterpret_cast<Options*>(handle)
                                 : reinterpret_cast<DBOptions*>(handle);
  // NOLINTEND(performance-no-int-to-ptr)
  return options->daily_offpeak_time_utc;
}

// The rule of DB::Open.
bool IsValid(const std::string& period) {
  int start = 0;
  int end = 0;
  return period.empty() ||
         (TryParseTimeRangeString(period, start, end) && start != end);
}

}  // namespace

extern "C" {

JNIEXPORT jboolean JNICALL Java_org_rocksdb_OffpeakTime_set(JNIEnv* jni, jclass,
                                                            jlong handle,
                                                            jboolean is_options,
                                                            jstring text) {
  std::string period(jni->GetStringUTFLength(text), '\0');
  jni->GetStringUTFRegion(text, 0, jni->GetStringLength(text), period.data());
  if (!IsValid(period)) {
    return JNI_FALSE;
  }
  PeriodOf(handle, is_options) = period;
  return JNI_TRUE;
}

JNIEXPORT jstring JNICALL Java_org_rocksdb_OffpeakTime_get(
    JNIEnv* jni, jclass, jlong handle, jboolean is_options) {
  return jni->NewStringUTF(PeriodOf(handle, is_options).c_str());
}

}  // extern "C"

}  // namespace ROCKSDB_NAMESPACE::shale
