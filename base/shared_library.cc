#include "shale/base/shared_library.h"

#include <dlfcn.h>

namespace ROCKSDB_NAMESPACE::shale {

SharedLibrary::SharedLibrary(std::initializer_list<const char*> names,
                             const char* user, const char* packages)
    : user_(user), packages_(packages) {
  for (const char* name : names) {
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      errors_.clear();
      return;
    }
    NoteError();
  }
}

IOStatus SharedLibrary::status() const {
  return errors_.empty()
             ? IOStatus::OK()
             : IOStatus::NotSupported(std::string(user_) +
                                      " needs a library that does not load (" +
                                      errors_ + "); install " + packages_ +
                                      ", and start again");
}

void* SharedLibrary::Find(const char* function) {
  if (!errors_.empty()) {
    return nullptr;
  }
  void* const address = dlsym(handle_, function);
  if (address == nullptr) {
    NoteError();
  }
  return address;
}

void SharedLibrary::NoteError() {
  const char* const error = dlerror();  // NOLINT(concurrency-mt-unsafe)
  errors_.append(errors_.empty() ? "" : "; ")
      .append(error != nullptr ? error : "no reason given");
}

}  // namespace ROCKSDB_NAMESPACE::shale
