// A small, versioned text file that is replaced whole:
//
//   format_version=1
//   key=value
//   ...
//
// A key may repeat. In a value, "\n" stands for a line break and "\\" for "\".

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale {

class Record {
 public:
  // PathNotFound if there is no file, NotSupported if its format is newer.
  IOStatus Read(const std::string& path, uint64_t newest_version);

  // Durable when it returns. A crash leaves the old record or the new one.
  IOStatus Replace(const std::string& path, uint64_t version) const;

  // Needs no new block, but a power cut may tear it.
  IOStatus Overwrite(const std::string& path, uint64_t version) const;

  void Add(const std::string& key, const std::string& value) {
    fields_.emplace(key, value);
  }

  // Empty if absent.
  std::string Get(const std::string& key) const;
  std::vector<std::string> GetAll(const std::string& key) const;

  // Corruption if absent or not a number.
  IOStatus GetNumber(const std::string& key, uint64_t* number) const;

 private:
  std::string Encode(uint64_t version) const;

  std::string path_;
  std::multimap<std::string, std::string> fields_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
