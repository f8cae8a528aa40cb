# The shale tool. Its commands are a library, so that tests can call them.

add_compile_definitions(SHALE_VERSION="${PROJECT_VERSION}")
find_package(gflags REQUIRED)
find_package(nlohmann_json REQUIRED GLOBAL)

add_library(shale_admin STATIC check.cc copies.cc drain.cc gc.cc inventory.cc
  move.cc salvage.cc status.cc verify.cc)
target_link_libraries(shale_admin PRIVATE shale_code rocksdb-shared)

shale_program(shale json.cc main.cc text.cc)
target_link_libraries(shale PRIVATE shale_admin gflags nlohmann_json::nlohmann_json)
