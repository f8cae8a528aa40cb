# How Shale's own code is compiled.

# Our folders share names with upstream's, so they are included as shale/db/...
set(include_root ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${include_root}/shale)
foreach(folder api base db env hooks nvm_l0 remote table test tools wal)
  file(CREATE_LINK ${SHALE_SOURCE_DIR}/${folder} ${include_root}/shale/${folder} SYMBOLIC)
endforeach()

add_library(shale_headers INTERFACE)
target_include_directories(shale_headers INTERFACE ${include_root} ${SHALE_SOURCE_DIR}/include)

add_library(shale_code INTERFACE)
target_link_libraries(shale_code INTERFACE shale_headers shale_upstream_headers)
target_compile_options(shale_code INTERFACE -Wall -Wextra -Werror
  -fno-omit-frame-pointer -fno-builtin-memcmp)
if(SHALE_PORTABLE_DIR)
  # GCC 8's std::function swaps bytes that an empty one has not set.
  target_compile_options(shale_code INTERFACE -Wno-uninitialized -Wno-maybe-uninitialized)
endif()

# The sources of some folders as one file: RocksDB's headers take most of a file's time.
function(shale_folders out name)
  list(TRANSFORM ARGN REPLACE ".+" "${SHALE_SOURCE_DIR}/\\0/*.cc")
  file(GLOB sources RELATIVE ${SHALE_SOURCE_DIR} CONFIGURE_DEPENDS ${ARGN})
  list(TRANSFORM sources PREPEND shale/)
  shale_batch_sources(batch ${name} 100 "" ${sources})
  set(${out} ${batch} PARENT_SCOPE)
endfunction()

# A part of librocksdb.so. Link its dependencies to it as PUBLIC.
function(shale_component name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE shale_code)
  set_property(GLOBAL APPEND PROPERTY SHALE_COMPONENTS ${name})
endfunction()

# A program on top of librocksdb.so.
function(shale_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE shale_code rocksdb-shared)
endfunction()

# A GoogleTest program; `ninja tests` builds them all and ctest runs each case.
if(NOT SHALE_PORTABLE_DIR)
  find_package(GTest)
elseif(EXISTS /usr/src/googletest)
  # The system's archive needs the system's libstdc++.
  set(source /usr/src/googletest/googletest)
  foreach(name gtest gtest_main)
    add_library(shale_${name} STATIC EXCLUDE_FROM_ALL)
    target_include_directories(shale_${name} SYSTEM PUBLIC ${source}/include PRIVATE ${source})
    add_library(GTest::${name} ALIAS shale_${name})
  endforeach()
  target_sources(shale_gtest PRIVATE ${source}/src/gtest-all.cc)
  target_sources(shale_gtest_main PRIVATE ${source}/src/gtest_main.cc)
  target_link_libraries(shale_gtest_main PUBLIC shale_gtest)
  set(GTest_FOUND TRUE)
endif()
include(GoogleTest)
add_custom_target(tests)
function(shale_test name)
  shale_program(${name} EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  add_dependencies(tests ${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 900)
endfunction()

# A libFuzzer program, which needs clang whatever compiles the rest. Only the
# sources given are instrumented.
add_custom_target(fuzzers)
function(shale_fuzzer name)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
  set(headers $<TARGET_PROPERTY:shale_upstream_headers,INTERFACE_INCLUDE_DIRECTORIES>)
  set(definitions $<TARGET_PROPERTY:shale_upstream_headers,INTERFACE_COMPILE_DEFINITIONS>)
  add_custom_target(${name}
    COMMAND clang++ -std=c++17 -O1 -g -fsanitize=fuzzer,address,undefined
      -fno-sanitize-recover=all -I${PROJECT_BINARY_DIR}/include
      "-isystem$<JOIN:${headers},;-isystem>" "-D$<JOIN:${definitions},;-D>" ${ARGN}
      $<TARGET_FILE:rocksdb-shared> -Wl,-rpath,$<TARGET_FILE_DIR:rocksdb-shared> -o ${program}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_EXPAND_LISTS VERBATIM)
  add_dependencies(fuzzers ${name})
endfunction()
