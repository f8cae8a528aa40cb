shale_db_test(limits_test.cc many_cells_test.cc process.cc)
shale_program(default_load EXCLUDE_FROM_ALL default_load.cc process.cc)
add_dependencies(limits_test default_load)
