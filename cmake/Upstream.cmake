# Unpacks and patches RocksDB, then adds its own build as a subdirectory.
# Defines the targets rocksdb-shared, db_bench, ldb, sst_dump and db_stress, and
# shale_upstream_headers for code that includes upstream's internal headers.

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/dev/upstream.py prepare
  COMMAND_ERROR_IS_FATAL ANY)
file(GLOB patches CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/patches/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${patches})

if(SHALE_STOCK)
  set(UPSTREAM_DIR ${PROJECT_SOURCE_DIR}/build/upstream/stock)
  set(patches)
else()
  set(UPSTREAM_DIR ${PROJECT_SOURCE_DIR}/build/upstream/patched)
endif()

foreach(feature SNAPPY LZ4 ZSTD ZLIB BZ2 LIBURING GFLAGS)
  set(WITH_${feature} ON CACHE BOOL "")
endforeach()
set(WITH_TRACE_TOOLS OFF CACHE BOOL "")
set(WITH_TESTS OFF CACHE BOOL "")
set(FAIL_ON_WARNINGS OFF CACHE BOOL "")
set(USE_RTTI ON CACHE STRING "")
set(PORTABLE 1 CACHE STRING "")
# CMAKE_CXX_COMPILER_LAUNCHER runs ccache; upstream would run it a second time.
set(CCACHE_FOUND OFF CACHE BOOL "")
# Upstream would take the system's static liburing, and export it over a program's own.
find_library(SHALE_URING_LIBRARY uring)
set(uring_LIBRARIES ${SHALE_URING_LIBRARY} CACHE FILEPATH "" FORCE)
add_subdirectory(${UPSTREAM_DIR} upstream EXCLUDE_FROM_ALL)
if(NOT TARGET uring::uring AND NOT uring_LIBRARIES)
  message(FATAL_ERROR "liburing is missing: run `make deps`")
endif()

# Compiles `sources` in batches of `size`. CMake's own unity files name absolute
# paths, which would make every fresh clone miss the compiler cache.
function(shale_batch_sources out name size skip)
  set(batches)
  set(index 0)
  list(LENGTH ARGN count)
  while(index LESS count)
    list(SUBLIST ARGN ${index} ${size} batch)
    list(REMOVE_ITEM batch "" ${skip})
    list(TRANSFORM batch REPLACE "(.+)" "#include \"\\1\"\n")
    list(JOIN batch "" text)
    set(file ${PROJECT_BINARY_DIR}/batches/${name}_${index}.cc)
    file(CONFIGURE OUTPUT ${file} CONTENT "${text}")
    list(APPEND batches ${file})
    math(EXPR index "${index} + ${size}")
  endwhile()
  set(${out} ${batches} PARENT_SCOPE)
endfunction()

set(patched_sources)
foreach(patch ${patches})
  file(STRINGS ${patch} names REGEX "^\\+\\+\\+ b/.*\\.cc$")
  list(TRANSFORM names REPLACE "^\\+\\+\\+ b/" "")
  list(APPEND patched_sources ${names})
endforeach()
list(FILTER patched_sources EXCLUDE REGEX "^java/")
list(REMOVE_DUPLICATES patched_sources)
list(SORT patched_sources)

# Patched files are compiled one by one, so that an edit rebuilds little.
get_target_property(sources rocksdb-shared SOURCES)
set(generated ${sources})
list(FILTER generated INCLUDE REGEX "^/")
list(FILTER sources EXCLUDE REGEX "^/")
shale_batch_sources(plain plain 16 "${patched_sources};util/xxhash.cc" ${sources})
set_property(TARGET rocksdb-shared PROPERTY SOURCES
  ${patched_sources} ${plain} ${generated} util/xxhash.cc)
# GCC cannot honour its forced inlining at -Og.
set_source_files_properties(${UPSTREAM_DIR}/util/xxhash.cc TARGET_DIRECTORY rocksdb-shared
  PROPERTIES COMPILE_OPTIONS -O2)

get_target_property(sources db_stress SOURCES)
list(TRANSFORM sources PREPEND db_stress_tool/)
shale_batch_sources(stress stress 9 "" ${sources})
set_property(TARGET db_stress PROPERTY SOURCES ${stress})

set(UPSTREAM_TOOLS db_bench ldb sst_dump)
foreach(target rocksdb-shared db_stress ${UPSTREAM_TOOLS})
  target_compile_options(${target} PRIVATE -w)
endforeach()
set_target_properties(rocksdb-shared ${UPSTREAM_TOOLS} PROPERTIES EXCLUDE_FROM_ALL OFF)

# Internal class layouts depend on these definitions, so ours must match.
get_directory_property(definitions DIRECTORY ${UPSTREAM_DIR} COMPILE_DEFINITIONS)
add_library(shale_upstream_headers INTERFACE)
target_compile_definitions(shale_upstream_headers INTERFACE ${definitions} ROCKSDB_USE_RTTI)
target_include_directories(shale_upstream_headers SYSTEM INTERFACE
  ${UPSTREAM_DIR} ${UPSTREAM_DIR}/include)
