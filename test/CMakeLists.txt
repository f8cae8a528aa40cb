add_library(shale_harness STATIC EXCLUDE_FROM_ALL harness.cc)
target_link_libraries(shale_harness PUBLIC shale_code rocksdb-shared GTest::gtest)

# The program is named after the first of its sources.
function(shale_db_test first)
  get_filename_component(name ${first} NAME_WE)
  shale_test(${name} ${first} ${ARGN})
  target_link_libraries(${name} PRIVATE shale_harness)
  target_compile_definitions(${name} PRIVATE SHALE_BIN="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_dependencies(${name} ldb sst_dump)
endfunction()

shale_db_test(db/history_test.cc db/history.cc)
shale_db_test(wal/wal_test.cc wal/wal_features_test.cc wal/system_calls.cc)
file(GLOB sources CONFIGURE_DEPENDS api/*_test.cc db/*_test.cc db/*/*_test.cc env/*_test.cc
  nvm_l0/*_test.cc table/*_test.cc tools/*_test.cc)
list(FILTER sources EXCLUDE REGEX "/(history|tree)_test.cc$")
foreach(source ${sources})
  shale_db_test(${source})
endforeach()
foreach(folder crash db/write limits patches release)
  add_subdirectory(${folder})
endforeach()

foreach(name api deletion disposable mirror move operations remote_db tool trouble twins)
  target_link_libraries(${name}_test PRIVATE shale_test_server)
  add_dependencies(${name}_test shale)
endforeach()
foreach(name disposable mirror move tool)
  target_link_libraries(${name}_test PRIVATE nlohmann_json::nlohmann_json)
endforeach()
target_link_libraries(media_test PRIVATE shale_admin)
add_dependencies(media_test shale)
target_link_libraries(field_test PRIVATE shale_field)
shale_program(follower EXCLUDE_FROM_ALL db/follower.cc)
add_dependencies(operations_test follower)

add_dependencies(tests db_stress shale-server)
if(SHALE_SANITIZE MATCHES thread)
  set(stress_ops --ops 80000)
endif()
foreach(place auto disk nvm remote)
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
shale_guest_test(bad_blocks_in_guest media_test OnDaxTest.*)
shale_guest_test(wal_on_dax_in_guest wal_test *NoSystemCall:*NeverReplayed/1)
shale_guest_test(db_on_dax_and_rdma_in_guest remote_db_test */rdma)
if(TARGET protocol_test)
  shale_guest_test(released_protocol_over_rdma_in_guest protocol_test *ClientWorks*/rdma)
endif()

set(fuzzed filter_probe.cc column.cc column_iterator.cc row_table.cc)
list(TRANSFORM fuzzed PREPEND ${SHALE_SOURCE_DIR}/table/)
shale_fuzzer(row_index_fuzzer table/row_index_fuzzer.cc ${fuzzed})
