// Copies a file from one server to another, through the client's memory.

#include "shale/remote/mirror/files.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr size_t kCopyStep = 1 << 20;

template <class Target>
IOStatus Pour(const std::atomic<bool>& stop, FileSource& from,
              const std::string& name, Target& to, const std::string& to_name) {
  std::unique_ptr<FSSequentialFile> source;
  std::unique_ptr<FSWritableFile> target;
  SHALE_REMOTE_TRY(from.NewSequentialFile(name, &source));
  SHALE_REMOTE_TRY(to.NewWritableFile(to_name, &target));
  std::string buffer(kCopyStep, '\0');
  while (!stop) {
    Slice step;
    SHALE_REMOTE_TRY(source->Read(buffer.size(), IOOptions(), &step,
                                  buffer.data(), nullptr));
    if (step.empty()) {
      return target->Close(IOOptions(), nullptr);
    }
    SHALE_REMOTE_TRY(target->Append(step, IOOptions(), nullptr));
  }
  return IOStatus::Aborted("the copy was stopped");
}

}  // namespace

IOStatus CopyUnless(const std::atomic<bool>& stop, FileSource& from,
                    const std::string& name, Namespace& to) {
  SHALE_REMOTE_TRY(Pour(stop, from, name, to, PartName(name)));
  return to.RenameFile(PartName(name), name);
}

IOStatus CopyFile(FileSource& from, const std::string& name, Namespace& to) {
  return CopyUnless(std::atomic<bool>(false), from, name, to);
}

IOStatus CopyFile(FileSource& from, const std::string& name, Mirror& to) {
  return Pour(std::atomic<bool>(false), from, name, to, name);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
