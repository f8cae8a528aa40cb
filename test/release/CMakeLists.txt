# The promise that what a release stored, and what it says on the wire, keeps working.

set(release 5a39d18)

shale_db_test(release_test.cc fixture.cc newer_formats_test.cc)
target_link_libraries(release_test PRIVATE shale_test_server)
target_compile_definitions(release_test PRIVATE
  SHALE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/${release}")

if(SHALE_PORTABLE_DIR)
  return() # The released code needs a newer libstdc++.
endif()

# The released client and server come from the git history. They need only Status, Slice
# and CRC32C of RocksDB, so today's library serves.
set(released ${CMAKE_CURRENT_BINARY_DIR}/${release})
if(NOT EXISTS ${released}/shale)
  execute_process(
    COMMAND git archive --prefix=shale/ --output=${released}.tar ${release}
      remote tools/shale_server.cc
    WORKING_DIRECTORY ${SHALE_SOURCE_DIR} RESULT_VARIABLE failed ERROR_QUIET)
  if(NOT failed)
    file(ARCHIVE_EXTRACT INPUT ${released}.tar DESTINATION ${released})
  endif()
endif()

shale_db_test(protocol_test.cc ../remote/test_server.cc)
target_link_libraries(protocol_test PRIVATE shale_remote_server)
target_compile_definitions(protocol_test PRIVATE SHALE_RELEASE="${release}"
  SHALE_SERVER_PROGRAM="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/released_server")
shale_program(every_request EXCLUDE_FROM_ALL every_request.cc)
add_dependencies(protocol_test every_request)

if(NOT EXISTS ${released}/shale)
  message(WARNING "The git history has no commit ${release}, so protocol_test will be skipped")
  target_compile_definitions(protocol_test PRIVATE SHALE_HAS_RELEASE=false)
  return()
endif()
target_compile_definitions(protocol_test PRIVATE SHALE_HAS_RELEASE=true)

# Compiles the released files that match the patterns as one, which is several times
# quicker.
function(released_sources out)
  file(GLOB sources RELATIVE ${released} ${ARGN})
  shale_batch_sources(batch ${out} 100 "" ${sources})
  set(${out} ${batch} PARENT_SCOPE)
endfunction()
set(old ${released}/shale)
released_sources(released_client ${old}/remote/*.cc ${old}/remote/client/*.cc
  ${old}/remote/transport/*.cc)
released_sources(released_server ${old}/remote/server/*.cc ${old}/tools/shale_server.cc)

# Its namespace is renamed, so that none of today's code can stand in for it.
add_library(released_remote STATIC EXCLUDE_FROM_ALL ${released_client})
target_include_directories(released_remote PUBLIC ${released})
target_compile_definitions(released_remote PUBLIC remote=released_remote)
target_compile_options(released_remote PUBLIC -w)
target_link_libraries(released_remote PUBLIC shale_upstream_headers rocksdb-shared
  rdmacm ibverbs ssl crypto uring)

add_executable(released_server EXCLUDE_FROM_ALL ${released_server})
add_executable(released_every_request EXCLUDE_FROM_ALL every_request.cc)
foreach(program released_server released_every_request)
  target_link_libraries(${program} PRIVATE released_remote)
  add_dependencies(protocol_test ${program})
endforeach()
