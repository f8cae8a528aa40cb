#include "shale/test/crash/call_site.h"

#include <cxxabi.h>
#include <execinfo.h>
#include <link.h>

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <sstream>

#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

// Mangled, by address. An empty name marks the end of a function. dladdr would
// not do, since it knows nothing of unnamed namespaces.
std::map<uintptr_t, std::string>& Symbols() {
  static auto* const symbols = new std::map<uintptr_t, std::string>;
  return *symbols;
}

void AddSymbols(const std::string& path, uintptr_t base) {
  std::string listing;
  RunCommand("nm --defined-only --print-size " + path +
                 " | grep -i ' [tw] _ZZ*NK*7rocksdb'",
             &listing);
  std::istringstream lines(listing);
  uintptr_t address = 0;
  uintptr_t size = 0;
  std::string kind;
  for (std::string name;
       lines >> std::hex >> address >> size >> kind >> name;) {
    Symbols()[base + address] = name;
    Symbols().emplace(base + address + size, "");
  }
}

const std::string& MangledAt(uintptr_t address) {
  static const std::string none;
  const auto after = Symbols().upper_bound(address - 1);
  return after == Symbols().begin() ? none : std::prev(after)->second;
}

bool IsIn(const std::string& mangled, const char* scope) {
  const size_t root = mangled.find("7rocksdb");
  return mangled.find(scope, root) == root;
}

}  // namespace

void LoadSymbols() {
  if (!Symbols().empty()) {
    return;
  }
  std::map<std::string, uintptr_t> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* found) {
        static_cast<decltype(objects)*>(found)->emplace(object->dlpi_name,
                                                        object->dlpi_addr);
        return 0;
      },
      &objects);
  for (const auto& [path, base] : objects) {
    if (path.empty()) {
      AddSymbols(std::filesystem::read_symlink("/proc/self/exe"), base);
    } else if (path.find("librocksdb") != std::string::npos) {
      AddSymbols(path, base);
    }
  }
}

CallSite CurrentCallSite() {
  std::array<void*, 32> frames{};
  const int count = backtrace(frames.data(), frames.size());
  CallSite site;
  for (int i = 0; i < count; ++i) {
    const auto address = reinterpret_cast<uintptr_t>(frames[i]);
    const std::string& name = MangledAt(address);
    const bool ours = IsIn(name, "7rocksdb5shale5crash");
    if (name.empty() || (ours && site.empty())) {
      continue;
    }
    if (ours || !IsIn(name, "7rocksdb5shale") ||
        IsIn(name, "7rocksdb5shale6Routed")) {
      break;
    }
    site.push_back(address);
  }
  return site;
}

std::string FunctionAt(uintptr_t address) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(MangledAt(address).c_str(), nullptr, nullptr,
                          nullptr),
      free);
  std::string name = plain != nullptr ? plain.get() : MangledAt(address);
  for (const std::string noise :
       {"(anonymous namespace)::", "rocksdb::shale::"}) {
    for (size_t at = 0; (at = name.find(noise)) != std::string::npos;) {
      name.erase(at, noise.size());
    }
  }
  // A template's name starts with its return type.
  name.erase(std::min(name.size(), name.find_first_of("([")));
  for (size_t close = 0; (close = name.find('>')) != std::string::npos;) {
    const size_t open = std::min(name.rfind('<', close), close);
    name.erase(open, close + 1 - open);
  }
  name.erase(std::min(name.size(), name.find('<')));
  return name.substr(name.rfind(' ') + 1);
}

std::string Describe(const CallSite& site) {
  std::string text;
  for (size_t i = 0; i < std::min<size_t>(site.size(), 6); ++i) {
    text += (i == 0 ? "" : " < ") + FunctionAt(site[i]);
  }
  return text;
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
