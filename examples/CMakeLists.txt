# cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=SHALE_PREFIX && cmake --build DIR

cmake_minimum_required(VERSION 3.16)
project(shale_examples C CXX)

find_package(RocksDB 9.10 REQUIRED)

add_executable(example_cc example.cc)
target_link_libraries(example_cc RocksDB::rocksdb)

add_executable(example_c example.c)
target_link_libraries(example_c RocksDB::rocksdb-shared)
