cmake_minimum_required(VERSION 3.25)
project(shale VERSION 0.1.0 LANGUAGES CXX C)

option(SHALE_STOCK "Build unpatched RocksDB with the same flags, as a baseline" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Upstream.cmake)
include(cmake/UpstreamTests.cmake)
if(SHALE_STOCK)
  return()
endif()

set(SHALE_SOURCE_DIR ${PROJECT_SOURCE_DIR})
enable_testing()
include(cmake/Targets.cmake)

find_package(PkgConfig REQUIRED)
pkg_check_modules(PMEM2 REQUIRED IMPORTED_TARGET libpmem2)

foreach(folder api db db/write db/flush db/compaction db/read table env wal nvm_l0 base)
  string(REPLACE / _ name shale_${folder})
  shale_folders(sources ${name} ${folder})
  shale_component(${name} ${sources})
endforeach()
target_link_libraries(shale_nvm_l0 PUBLIC PkgConfig::PMEM2)
add_subdirectory(remote)

get_property(components GLOBAL PROPERTY SHALE_COMPONENTS)
target_link_libraries(rocksdb-shared PRIVATE shale_headers ${components})
target_link_options(rocksdb-shared PRIVATE LINKER:--no-undefined)
add_subdirectory(java)

add_subdirectory(tools/shale)
add_subdirectory(tools/field)
shale_program(bench_driver tools/bench/driver.cc)
if(GTest_FOUND)
  add_subdirectory(test)
endif()
include(cmake/Install.cmake)
