/* Loaded with LD_PRELOAD, this makes a program's file calls fail, wait or show, for the files whose
 * path holds the text in SHIM_PATH.
 *
 *   SHIM_LOG=FILE    appends a line per call: its name, its path, an offset and a length
 *   SHIM_AT=N        the Nth write, sync or rename, from 1, does what SHIM_DO says:
 *   SHIM_DO=...      "kill", "fail" (EIO), or "full" (ENOSPC, and so does every later write)
 *   SHIM_READ_US=N   each read waits so long
 *   SHIM_BAD_BYTE=N  reads that cover this byte fail
 *   SHIM_PAGE_BYTES=N  the system seems to have pages of this size
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static long number(const char* name) { return getenv(name) ? strtol(getenv(name), NULL, 10) : 0; }

static int seen(const char* call, const char* path, long offset, long length) {
  if (!getenv("SHIM_PATH") || !strstr(path, getenv("SHIM_PATH"))) return 0;
  if (!getenv("SHIM_LOG")) return 1;
  char line[4300];
  const int size = snprintf(line, sizeof line, "%s %s %ld %ld\n", call, path, offset, length);
  const int log = open(getenv("SHIM_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0666);
  syscall(SYS_write, log, line, size);
  close(log);
  return 1;
}

static const char* path_of(int fd) {
  static _Thread_local char path[4096];
  char link[64];
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  const ssize_t size = readlink(link, path, sizeof path - 1);
  path[size > 0 ? size : 0] = 0;
  return path;
}

static int fails(const char* call, const char* path) {
  static atomic_long calls;
  if (!seen(call, path, 0, 0) || number("SHIM_AT") == 0) return 0;
  const long since = ++calls - number("SHIM_AT");
  const char* action = getenv("SHIM_DO");
  const int full = strcmp(action, "full") == 0;
  if (since < 0 || (since > 0 && !(full && strcmp(call, "write") == 0))) return 0;
  if (strcmp(action, "kill") == 0) raise(SIGKILL);
  errno = full ? ENOSPC : EIO;
  return 1;
}

ssize_t write(int fd, const void* data, size_t size) {
  return fails("write", path_of(fd)) ? -1 : REAL(write)(fd, data, size);
}
ssize_t writev(int fd, const struct iovec* parts, int count) {
  return fails("write", path_of(fd)) ? -1 : REAL(writev)(fd, parts, count);
}
ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
  return fails("write", path_of(fd)) ? -1 : REAL(pwrite)(fd, data, size, offset);
}
int fsync(int fd) { return fails("sync", path_of(fd)) ? -1 : REAL(fsync)(fd); }
int rename(const char* from, const char* to) {
  return fails("rename", to) ? -1 : REAL(rename)(from, to);
}
int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  return fails("rename", to) ? -1 : REAL(renameat2)(from_folder, from, to_folder, to, flags);
}

ssize_t pread(int fd, void* data, size_t size, off_t offset) {
  if (seen("read", path_of(fd), offset, (long)size)) {
    const long bad = number("SHIM_BAD_BYTE");
    if (number("SHIM_READ_US") > 0) usleep(number("SHIM_READ_US"));
    if (bad > 0 && bad >= offset && bad < offset + (long)size) return errno = EIO, -1;
  }
  return REAL(pread)(fd, data, size, offset);
}

int posix_fadvise(int fd, off_t offset, off_t size, int advice) {
  if (advice == POSIX_FADV_WILLNEED) seen("prefetch", path_of(fd), offset, size);
  if (advice == POSIX_FADV_DONTNEED) seen("evict", path_of(fd), offset, size);
  return REAL(posix_fadvise)(fd, offset, size, advice);
}

long sysconf(int name) {
  const long page_bytes = name == _SC_PAGESIZE ? number("SHIM_PAGE_BYTES") : 0;
  return page_bytes != 0 ? page_bytes : REAL(sysconf)(name);
}
