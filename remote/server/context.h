// The parts of a server that all its connections share.

#pragma once

#include <string>

#include "shale/remote/server/buffer_pool.h"
#include "shale/remote/server/cache.h"
#include "shale/remote/server/store.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

struct Context {
  explicit Context(ServerOptions server_options)
      : options(std::move(server_options)),
        store(options, &metrics,
              [this](const Blob& blob) {
                cache.Forget(&blob);
                descriptors.Forget(&blob);
              }),
        cache(options, &descriptors, &metrics) {}

  const ServerOptions options;
  std::string secret;
  ServerMetrics metrics;
  DescriptorCache descriptors;
  BufferPool buffers;
  Store store;
  Cache cache;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
