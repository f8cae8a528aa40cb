# lib/librocksdb.a, from the objects of librocksdb.so.

set(static_objects rocksdb-shared ${components})
list(TRANSFORM static_objects REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
set(third_party snappy lz4 zstd z bz2 uring gflags)
set(static_needs stdc++ m pthread dl)
if(SHALE_PORTABLE_DIR)
  list(TRANSFORM third_party REPLACE ".+" "${SHALE_PORTABLE_DIR}/sysroot/usr/lib/lib\\0.a"
    OUTPUT_VARIABLE bundled)
  list(APPEND bundled -lstdc++fs)
else()
  list(PREPEND static_needs ${third_party})
endif()

set(static_library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/librocksdb.a)
set(script ${PROJECT_SOURCE_DIR}/packaging/make-archive)
add_custom_command(OUTPUT ${static_library}
  COMMAND ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} NM=${CMAKE_NM}
    OBJCOPY=${CMAKE_OBJCOPY} AR=${CMAKE_AR} ${script} ${static_library} ${static_objects} ${bundled}
  DEPENDS rocksdb-shared ${script}
  COMMENT "Linking librocksdb.a" COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(rocksdb-static ALL DEPENDS ${static_library})
