// Turns structs into bytes and back, for the wire and the disk.
//
//   integer, enum   little-endian, as wide as its type
//   bool            one byte, 0 or 1
//   string          | length (4) | bytes |
//   vector          | count (4) | elements |
//   struct          its fields, in the order of SHALE_REMOTE_FIELDS

#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "rocksdb/slice.h"

#define SHALE_REMOTE_FIELDS(...)      \
  template <typename Visitor>         \
  void Fields(Visitor& visit) {       \
    visit(__VA_ARGS__);               \
  }                                   \
  template <typename Visitor>         \
  void Fields(Visitor& visit) const { \
    visit(__VA_ARGS__);               \
  }

namespace ROCKSDB_NAMESPACE::shale::remote {

class Encoder {
 public:
  explicit Encoder(std::string* out) : out_(out) {}

  template <typename... T>
  void operator()(const T&... values) {
    (Put(values), ...);
  }

 private:
  void Put(const std::string& value) {
    Put(static_cast<uint32_t>(value.size()));
    out_->append(value);
  }
  template <typename T>
  void Put(const std::vector<T>& values) {
    Put(static_cast<uint32_t>(values.size()));
    for (const T& value : values) {
      Put(value);
    }
  }
  template <typename T>
  void Put(const T& value) {
    if constexpr (std::is_class_v<T>) {
      value.Fields(*this);
    } else {
      char bytes[sizeof(T)];
      for (size_t i = 0; i < sizeof(T); ++i) {
        bytes[i] = static_cast<char>(static_cast<uint64_t>(value) >> (8 * i));
      }
      out_->append(bytes, sizeof(T));
    }
  }

  std::string* out_;
};

// Accepts any input. What it allocates is proportional to the input's size.
class Decoder {
 public:
  explicit Decoder(const Slice& in) : in_(in) {}

  template <typename... T>
  void operator()(T&... values) {
    (Get(values), ...);
  }

  // Whether the input was well formed and is used up.
  bool done() const { return ok_ && in_.empty(); }

 private:
  Slice Take(size_t size) {
    ok_ = ok_ && size <= in_.size();
    const Slice taken(in_.data(), ok_ ? size : 0);
    in_.remove_prefix(taken.size());
    return taken;
  }
  void Get(std::string& value) {
    uint32_t size = 0;
    Get(size);
    value = Take(size).ToString();
  }
  template <typename T>
  void Get(std::vector<T>& values) {
    uint32_t count = 0;
    Get(count);
    values.clear();
    while (ok_ && values.size() < count) {
      Get(values.emplace_back());
    }
  }
  template <typename T>
  void Get(T& value) {
    if constexpr (std::is_class_v<T>) {
      value.Fields(*this);
    } else {
      const Slice bytes = Take(sizeof(T));
      uint64_t number = 0;
      for (size_t i = 0; i < bytes.size(); ++i) {
        number |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
      }
      ok_ = ok_ && (!std::is_same_v<T, bool> || number <= 1);
      value = static_cast<T>(number);
    }
  }

  Slice in_;
  bool ok_ = true;
};

template <typename T>
std::string Encode(const T& value) {
  std::string out;
  Encoder encoder(&out);
  encoder(value);
  return out;
}

template <typename T>
[[nodiscard]] bool Decode(const Slice& in, T* value) {
  Decoder decoder(in);
  decoder(*value);
  return decoder.done();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
