#include "shale/c.h"

#include <cstdlib>
#include <cstring>

#include "shale/env.h"
#include "shale/stats.h"

using ROCKSDB_NAMESPACE::Status;

extern "C" {

// Upstream defines these two in db/c.cc, and ours must match.
struct rocksdb_t {
  ROCKSDB_NAMESPACE::DB* rep;
};
struct rocksdb_env_t {
  ROCKSDB_NAMESPACE::Env* rep;
  bool is_default;
};

struct shale_settings_t {
  ROCKSDB_NAMESPACE::shale::Settings rep;
};

static bool Report(const Status& s, char** errptr) {
  if (!s.ok() && errptr != nullptr) {
    free(*errptr);
    *errptr = strdup(s.ToString().c_str());
  }
  return s.ok();
}

// A null string is an empty one, which the settings refuse by name.
static std::string Text(const char* text) {
  return text == nullptr ? "" : text;
}

shale_settings_t* shale_settings_create() { return new shale_settings_t; }

void shale_settings_destroy(shale_settings_t* settings) { delete settings; }

void shale_settings_set_l0_size(shale_settings_t* settings, uint64_t bytes) {
  settings->rep.SetL0Size(bytes);
}

void shale_settings_set_nvm_dir(shale_settings_t* settings, const char* path) {
  settings->rep.SetNvmDir(Text(path));
}

void shale_settings_set_nvm_dir_limit(shale_settings_t* settings,
                                      uint64_t bytes) {
  settings->rep.SetNvmDirLimit(bytes);
}

void shale_settings_set_nvm_allow_volatile(shale_settings_t* settings,
                                           unsigned char allow) {
  settings->rep.SetNvmAllowVolatile(allow != 0);
}

void shale_settings_set_nvm_wal(shale_settings_t* settings,
                                unsigned char in_nvm_dir) {
  settings->rep.SetNvmWal(in_nvm_dir != 0);
}

void shale_settings_set_remote(shale_settings_t* settings, const char* uri) {
  settings->rep.SetRemote(Text(uri));
}

void shale_settings_set_remote_min_level(shale_settings_t* settings,
                                         int level) {
  settings->rep.SetRemoteMinLevel(level);
}

void shale_settings_set_remote_secret_file(shale_settings_t* settings,
                                           const char* path) {
  settings->rep.SetRemoteSecretFile(Text(path));
}

void shale_settings_set_remote_timeout_ms(shale_settings_t* settings,
                                          int64_t milliseconds) {
  settings->rep.SetRemoteTimeout(std::chrono::milliseconds(milliseconds));
}

void shale_settings_update(shale_settings_t* settings, const char* text,
                           char** errptr) {
  Report(settings->rep.Update(Text(text)), errptr);
}

rocksdb_env_t* shale_env_create(const shale_settings_t* settings,
                                char** errptr) {
  std::unique_ptr<ROCKSDB_NAMESPACE::Env> env;
  return Report(ROCKSDB_NAMESPACE::shale::NewEnv(settings->rep, &env), errptr)
             ? new rocksdb_env_t{env.release(), /*is_default=*/false}
             : nullptr;
}

int shale_stat(rocksdb_t* db, const char* name, uint64_t* value) {
  const auto stats = ROCKSDB_NAMESPACE::shale::GetStats(db->rep);
  const auto it = stats.find(Text(name));
  if (it == stats.end()) {
    return -1;
  }
  *value = it->second;
  return 0;
}

}  // extern "C"
