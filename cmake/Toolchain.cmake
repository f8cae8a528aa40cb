# Compiler and linker settings that Shale and the stock baseline share.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# RUNPATH, unlike RPATH, lets LD_LIBRARY_PATH swap the engine under a tool.
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
add_link_options(LINKER:--enable-new-dtags)
# The library calls its own functions directly, not through the PLT.
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,-Bsymbolic-functions")

# Set by the toolchain file that tools/dev/toolchain.py writes.
if(SHALE_PORTABLE_DIR)
  # These are apart from libc and libstdc++ in glibc 2.28 and GCC 8.
  set(CMAKE_CXX_STANDARD_LIBRARIES "-lstdc++fs -lpthread -ldl")
  # A program may have its own copy of anything that is bundled.
  string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,--exclude-libs,ALL"
    " -Wl,--version-script=${CMAKE_CURRENT_LIST_DIR}/bundled.map")
  # Tests link the system's OpenSSL and rdma-core, which need the system's glibc.
  string(APPEND CMAKE_EXE_LINKER_FLAGS " -Wl,--allow-shlib-undefined")
endif()

# RocksDB chooses its hardware CRC at compile time.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(default_cpu_flags "-march=x86-64-v2;-mpclmul")
endif()
set(SHALE_CPU_FLAGS "${default_cpu_flags}" CACHE STRING "The oldest CPU to run on")
add_compile_options(${SHALE_CPU_FLAGS} -fno-semantic-interposition)
# From 2.33 on, glibc's loader then refuses an older CPU.
if("-march=x86-64-v2" IN_LIST SHALE_CPU_FLAGS AND SHALE_PORTABLE_DIR)
  add_link_options(LINKER:-z,x86-64-v2)
endif()

set(SHALE_SANITIZE "" CACHE STRING "A value for -fsanitize=")
if(SHALE_SANITIZE)
  add_compile_options(-fsanitize=${SHALE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SHALE_SANITIZE})
  if(SHALE_SANITIZE MATCHES undefined)
    add_compile_definitions(ROCKSDB_UBSAN_RUN)
  endif()
endif()

# With a base directory ccache hashes relative paths, so a fresh clone hits.
find_program(SHALE_CCACHE ccache)
if(SHALE_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_NOHASHDIR=1 ${SHALE_CCACHE})
  if(SHALE_PORTABLE_DIR)
    # The toolchain's name covers its assembler, and outlasts its files' times.
    cmake_path(GET SHALE_PORTABLE_DIR FILENAME toolchain)
    list(INSERT CMAKE_CXX_COMPILER_LAUNCHER 1 CCACHE_COMPILERCHECK=string:${toolchain})
  endif()
endif()
