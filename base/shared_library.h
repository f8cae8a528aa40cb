// A library that only some tiers need, and so is loaded on first use. Derive a
// struct that lists its functions with SHALE_IMPORT, keep one in a static, and
// call none of them unless status() is OK.

#pragma once

#include <initializer_list>
#include <string>

#include "rocksdb/io_status.h"

// A member with the name and type that the library's header gives `function`.
#define SHALE_IMPORT(function)           \
  decltype(&::function) const function = \
      reinterpret_cast<decltype(&::function)>(Find(#function))

namespace ROCKSDB_NAMESPACE::shale {

class SharedLibrary {
 public:
  // Loads the first of `names` that will load, for the life of the process.
  // `user` and `packages` are for the message.
  SharedLibrary(std::initializer_list<const char*> names, const char* user,
                const char* packages);

  // NotSupported if the library or one of the functions is missing.
  IOStatus status() const;

 protected:
  // Looks in the library and in those that it needs.
  void* Find(const char* function);

 private:
  void NoteError();

  const char* const user_;
  const char* const packages_;
  void* handle_ = nullptr;
  std::string errors_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
