// Stands in for the functions of libc and libpmem2 that touch files. A
// program's own symbols come before its libraries', so librocksdb.so calls
// these.

#include <dlfcn.h>
#include <fcntl.h>
#include <libpmem2.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <limits>
#include <string_view>

#include "shale/base/posix.h"
#include "shale/test/crash/recorder.h"

// Defines the symbol `name`, in which REAL(name) is the function it hides.
#define INTERPOSE(result, name, parameters)   \
  result my_##name parameters __asm__(#name); \
  result my_##name parameters
#define REAL(name)                                                       \
  [] {                                                                   \
    static const auto real =                                             \
        reinterpret_cast<decltype(&my_##name)>(dlsym(RTLD_NEXT, #name)); \
    return real;                                                         \
  }()

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

using Place = Interception::Place;

// False while the libraries start, which may be before a sanitizer has.
const bool started = getpid() > 0;

Event Named(Event::Kind kind, const Place& place, Inode inode = 0) {
  Event event(kind, inode);
  event.dir = place.dir;
  event.name = place.name;
  return event;
}

Event Resized(Inode file, uint64_t size) {
  Event event(Event::kResize, file);
  event.size = size;
  return event;
}

Event Written(Event::Kind kind, Inode file, uint64_t offset, const void* data,
              size_t size) {
  Event event(kind, file);
  event.offset = offset;
  event.data.assign(static_cast<const char*>(data), size);
  return event;
}

template <class Real>
int Create(const char* function, const char* path, Type type,
           const char* target, const Real& real) {
  Interception call;
  const Place place = call.Locate(AT_FDCWD, path);
  const int result = place.dir != 0 && call.Fails(function) ? -1 : real();
  if (result == 0 && place.dir != 0) {
    Event event = Named(Event::kCreate, place, call.Find(AT_FDCWD, path));
    event.type = type;
    event.data = target;
    call.Record(event);
  }
  return result;
}

template <class Real>
int Remove(const char* function, int dir_fd, const char* path,
           const Real& real) {
  Interception call;
  const Place place = call.Locate(dir_fd, path);
  const int result = place.dir != 0 && call.Fails(function) ? -1 : real();
  if (result == 0 && place.dir != 0) {
    call.Record(Named(Event::kUnlink, place));
  }
  return result;
}

// On tmpfs the real call would do nothing.
int Sync(Interception& call, const char* function, Inode file,
         uint64_t offset = 0,
         uint64_t size = std::numeric_limits<uint64_t>::max()) {
  const bool fails = call.Fails(function);
  Event event(fails ? Event::kFailedSync : Event::kSync, file);
  event.offset = offset;
  event.size = size;
  call.Record(event);
  return fails ? -1 : 0;
}

bool FailsOn(const char* function, int dir_fd, const char* path) {
  Interception call;
  return call.Locate(dir_fd, path).dir != 0 && call.Fails(function);
}

bool FailsOn(const char* function, int fd) {
  Interception call;
  return call.File(fd) != 0 && call.Fails(function);
}

// Other threads use sockets when the clock tells them to.
bool LosesConnection(const char* function, int fd) {
  Interception call;
  const bool fails = call.OnMainThread() && call.Fails(function);
  if (fails) {
    shutdown(fd, SHUT_RDWR);
    errno = ECONNRESET;
  }
  return fails;
}

std::atomic<pmem2_memcpy_fn> real_copy;
std::atomic<pmem2_drain_fn> real_drain;

void Drain() {
  Interception call;
  real_drain.load()();
  if (call) {
    call.Record(Event(Event::kFence));
  }
}

void* Copy(void* to, const void* from, size_t size, unsigned flags) {
  Interception call;
  call.NotePlainStores();
  uint64_t offset = 0;
  if (const Inode file = call.Mapped(to, &offset)) {
    const bool cached = (flags & PMEM2_F_MEM_NOFLUSH) != 0;
    call.Record(Written(cached ? Event::kPlainStore : Event::kStore, file,
                        offset, from, size));
  }
  return real_copy.load()(to, from, size, flags);
}

}  // namespace

// Every caller passes `mode` in the same register as a variadic call would.
INTERPOSE(int, open, (const char* path, int flags, mode_t mode)) {
  Interception call;
  const Place place = call.Locate(AT_FDCWD, path);
  const bool existed = place.dir != 0 && call.Find(AT_FDCWD, path) != 0;
  const int fd =
      place.dir != 0 && call.Fails("open") ? -1 : REAL(open)(path, flags, mode);
  if (fd >= 0 && place.dir != 0 && !existed) {
    call.Record(Named(Event::kCreate, place, call.Find(AT_FDCWD, path)));
  } else if (fd >= 0 && (flags & O_TRUNC) != 0 && call.File(fd) != 0) {
    call.Record(Resized(call.File(fd), 0));
  }
  return fd;
}

