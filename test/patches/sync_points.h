// Upstream's sync points, which only a build with assertions has.

#pragma once

#include <functional>
#include <string>

#include "test_util/sync_point.h"

#ifndef NDEBUG
namespace ROCKSDB_NAMESPACE::shale {

// Calls back at sync points until this object goes.
class SyncPoints {
 public:
  SyncPoints() { points_.EnableProcessing(); }
  SyncPoints(const SyncPoints&) = delete;
  SyncPoints& operator=(const SyncPoints&) = delete;
  ~SyncPoints() {
    points_.DisableProcessing();
    points_.ClearAllCallBacks();
  }

  void At(const std::string& name, const std::function<void(void*)>& callback) {
    points_.SetCallBack(name, callback);
  }

 private:
  SyncPoint& points_ = *SyncPoint::GetInstance();
};

}  // namespace ROCKSDB_NAMESPACE::shale
#endif
