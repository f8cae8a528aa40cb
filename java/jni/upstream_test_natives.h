// Gives C linkage to the natives of upstream's Java tests.

#pragma once

#include <jni.h>

extern "C" {

jlong Java_org_rocksdb_NativeComparatorWrapperTest_00024NativeStringComparatorWrapper_newStringComparator(
    JNIEnv*, jobject);
void Java_org_rocksdb_RocksDBExceptionTest_raiseException(JNIEnv*, jobject);
void Java_org_rocksdb_RocksDBExceptionTest_raiseExceptionWithStatusCode(
    JNIEnv*, jobject);
void Java_org_rocksdb_RocksDBExceptionTest_raiseExceptionNoMsgWithStatusCode(
    JNIEnv*, jobject);
void Java_org_rocksdb_RocksDBExceptionTest_raiseExceptionWithStatusCodeSubCode(
    JNIEnv*, jobject);
void Java_org_rocksdb_RocksDBExceptionTest_raiseExceptionNoMsgWithStatusCodeSubCode(
    JNIEnv*, jobject);
void Java_org_rocksdb_RocksDBExceptionTest_raiseExceptionWithStatusCodeState(
    JNIEnv*, jobject);
jbyteArray Java_org_rocksdb_WriteBatchTest_getContents(JNIEnv*, jclass, jlong);
void Java_org_rocksdb_WriteBatchTestInternalHelper_setSequence(JNIEnv*, jclass,
                                                               jlong, jlong);
jlong Java_org_rocksdb_WriteBatchTestInternalHelper_sequence(JNIEnv*, jclass,
                                                             jlong);
void Java_org_rocksdb_WriteBatchTestInternalHelper_append(JNIEnv*, jclass,
                                                          jlong, jlong);
void Java_org_rocksdb_test_TestableEventListener_invokeAllCallbacks(JNIEnv*,
                                                                    jclass,
                                                                    jlong);

}  // extern "C"
