# Ordinary programs on RocksDB's public API. They are a library, so that tests can run them.

find_package(gflags REQUIRED)

add_library(shale_field STATIC counters.cc footprint.cc garbage.cc gauges.cc leftovers.cc
  programs.cc queues.cc small_flushes.cc store.cc trial.cc)
target_link_libraries(shale_field PUBLIC shale_code rocksdb-shared)

shale_program(field_bench field_bench.cc)
target_link_libraries(field_bench PRIVATE shale_field gflags nlohmann_json::nlohmann_json)
