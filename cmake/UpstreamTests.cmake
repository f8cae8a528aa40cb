# Upstream's own test programs, on whichever library this configuration builds.
# `ninja upstream_tests` builds them, and test/upstream/run.py runs them.

if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  return() # They need sync points.
endif()

add_library(upstream_test_code INTERFACE)
target_link_libraries(upstream_test_code INTERFACE
  shale_upstream_headers testharness rocksdb-shared bz2 lz4 snappy z zstd)
target_include_directories(upstream_test_code SYSTEM INTERFACE
  ${UPSTREAM_DIR}/third-party/gtest-1.8.1/fused-src)
# Exported, these unoptimized inline functions would replace the library's.
target_compile_options(upstream_test_code INTERFACE -O0 -g0 -w -fvisibility-inlines-hidden)

set(sources db/db_test_util.cc db/db_with_timestamp_test_util.cc
  monitoring/thread_status_updater_debug.cc table/mock_table.cc)
list(TRANSFORM sources PREPEND ${UPSTREAM_DIR}/)
add_library(upstream_test_util STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(upstream_test_util PUBLIC upstream_test_code)
target_precompile_headers(upstream_test_util PRIVATE ${UPSTREAM_DIR}/db/db_test_util.h)

add_library(upstream_keep_logs OBJECT EXCLUDE_FROM_ALL test/keep_logs.c)
target_compile_options(upstream_keep_logs PRIVATE -Wall -Wextra -Werror)

set(suite_list ${PROJECT_SOURCE_DIR}/test/upstream/suites.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suite_list})
file(STRINGS ${suite_list} sources REGEX "^[^#]")
add_custom_target(upstream_tests)
foreach(source ${sources})
  get_filename_component(suite ${source} NAME_WE)
  add_executable(upstream_${suite} EXCLUDE_FROM_ALL ${UPSTREAM_DIR}/${source})
  target_link_libraries(upstream_${suite} PRIVATE upstream_test_util upstream_keep_logs)
  target_precompile_headers(upstream_${suite} REUSE_FROM upstream_test_util)
  # The precompiled header was made with -fPIC, not -fPIE.
  set_target_properties(upstream_${suite} PROPERTIES LINK_DEPENDS_NO_SHARED ON
    POSITION_INDEPENDENT_CODE OFF COMPILE_OPTIONS -fPIC)
  add_dependencies(upstream_tests upstream_${suite})
endforeach()
