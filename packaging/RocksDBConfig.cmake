# find_package(RocksDB) for an installed Shale. Both of stock's targets are the
# shared library, and RocksDB::rocksdb-static is the archive.

if(TARGET RocksDB::rocksdb-shared)
  return()
endif()
get_filename_component(shale_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(RocksDB::rocksdb-shared SHARED IMPORTED)
set_target_properties(RocksDB::rocksdb-shared PROPERTIES
  IMPORTED_LOCATION "${shale_prefix}/lib/librocksdb.so.9"
  IMPORTED_SONAME librocksdb.so.9
  INTERFACE_INCLUDE_DIRECTORIES "${shale_prefix}/include")
add_library(RocksDB::rocksdb-static STATIC IMPORTED)
set_target_properties(RocksDB::rocksdb-static PROPERTIES
  IMPORTED_LOCATION "${shale_prefix}/lib/librocksdb.a"
  INTERFACE_INCLUDE_DIRECTORIES "${shale_prefix}/include"
  INTERFACE_LINK_LIBRARIES "@static_needs@")
if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET RocksDB::rocksdb-shared RocksDB::rocksdb-static
    PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()
add_library(RocksDB::rocksdb INTERFACE IMPORTED)
set_property(TARGET RocksDB::rocksdb PROPERTY INTERFACE_LINK_LIBRARIES RocksDB::rocksdb-shared)
unset(shale_prefix)
