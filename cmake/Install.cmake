# Upstream's own install rules are left out with the rest of its directory.

install(TARGETS rocksdb-shared LIBRARY DESTINATION lib)
install(FILES ${static_library} DESTINATION lib)
install(TARGETS ${UPSTREAM_TOOLS} shale shale-server RUNTIME DESTINATION bin)
install(FILES packaging/shale-server.service DESTINATION lib/systemd/system)
install(FILES packaging/shale-alerts.yml DESTINATION share/shale)
install(DIRECTORY ${UPSTREAM_DIR}/include/rocksdb ${PROJECT_SOURCE_DIR}/include/shale
  DESTINATION include)
install(FILES LICENSE NOTICE README.md DESTINATION share/doc/shale)
if(SHALE_PORTABLE_DIR)
  install(DIRECTORY ${SHALE_PORTABLE_DIR}/licenses DESTINATION share/doc/shale)
endif()
install(DIRECTORY docs examples DESTINATION share/doc/shale)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(RocksDBConfigVersion.cmake
  VERSION 9.10.0 COMPATIBILITY SameMajorVersion)
list(JOIN static_needs " -l" static_flags)
configure_file(packaging/RocksDBConfig.cmake RocksDBConfig.cmake @ONLY)
configure_file(packaging/rocksdb.pc rocksdb.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/RocksDBConfig.cmake
  ${PROJECT_BINARY_DIR}/RocksDBConfigVersion.cmake
  DESTINATION lib/cmake/rocksdb)
install(FILES ${PROJECT_BINARY_DIR}/rocksdb.pc DESTINATION lib/pkgconfig)
