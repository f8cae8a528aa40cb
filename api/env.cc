#include "shale/env.h"

#include "env/composite_env_wrapper.h"
#include "shale/env/settings_file_system.h"

namespace ROCKSDB_NAMESPACE::shale {

std::unique_ptr<Env> NewEnv(const std::string& settings, Env* base) {
  return std::make_unique<CompositeEnvWrapper>(
      base,
      std::make_shared<SettingsFileSystem>(base->GetFileSystem(), settings));
}

Status NewEnv(const Settings& settings, std::unique_ptr<Env>* env, Env* base) {
  Status s = settings.Validate();
  if (s.ok()) {
    *env = NewEnv(settings.ToString(), base);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
