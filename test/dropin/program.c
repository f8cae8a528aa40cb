/* A C program that has never heard of Shale: it fills the DB that it is given,
 * reads every key back, and prints one property. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rocksdb/c.h"

enum { kKeys = 12000, kKeySize = 6 };

static void check(const char* error) {
  if (error != NULL) {
    puts(error);
    exit(1);
  }
}

/* The key is the start of the value. */
static void make_value(int i, char* value) { sprintf(value, "%06d", i); }

int main(int argc, char** argv) {
  char* error = NULL;
  char value[1000] = {0};
  check(argc == 2 ? NULL : "name a DB directory");
  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_options_set_write_buffer_size(options, 512 << 10);
  rocksdb_t* db = rocksdb_open(options, argv[1], &error);
  check(error);

  rocksdb_writeoptions_t* write = rocksdb_writeoptions_create();
  for (int i = 0; i < kKeys; ++i) {
    make_value(i * 7919 % kKeys, value);
    rocksdb_put(db, write, value, kKeySize, value, sizeof(value), &error);
    check(error);
  }
  rocksdb_readoptions_t* read = rocksdb_readoptions_create();
  for (int i = 0; i < kKeys; ++i) {
    size_t size = 0;
    make_value(i, value);
    char* found = rocksdb_get(db, read, value, kKeySize, &size, &error);
    check(error);
    check(size == sizeof(value) && memcmp(found, value, size) == 0 ? NULL
                                                                   : "misread");
    rocksdb_free(found);
  }
  char* stats = rocksdb_property_value(db, "shale.stats");
  puts(stats != NULL ? stats : "");
  rocksdb_free(stats);
  rocksdb_close(db);
  rocksdb_readoptions_destroy(read);
  rocksdb_writeoptions_destroy(write);
  rocksdb_options_destroy(options);
  return 0;
}