INTERPOSE(int, mkdir, (const char* path, mode_t mode)) {
  return Create("mkdir", path, Type::kDirectory, "",
                [&] { return REAL(mkdir)(path, mode); });
}

INTERPOSE(int, symlink, (const char* target, const char* path)) {
  return Create("symlink", path, Type::kSymlink, target,
                [&] { return REAL(symlink)(target, path); });
}

INTERPOSE(int, link, (const char* from, const char* to)) {
  Interception call;
  const Place place = call.Locate(AT_FDCWD, to);
  const int result =
      place.dir != 0 && call.Fails("link") ? -1 : REAL(link)(from, to);
  if (result == 0 && place.dir != 0) {
    call.Record(Named(Event::kLink, place, call.Find(AT_FDCWD, to)));
  }
  return result;
}

INTERPOSE(int, rename, (const char* from, const char* to)) {
  Interception call;
  const Place old = call.Locate(AT_FDCWD, from);
  Event event = Named(Event::kRename, call.Locate(AT_FDCWD, to));
  event.old_dir = old.dir;
  event.old_name = old.name;
  const int result =
      old.dir != 0 && call.Fails("rename") ? -1 : REAL(rename)(from, to);
  if (result == 0 && old.dir != 0) {
    call.Record(event);
  }
  return result;
}

INTERPOSE(int, unlink, (const char* path)) {
  return Remove("unlink", AT_FDCWD, path, [&] { return REAL(unlink)(path); });
}

INTERPOSE(int, unlinkat, (int dir_fd, const char* path, int flags)) {
  return Remove("unlinkat", dir_fd, path,
                [&] { return REAL(unlinkat)(dir_fd, path, flags); });
}

INTERPOSE(int, rmdir, (const char* path)) {
  return Remove("rmdir", AT_FDCWD, path, [&] { return REAL(rmdir)(path); });
}

INTERPOSE(int, remove, (const char* path)) {
  return Remove("remove", AT_FDCWD, path, [&] { return REAL(remove)(path); });
}

INTERPOSE(ssize_t, write, (int fd, const void* data, size_t size)) {
  if (const Inode file = Interception().File(fd)) {
    Interception call;
    const ssize_t done = REAL(write)(fd, data, size);
    if (done > 0) {
      call.Record(Written(Event::kWrite, file, lseek(fd, 0, SEEK_CUR) - done,
                          data, done));
    }
    return done;
  }
  return REAL(write)(fd, data, size);
}

// One that fails leaves half of its bytes behind.
INTERPOSE(ssize_t, pwrite, (int fd, const void* data, size_t size, off_t at)) {
  Interception call;
  const Inode file = call.File(fd);
  const bool fails = file != 0 && call.Fails("pwrite");
  const ssize_t done = REAL(pwrite)(fd, data, fails ? size / 2 : size, at);
  if (done > 0 && file != 0) {
    call.Record(Written(Event::kWrite, file, at, data, done));
  }
  return fails ? -1 : done;
}

INTERPOSE(int, ftruncate, (int fd, off_t size)) {
  Interception call;
  const Inode file = call.File(fd);
  const int result =
      file != 0 && call.Fails("ftruncate") ? -1 : REAL(ftruncate)(fd, size);
  if (result == 0 && file != 0) {
    call.Record(Resized(file, size));
  }
  return result;
}

INTERPOSE(int, posix_fallocate, (int fd, off_t offset, off_t size)) {
  Interception call;
  const Inode file = call.File(fd);
  const int error = file != 0 && call.Fails("posix_fallocate")
                        ? errno
                        : REAL(posix_fallocate)(fd, offset, size);
  if (error == 0 && file != 0) {
    call.Record(Resized(file, lseek(fd, 0, SEEK_END)));
  }
  return error;
}

INTERPOSE(int, fsync, (int fd)) {
  Interception call;
  const Inode file = call.File(fd);
  return file != 0 ? Sync(call, "fsync", file) : REAL(fsync)(fd);
}

INTERPOSE(int, fdatasync, (int fd)) {
  Interception call;
  const Inode file = call.File(fd);
  return file != 0 ? Sync(call, "fdatasync", file) : REAL(fdatasync)(fd);
}

