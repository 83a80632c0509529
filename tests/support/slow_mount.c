/* Shows a folder through FUSE as a mount that caches nothing, and that can be slow, fail or hang.
 *
 * usage: slow_mount FOLDER MOUNT_POINT CONTROLS
 *
 * CONTROLS is a file that holds a struct Controls, which its owner may change at any time.
 */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 312
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct Controls {
  atomic_long read_microseconds;
  /* Unless this is 0, reads fail with it as their errno. */
  atomic_long error;
  /* While this is not 0, reads and opens do not return. */
  atomic_long hangs;
  atomic_long reads;
  atomic_long stats;
}* controls;
static int folder;

static void hang_if_told(void) {
  while (controls->hangs) usleep(10000);
}

static void* start(struct fuse_conn_info* connection, struct fuse_config* config) {
  (void)connection;
  config->direct_io = 1;
  config->attr_timeout = 0;
  return NULL;
}

static int stat_file(const char* path, struct stat* status, struct fuse_file_info* file) {
  (void)file;
  ++controls->stats;
  return fstatat(folder, path + 1, status, AT_EMPTY_PATH) == 0 ? 0 : -errno;
}

static int open_file(const char* path, struct fuse_file_info* file) {
  hang_if_told();
  const int fd = openat(folder, path + 1, O_RDONLY);
  file->fh = fd;
  return fd >= 0 ? 0 : -errno;
}

static int read_file(const char* path, char* out, size_t size, off_t offset,
                     struct fuse_file_info* file) {
  (void)path;
  ++controls->reads;
  hang_if_told();
  if (controls->read_microseconds > 0) usleep(controls->read_microseconds);
  const long error = controls->error;
  if (error != 0) return (int)-error;
  const ssize_t got = pread((int)file->fh, out, size, offset);
  return got >= 0 ? (int)got : -errno;
}

static int release_file(const char* path, struct fuse_file_info* file) {
  (void)path;
  return close((int)file->fh);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  folder = open(argv[1], O_RDONLY | O_DIRECTORY);
  controls =
      mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[3], O_RDWR), 0);
  if (folder < 0 || controls == MAP_FAILED) return 1;
  const struct fuse_operations operations = {.init = start,
                                             .getattr = stat_file,
                                             .open = open_file,
                                             .read = read_file,
                                             .release = release_file};
  char* words[] = {argv[0], "-f", "-o", "ro,max_threads=512", argv[2]};
  return fuse_main(5, words, &operations, NULL);
}
