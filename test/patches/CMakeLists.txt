shale_db_test(fixes_test.cc failed_write_test.cc resume_test.cc secondary_test.cc)