INTERPOSE(int, msync, (void* address, size_t size, int flags)) {
  Interception call;
  uint64_t offset = 0;
  const Inode file = call.Mapped(address, &offset);
  call.NotePlainStores(address, Event::kWrite);
  return file != 0 ? Sync(call, "msync", file, offset, RoundUpToPage(size))
                   : REAL(msync)(address, size, flags);
}

// tmpfs passes for DAX, unless it is to pass for something else.
INTERPOSE(void*, mmap,
          (void* hint, size_t size, int protection, int flags, int fd,
           off_t offset)) {
  if (!started) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(
        syscall(SYS_mmap, hint, size, protection, flags, fd, offset));
  }
  if ((flags & MAP_SYNC) != 0 && PretendedFileSystem() == 0) {
    flags = MAP_SHARED;
  }
  Interception call;
  const Inode file = call.File(fd);
  void* const address =
      file != 0 && call.Fails("mmap")
          ? MAP_FAILED
          : REAL(mmap)(hint, size, protection, flags, fd, offset);
  if (address != MAP_FAILED && file != 0 && (protection & PROT_WRITE) != 0) {
    call.Map(address, size, file);
  }
  return address;
}

INTERPOSE(int, munmap, (void* address, size_t size)) {
  Interception call;
  call.Unmap(address);
  return REAL(munmap)(address, size);
}

INTERPOSE(int, fstatfs, (int fd, struct statfs* out)) {
  const int result = REAL(fstatfs)(fd, out);
  if (result == 0 && PretendedFileSystem() != 0) {
    out->f_type = static_cast<decltype(out->f_type)>(PretendedFileSystem());
  }
  return result;
}

// ---- Calls that change nothing, and may only fail ----

INTERPOSE(int, openat, (int dir_fd, const char* path, int flags, mode_t mode)) {
  return FailsOn("openat", dir_fd, path)
             ? -1
             : REAL(openat)(dir_fd, path, flags, mode);
}

INTERPOSE(ssize_t, read, (int fd, void* out, size_t size)) {
  return FailsOn("read", fd) ? -1 : REAL(read)(fd, out, size);
}

INTERPOSE(ssize_t, pread, (int fd, void* out, size_t size, off_t at)) {
  return FailsOn("pread", fd) ? -1 : REAL(pread)(fd, out, size, at);
}

INTERPOSE(ssize_t, readlink, (const char* path, char* out, size_t size)) {
  return FailsOn("readlink", AT_FDCWD, path) ? -1
                                             : REAL(readlink)(path, out, size);
}

INTERPOSE(int, stat, (const char* path, struct stat* out)) {
  return FailsOn("stat", AT_FDCWD, path) ? -1 : REAL(stat)(path, out);
}

INTERPOSE(int, lstat, (const char* path, struct stat* out)) {
  return FailsOn("lstat", AT_FDCWD, path) ? -1 : REAL(lstat)(path, out);
}

INTERPOSE(int, statx,
          (int dir_fd, const char* path, int flags, unsigned mask,
           struct statx* out)) {
  return FailsOn("statx", dir_fd, path)
             ? -1
             : REAL(statx)(dir_fd, path, flags, mask, out);
}

INTERPOSE(int, madvise, (void* address, size_t size, int advice)) {
  if (advice == MADV_POPULATE_WRITE && Interception().Fails("madvise")) {
    return -1;
  }
  return REAL(madvise)(address, size, advice);
}

INTERPOSE(ssize_t, sendmsg, (int fd, const msghdr* message, int flags)) {
  return LosesConnection("sendmsg", fd) ? -1
                                        : REAL(sendmsg)(fd, message, flags);
}

INTERPOSE(ssize_t, recv, (int fd, void* out, size_t size, int flags)) {
  return LosesConnection("recv", fd) ? -1 : REAL(recv)(fd, out, size, flags);
}

// ---- libpmem2 ----

// With the program's own handle, dlsym finds the two below before libpmem2's.
INTERPOSE(void*, dlopen, (const char* name, int flags)) {
  if (name == nullptr || std::string_view(name) != "libpmem2.so.1") {
    return REAL(dlopen)(name, flags);
  }
  return REAL(dlopen)(name, flags | RTLD_GLOBAL) != nullptr
             ? REAL(dlopen)(nullptr, flags)
             : nullptr;
}

INTERPOSE(pmem2_memcpy_fn, pmem2_get_memcpy_fn, (pmem2_map * map)) {
  real_copy = REAL(pmem2_get_memcpy_fn)(map);
  return Copy;
}

INTERPOSE(pmem2_drain_fn, pmem2_get_drain_fn, (pmem2_map * map)) {
  real_drain = REAL(pmem2_get_drain_fn)(map);
  return Drain;
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
