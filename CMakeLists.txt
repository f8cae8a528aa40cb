cmake_minimum_required(VERSION 3.25)
project(shale VERSION 0.1.0 LANGUAGES CXX C)

option(SHALE_STOCK "Build unpatched RocksDB with the same flags, as a baseline" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Upstream.cmake)
if(SHALE_STOCK)
  return()
endif()
