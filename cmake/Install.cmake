# Upstream's own install rules are left out with the rest of its directory.

install(TARGETS rocksdb-shared LIBRARY DESTINATION lib)
install(TARGETS ${UPSTREAM_TOOLS} shale-server RUNTIME DESTINATION bin)
install(FILES tools/shale-server.service DESTINATION lib/systemd/system)
install(DIRECTORY ${UPSTREAM_DIR}/include/rocksdb ${PROJECT_SOURCE_DIR}/include/shale
  DESTINATION include)
install(FILES LICENSE NOTICE DESTINATION share/doc/shale)
