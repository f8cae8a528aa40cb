# shale-rocksdbjni.jar. `jar` is not part of `all`, and is missing without a JDK.
#
# javac compiles upstream's classes and writes their JNI headers; the JNI library
# is linked from librocksdb.so's own objects; Maven compiles our classes and
# packs the three.

set(out ${CMAKE_CURRENT_BINARY_DIR})
set(jar ${out}/target/shale-rocksdbjni.jar)
install(FILES ${jar} DESTINATION share/java OPTIONAL)
install(DIRECTORY examples DESTINATION share/doc/shale/java)

find_program(SHALE_JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin)
find_program(SHALE_MAVEN mvn)
if(NOT SHALE_JAVAC OR NOT SHALE_MAVEN)
  return()
endif()
file(REAL_PATH ${SHALE_JAVAC} javac)
cmake_path(SET jdk NORMALIZE ${javac}/../..)

file(GLOB_RECURSE upstream_java ${UPSTREAM_DIR}/java/src/main/java/*.java)
add_custom_command(OUTPUT ${out}/upstream-classes.stamp
  COMMAND ${SHALE_JAVAC} -J-XX:TieredStopAtLevel=1 --release 8 -g -nowarn -Xlint:-options
    -sourcepath ${CMAKE_CURRENT_SOURCE_DIR}/src -implicit:none
    -encoding UTF-8 -h ${out}/include -d ${out}/upstream-classes ${upstream_java}
  COMMAND ${CMAKE_COMMAND} -E touch ${out}/upstream-classes.stamp
  DEPENDS ${upstream_java} COMMENT "Compiling org.rocksdb" VERBATIM)

# As in stock's library, the natives of upstream's tests are built in. javac
# could write their headers only with JUnit at hand.
foreach(class NativeComparatorWrapperTest_NativeStringComparatorWrapper RocksDBExceptionTest
    WriteBatchTest WriteBatchTestInternalHelper test_TestableEventListener)
  file(CONFIGURE OUTPUT ${out}/include/org_rocksdb_${class}.h
    CONTENT "#include \"upstream_test_natives.h\"\n")
endforeach()

file(GLOB natives RELATIVE ${UPSTREAM_DIR}/java ${UPSTREAM_DIR}/java/rocksjni/*.cc)
set(test_natives ${natives})
list(FILTER test_natives INCLUDE REGEX "_test\\.cc$|/testable_")
list(REMOVE_ITEM natives ${test_natives})
shale_batch_sources(batches jni 32 "" ${natives})
shale_batch_sources(test_batches jni_test 32 "" ${test_natives})
add_library(upstream_jni OBJECT EXCLUDE_FROM_ALL ${batches} ${test_batches}
  ${out}/upstream-classes.stamp)
target_link_libraries(upstream_jni PRIVATE shale_headers shale_upstream_headers)
# Upstream names the JNI headers both include/... and java/include/...
target_include_directories(upstream_jni SYSTEM PRIVATE ${out} ${PROJECT_BINARY_DIR} jni
  ${UPSTREAM_DIR}/java ${UPSTREAM_DIR}/third-party/gtest-1.8.1/fused-src
  ${jdk}/include ${jdk}/include/linux)
target_compile_options(upstream_jni PRIVATE -w -fno-omit-frame-pointer -fno-builtin-memcmp)

# The targets that upstream's directory imported are not visible here.
list(APPEND CMAKE_MODULE_PATH ${UPSTREAM_DIR}/cmake/modules)
foreach(package BZip2 gflags lz4 Snappy Threads uring ZLIB zstd)
  find_package(${package} MODULE REQUIRED)
endforeach()

file(GLOB our_natives CONFIGURE_DEPENDS jni/*.cc)
add_library(shalejni MODULE EXCLUDE_FROM_ALL ${our_natives} $<TARGET_OBJECTS:rocksdb-shared>)
add_dependencies(shalejni rocksdb-shared)
target_include_directories(shalejni SYSTEM PRIVATE ${jdk}/include ${jdk}/include/linux)
target_link_libraries(shalejni PRIVATE shale_code upstream_jni ${components}
  BZip2::BZip2 gflags::gflags lz4::lz4 Snappy::snappy Threads::Threads uring::uring
  ZLIB::ZLIB zstd::zstd ${CMAKE_DL_LIBS})
# RocksDB's threads outlive a class loader, so the library is never unloaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map)
target_link_options(shalejni PRIVATE LINKER:--no-undefined LINKER:-z,nodelete
  LINKER:--version-script=${exports})
set_target_properties(shalejni PROPERTIES INSTALL_RPATH "" LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${out}/native/linux-${CMAKE_SYSTEM_PROCESSOR})

# The loader looks for these in /proc/cpuinfo.
set(cpu_features)
if("-march=x86-64-v2" IN_LIST SHALE_CPU_FLAGS)
  list(APPEND cpu_features cx16 popcnt sse4_1 sse4_2 ssse3)
endif()
if("-mpclmul" IN_LIST SHALE_CPU_FLAGS)
  list(APPEND cpu_features pclmulqdq)
endif()
list(JOIN cpu_features " " cpu_features)
set(cpu_file ${out}/native/linux-${CMAKE_SYSTEM_PROCESSOR}/cpu-features)
file(CONFIGURE OUTPUT ${cpu_file} CONTENT "${cpu_features}")

file(REMOVE_RECURSE ${out}/licenses)
if(SHALE_PORTABLE_DIR)
  file(COPY ${SHALE_PORTABLE_DIR}/licenses DESTINATION ${out})
endif()

file(GLOB_RECURSE our_java CONFIGURE_DEPENDS src/*.java)
add_custom_command(OUTPUT ${jar}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${out}/target
  COMMAND ${SHALE_MAVEN} --batch-mode --quiet --file ${CMAKE_CURRENT_SOURCE_DIR}/pom.xml
    -Dshale.build=${out} package
  DEPENDS shalejni ${out}/upstream-classes.stamp ${our_java} pom.xml ${cpu_file}
    ${SHALE_SOURCE_DIR}/LICENSE ${SHALE_SOURCE_DIR}/NOTICE
  COMMENT "Packing shale-rocksdbjni.jar" VERBATIM)
add_custom_target(jar DEPENDS ${jar})
