# Upstream's own install rules are left out with the rest of its directory.

install(TARGETS rocksdb-shared LIBRARY DESTINATION lib)
install(TARGETS ${UPSTREAM_TOOLS} shale shale-server RUNTIME DESTINATION bin)
install(FILES packaging/shale-server.service DESTINATION lib/systemd/system)
install(FILES packaging/shale-alerts.yml DESTINATION share/shale)
install(DIRECTORY ${UPSTREAM_DIR}/include/rocksdb ${PROJECT_SOURCE_DIR}/include/shale
  DESTINATION include)
install(FILES LICENSE NOTICE README.md DESTINATION share/doc/shale)
install(DIRECTORY docs examples DESTINATION share/doc/shale)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(RocksDBConfigVersion.cmake
  VERSION 9.10.0 COMPATIBILITY SameMajorVersion)
install(FILES packaging/RocksDBConfig.cmake ${PROJECT_BINARY_DIR}/RocksDBConfigVersion.cmake
  DESTINATION lib/cmake/rocksdb)
install(FILES packaging/rocksdb.pc DESTINATION lib/pkgconfig)
