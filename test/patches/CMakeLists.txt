shale_db_test(fixes_test.cc empty_wal_test.cc failed_write_test.cc garbled_wal_test.cc
  parted_key_test.cc resume_test.cc secondary_test.cc)
shale_db_test(async_read_test.cc)
