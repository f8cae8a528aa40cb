# The remote tier: its client goes into librocksdb.so, and its server does not.

find_package(gflags REQUIRED)
find_package(Threads REQUIRED)

shale_folders(sources shale_remote remote remote/client remote/transport)
shale_folders(mirror_sources shale_remote_mirror remote/mirror)
shale_component(shale_remote ${sources} ${mirror_sources})
target_link_libraries(shale_remote PUBLIC Threads::Threads)

shale_folders(sources shale_remote_server remote/server)
add_library(shale_remote_server STATIC ${sources})
target_link_libraries(shale_remote_server PRIVATE shale_code rocksdb-shared uring Threads::Threads)

shale_program(shale-server ${SHALE_SOURCE_DIR}/tools/shale_server.cc)
target_link_libraries(shale-server PRIVATE shale_remote_server gflags)
target_compile_definitions(shale-server PRIVATE SHALE_VERSION="${PROJECT_VERSION}")

if(NOT GTest_FOUND)
  return()
endif()
set(tests ${SHALE_SOURCE_DIR}/test/remote)

# Starts, kills and restarts a server: see test/remote/test_server.h.
add_library(shale_test_server STATIC EXCLUDE_FROM_ALL ${tests}/test_server.cc)
target_link_libraries(shale_test_server PRIVATE shale_code PUBLIC shale_remote_server)
target_compile_definitions(shale_test_server PUBLIC
  SHALE_SERVER_PROGRAM="$<TARGET_FILE:shale-server>")
add_dependencies(shale_test_server shale-server)

shale_program(remote_bench EXCLUDE_FROM_ALL ${SHALE_SOURCE_DIR}/tools/remote_bench.cc)
target_link_libraries(remote_bench PRIVATE shale_test_server)

shale_test(remote_test ${tests}/conformance_test.cc ${tests}/failure_test.cc
  ${tests}/fixture.cc ${tests}/guard_test.cc ${tests}/kernel_test.cc
  ${tests}/lanes_test.cc ${tests}/monitoring_test.cc ${tests}/rdma_test.cc
  ${tests}/relay.cc ${tests}/residency_test.cc
  ${tests}/tls_test.cc ${tests}/unit_test.cc)
target_link_libraries(remote_test PRIVATE shale_test_server ssl crypto rdmacm ibverbs uring)

add_test(NAME remote_test_over_rdma_in_guest COMMAND ${SHALE_SOURCE_DIR}/test/guest/run
  $<TARGET_FILE:remote_test> --gtest_filter=*/rdma)
set_tests_properties(remote_test_over_rdma_in_guest PROPERTIES LABELS guest
  PROCESSORS 2 TIMEOUT 900 FAIL_REGULAR_EXPRESSION "Running 0 tests;SKIPPED")

function(shale_server_says name pattern)
  add_test(NAME shale_server_${name} COMMAND shale-server ${ARGN})
  set_tests_properties(shale_server_${name} PROPERTIES TIMEOUT 60
    PASS_REGULAR_EXPRESSION ${pattern})
endfunction()
shale_server_says(help "^Usage: shale-server --listen" --help)
shale_server_says(version "^Shale ${PROJECT_VERSION}, on RocksDB 9.10.0" --version)
shale_server_says(missing_flags "are needed" --memory 8GiB)
shale_server_says(unknown_flag "--port: unknown option" --port=1)
shale_server_says(bad_size "'lots' is not a size" --memory=lots)
shale_server_says(bad_uri "bad URI 'here'" --listen=here --dir=unused --memory=8M)
shale_server_says(log_has_times "^20[0-9-]+T[0-9:]+[.][0-9][0-9][0-9]Z shale-server: the memory"
  --listen=here --dir=unused --memory=1M)

set(alerts ${SHALE_SOURCE_DIR}/packaging/shale-alerts.yml)
set(promtool ${SHALE_SOURCE_DIR}/tools/dev/promtool)
add_test(NAME alerts_are_valid COMMAND ${promtool} check rules --lint-fatal ${alerts})
add_test(NAME alerts_fire COMMAND ${promtool} test rules ${tests}/alerts_test.yml)
target_compile_definitions(remote_test PRIVATE SHALE_ALERTS="${alerts}")

shale_fuzzer(remote_fuzzer ${tests}/message_fuzzer.cc protocol.cc system.cc
  transport/connection.cc)
