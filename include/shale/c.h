/* Shale for C programs, in the manner of rocksdb/c.h: `errptr` points to NULL
 * or to an earlier message, an error leaves a new message there, and the caller
 * frees that with rocksdb_free. docs/settings.md describes each setting. */

#pragma once

#include <stdint.h> /* NOLINT(modernize-deprecated-headers) */

#include "rocksdb/c.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shale_settings_t shale_settings_t; /* NOLINT */

/* Starts with nothing set, which turns every tier off. */
shale_settings_t* shale_settings_create(void);
void shale_settings_destroy(shale_settings_t* settings);

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void shale_settings_set_l0_size(shale_settings_t* settings, uint64_t bytes);
void shale_settings_set_auto_l0_size(shale_settings_t* settings);
void shale_settings_set_max_runs(shale_settings_t* settings, int runs);
void shale_settings_set_nvm_dir(shale_settings_t* settings, const char* path);
void shale_settings_set_nvm_dir_limit(shale_settings_t* settings,
                                      uint64_t bytes);
void shale_settings_set_nvm_allow_volatile(shale_settings_t* settings,
                                           unsigned char allow);
void shale_settings_set_nvm_wal(shale_settings_t* settings,
                                unsigned char in_nvm_dir);
void shale_settings_set_remote(shale_settings_t* settings, const char* uri);
void shale_settings_set_remote_mirror(shale_settings_t* settings,
                                      const char* uri);
void shale_settings_set_remote_min_level(shale_settings_t* settings, int level);
void shale_settings_set_remote_secret_file(shale_settings_t* settings,
                                           const char* path);
void shale_settings_set_remote_timeout_ms(shale_settings_t* settings,
                                          int64_t milliseconds);
void shale_settings_set_disposable(shale_settings_t* settings,
                                   unsigned char disposable);
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Adds the keys of a string such as "l0_size=1G;nvm_dir=/mnt/pmem". */
void shale_settings_update(shale_settings_t* settings, const char* text,
                           char** errptr);

/* An Env for rocksdb_options_set_env that gives a copy of `settings` to every
 * DB opened on it; NULL if a value is bad. It must outlive those DBs, and goes
 * with rocksdb_env_destroy. */
rocksdb_env_t* shale_env_create(const shale_settings_t* settings,
                                char** errptr);

/* Changes l0_size or max_runs of an open DB. Any other key that is set must
 * have the value that it already has. */
void shale_change_settings(rocksdb_t* db, const shale_settings_t* changes,
                           char** errptr);

/* Gets one number of the property "shale.stats", such as "rows". Returns 0, or
 * -1 if there is no such number or the DB was opened without settings. */
int shale_stat(rocksdb_t* db, const char* name, uint64_t* value);

#ifdef __cplusplus
}
#endif
