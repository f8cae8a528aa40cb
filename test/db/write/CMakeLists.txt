# The tree needs only headers of RocksDB, so its test has TSan in every preset that has no
# other sanitizer, unless it is to be emulated. With SHALE_INTERLEAVE it can stop a thread at
# any access to a node.
set(tree tree.cc tree_cursor.cc tree_node.cc tree_ranks.cc)
list(TRANSFORM tree PREPEND ${SHALE_SOURCE_DIR}/db/write/)
add_executable(tree_test EXCLUDE_FROM_ALL tree_test.cc tree_model.cc schedule.cc ${tree})
target_link_libraries(tree_test PRIVATE shale_code GTest::gtest_main)
target_compile_definitions(tree_test PRIVATE SHALE_INTERLEAVE)
target_compile_options(tree_test PRIVATE -O1)
if(NOT SHALE_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(tree_test PRIVATE -fsanitize=thread)
  target_link_options(tree_test PRIVATE -fsanitize=thread)
endif()
add_dependencies(tests tree_test)

# GCC's TSan cannot start where the kernel randomizes more than 28 bits of an address.
execute_process(COMMAND setarch -R true RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
if(NOT refused)
  set(launcher setarch -R)
endif()
add_test(NAME tree_test COMMAND ${launcher} $<TARGET_FILE:tree_test>)
set_tests_properties(tree_test PROPERTIES TIMEOUT 900)
