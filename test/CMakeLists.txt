add_library(shale_harness STATIC EXCLUDE_FROM_ALL harness.cc)
target_link_libraries(shale_harness PUBLIC shale_code rocksdb-shared GTest::gtest)

function(shale_db_test name)
  shale_test(${name} ${name}.cc ${ARGN})
  target_link_libraries(${name} PRIVATE shale_harness)
  target_compile_definitions(${name} PRIVATE SHALE_BIN="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_dependencies(${name} ldb sst_dump)
endfunction()

shale_db_test(columns_test)
shale_db_test(compaction_test)
shale_db_test(draining_test)
shale_db_test(gauges_test)
shale_db_test(history_test history.cc)
shale_db_test(io_buffer_pool_test)
shale_db_test(nvm_test)
shale_db_test(placement_test)
shale_db_test(reads_test)
shale_db_test(rent_test)
shale_db_test(row_table_test)
shale_db_test(rows_test)
shale_db_test(settings_test)
shale_db_test(stock_habits_test)
shale_db_test(wal_test system_calls.cc)
foreach(folder crash field fixes limits release tiers)
  add_subdirectory(${folder})
endforeach()

foreach(name api_test operations_test remote_db_test tool_test)
  shale_db_test(${name})
  target_link_libraries(${name} PRIVATE shale_test_server)
endforeach()
target_link_libraries(tool_test PRIVATE nlohmann_json::nlohmann_json)
add_dependencies(tool_test shale)
shale_program(follower EXCLUDE_FROM_ALL follower/follower.cc)
add_dependencies(operations_test follower shale)

add_dependencies(tests db_stress shale-server)
if(SHALE_SANITIZE MATCHES thread)
  set(stress_ops --ops 80000)
endif()
foreach(place disk nvm remote)
  add_test(NAME db_stress.${place} COMMAND ${Python3_EXECUTABLE}
    ${CMAKE_CURRENT_SOURCE_DIR}/stress.py --db_stress $<TARGET_FILE:db_stress> ${stress_ops} ${place})
endforeach()

add_test(NAME bench_harness COMMAND ${Python3_EXECUTABLE}
  ${SHALE_SOURCE_DIR}/tools/bench/bench_test.py)

function(shale_guest_test name program filter)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guest/run
    env SHALE_TEST_NVM_DIR=/mnt/pmem SHALE_TEST_DISK_DIR=/mnt/ssd
    $<TARGET_FILE:${program}> --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES LABELS guest PROCESSORS 2
    TIMEOUT 900 FAIL_REGULAR_EXPRESSION "Running 0 tests;SKIPPED")
endfunction()
shale_guest_test(nvm_on_dax_in_guest nvm_test
  ContainerTest.*:*EachKindOfDevice*:*PageFaults:*WalThatOutgrows*)
shale_guest_test(wal_on_dax_in_guest wal_test *NoSystemCall:*NeverReplayed/1)
shale_guest_test(db_on_dax_and_rdma_in_guest remote_db_test */rdma)

set(fuzzed filter_probe.cc row_stack.cc row_table.cc stack_iterator.cc)
list(TRANSFORM fuzzed PREPEND ${SHALE_SOURCE_DIR}/table/)
shale_fuzzer(row_index_fuzzer row_index_fuzzer.cc ${fuzzed})
