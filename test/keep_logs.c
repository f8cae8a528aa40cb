// For upstream's tests and the bindings', which delete their DBs. It gives each
// LOG a second link in the directory SHALE_TEST_KEPT_LOGS, so that its counters
// outlive them.

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// The inode is a name that no other LOG gets while the link holds it.
static void Keep(const char* path, int fd) {
  const size_t length = strlen(path);
  struct stat status;
  const char* folder = getenv("SHALE_TEST_KEPT_LOGS");
  if (folder != NULL && length >= 3 && strcmp(path + length - 3, "LOG") == 0 &&
      fstat(fd, &status) == 0) {
    char kept[PATH_MAX];
    snprintf(kept, sizeof(kept), "%s/LOG.%lu", folder,
             (unsigned long)status.st_ino);
    link(path, kept);
  }
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  const int fd = openat(AT_FDCWD, path, flags, mode);
  if (fd >= 0 && (flags & O_CREAT) != 0) {
    Keep(path, fd);
  }
  return fd;
}
