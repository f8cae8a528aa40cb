/* Gives one DB a matrix L0 with typed settings, and prints two statistics.
 *
 *   example_c DB_DIR [MORE_SETTINGS] */

#include <inttypes.h>
#include <stdio.h>

#include "rocksdb/c.h"
#include "shale/c.h"

static void use(rocksdb_t* db, char** error) {
  rocksdb_writeoptions_t* write = rocksdb_writeoptions_create();
  rocksdb_flushoptions_t* flush = rocksdb_flushoptions_create();
  rocksdb_put(db, write, "key", 3, "value", 5, error);
  if (*error == NULL) {
    rocksdb_flush(db, flush, error);
  }
  uint64_t rows = 0;
  uint64_t nvm_bytes = 0;
  if (shale_stat(db, "rows", &rows) == 0 &&
      shale_stat(db, "nvm_bytes", &nvm_bytes) == 0) {
    printf("rows: %" PRIu64 "\nnvm_bytes: %" PRIu64 "\n", rows, nvm_bytes);
  }
  rocksdb_flushoptions_destroy(flush);
  rocksdb_writeoptions_destroy(write);
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fputs("name a DB directory\n", stderr);
    return 1;
  }
  char* error = NULL;
  shale_settings_t* settings = shale_settings_create();
  shale_settings_set_l0_size(settings, 64 << 20);
  shale_settings_update(settings, argc > 2 ? argv[2] : "", &error);
  rocksdb_env_t* env = error ? NULL : shale_env_create(settings, &error);
  shale_settings_destroy(settings);

  if (env != NULL) {
    rocksdb_options_t* options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, 1);
    rocksdb_options_set_env(options, env);
    rocksdb_t* db = rocksdb_open(options, argv[1], &error);
    if (db != NULL) {
      use(db, &error);
      rocksdb_close(db);
    }
    rocksdb_options_destroy(options);
    rocksdb_env_destroy(env);
  }
  if (error != NULL) {
    fprintf(stderr, "%s\n", error);
    rocksdb_free(error);
    return 1;
  }
  return 0;
}
