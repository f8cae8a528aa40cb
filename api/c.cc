#include "shale/c.h"

#include <cstdlib>
#include <cstring>

#include "shale/db/settings.h"
#include "shale/env.h"
#include "shale/live.h"
#include "shale/stats.h"

using ROCKSDB_NAMESPACE::Status;

// A null string is an empty one, which the settings refuse by name.
static std::string FromC(const char* text) {
  return text == nullptr ? "" : text;
}

template <class Number>
static Number FromC(Number number) {
  return number;
}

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

shale_settings_t* shale_settings_create() { return new shale_settings_t; }

void shale_settings_destroy(shale_settings_t* settings) { delete settings; }

#define SHALE_C_SETTER(key, kind, Setter, Type, CType)                     \
  void shale_settings_set_##key(shale_settings_t* settings, CType value) { \
    settings->rep.Setter(static_cast<Type>(FromC(value)));                 \
  }
#define SHALE_NO_C_SETTER(key, kind)
SHALE_SETTINGS(SHALE_C_SETTER, SHALE_NO_C_SETTER)

void shale_settings_set_auto_l0_size(shale_settings_t* settings) {
  settings->rep.SetAutoL0Size();
}

void shale_settings_update(shale_settings_t* settings, const char* text,
                           char** errptr) {
  Report(settings->rep.Update(FromC(text)), errptr);
}

rocksdb_env_t* shale_env_create(const shale_settings_t* settings,
                                char** errptr) {
  std::unique_ptr<ROCKSDB_NAMESPACE::Env> env;
  return Report(ROCKSDB_NAMESPACE::shale::NewEnv(settings->rep, &env), errptr)
             ? new rocksdb_env_t{env.release(), /*is_default=*/false}
             : nullptr;
}

void shale_change_settings(rocksdb_t* db, const shale_settings_t* changes,
                           char** errptr) {
  Report(ROCKSDB_NAMESPACE::shale::ChangeSettings(db->rep, changes->rep),
         errptr);
}

int shale_stat(rocksdb_t* db, const char* name, uint64_t* value) {
  const auto stats = ROCKSDB_NAMESPACE::shale::GetStats(db->rep);
  const auto it = stats.find(FromC(name));
  if (it == stats.end()) {
    return -1;
  }
  *value = it->second;
  return 0;
}

}  // extern "C"
