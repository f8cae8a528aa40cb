# The crash explorer. docs/durability.md says how it works.

if(SHALE_PORTABLE_DIR)
  return() # It stands in for functions that glibc 2.28 lacks.
endif()

# TSan's runtime calls the explorer's mmap before it can run instrumented code.
set_source_files_properties(interpose.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
shale_test(crash_test ${sources})
target_link_libraries(crash_test PRIVATE shale_harness shale_admin shale_remote_server
  ${CMAKE_DL_LIBS})
# Its own open, fsync and so on must come before libc's for librocksdb.so too.
set_target_properties(crash_test PROPERTIES ENABLE_EXPORTS ON)
