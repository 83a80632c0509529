#include "storage/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "base/errors.h"
#include "host/environment.h"
#include "host/per_process.h"
#include "stoker/random.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr std::uint64_t kByteOfCount = 0;
/// Another process may be stopped while it counts, so that is not waited for any longer.
constexpr Duration kLongestWaitToCount{2};
constexpr Duration kShortestTimeFull{5};

std::uint64_t byte_of_file(std::uint64_t file) { return 1 + (file >> 3); }
std::uint64_t byte_of_chunk(std::uint64_t file, std::uint64_t offset) {
  return (std::uint64_t{1} << 62) + (Random{file, offset}.bits() >> 3);
}

struct flock lock_of(short type, std::uint64_t byte) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(byte);
  lock.l_len = 1;
  return lock;
}

std::vector<fs::path> entries_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code gone;
  for (fs::directory_iterator it(folder, gone); it != fs::directory_iterator(); it.increment(gone))
    paths.push_back(it->path());
  return paths;
}

/// The bytes that a chunk's name announces.
std::uint64_t bytes_in_name(const fs::path& chunk) {
  const std::string name = chunk.filename();
  return std::max<std::int64_t>(parse_integer(split(name, '-').back()).value_or(0), 0);
}

std::uint64_t bytes_in_subfolder(const fs::path& subfolder) {
  std::uint64_t bytes = 0;
  for (const fs::path& chunk : entries_in(subfolder)) bytes += bytes_in_name(chunk);
  return bytes;
}

int open_ledger(const fs::path& folder) {
  std::error_code reported_below;
  fs::create_directories(folder.parent_path(), reported_below);
  struct stat status{};
  if ((::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) ||
      ::lstat(folder.c_str(), &status) != 0) {
    throw Error(cat("cannot make ", folder.string(), " (", system_message(errno), ")"));
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid())
    throw Error(cat(folder.string(), " is not a folder of this user"));
  const int fd = ::open((folder / "used").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0)
    throw Error(cat("cannot write in ", folder.string(), " (", system_message(errno), ")"));
  return fd;
}

struct OpenFolders {
  std::mutex mutex;
  std::map<std::pair<fs::path, std::optional<std::uint64_t>>, CacheFolder> folders;
};

}  // namespace

CacheSettings CacheSettings::from_environment() {
  const fs::path base = variable("STOKER_DATA_CACHE").value_or("/var/tmp");
  return {fs::absolute(base) / cat("stoker-", ::geteuid()),
          byte_count_in("STOKER_DATA_CACHE_BYTES")};
}

/// Holds the right to change the count, if it could be had in time.
class CacheFolder::Counting {
 public:
  explicit Counting(CacheFolder& folder) : folder_(folder), lock_(folder.mutex_) {
    const auto end = Clock::now() + kLongestWaitToCount;
    holds_ = folder.set_lock(F_WRLCK, kByteOfCount);
    while (!holds_ && folder.may_have_room() && Clock::now() < end) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      holds_ = folder.set_lock(F_WRLCK, kByteOfCount);
    }
    if (!holds_) folder.full_until_ = Clock::now() + std::chrono::seconds(1);
  }
  Counting(const Counting&) = delete;
  Counting& operator=(const Counting&) = delete;
  ~Counting() { folder_.set_lock(F_UNLCK, kByteOfCount); }
  bool holds() const { return holds_; }

 private:
  CacheFolder& folder_;
  std::lock_guard<std::mutex> lock_;
  bool holds_ = false;
};

CacheFolder& CacheFolder::of(const CacheSettings& settings) {
  auto& open = of_this_process<OpenFolders>();
  const std::lock_guard lock(open.mutex);
  return open.folders.try_emplace({settings.folder, settings.limit}, settings).first->second;
}

CacheFolder::CacheFolder(const CacheSettings& settings)
    : folder_(settings.folder), ledger_(open_ledger(folder_)) {
  std::error_code unknown;
  const fs::space_info space = fs::space(folder_, unknown);
  limit_ = settings.limit.value_or(unknown ? 0 : (space.available + used()) / 2);
}

fs::path CacheFolder::subfolder(std::uint64_t file) const { return folder_ / std::to_string(file); }

std::string CacheFolder::chunk_name(std::uint64_t offset, std::uint64_t stored_bytes) {
  return std::to_string(offset) + "-" + std::to_string(stored_bytes);
}

bool CacheFolder::set_lock(short type, std::uint64_t byte) const {
  const struct flock lock = lock_of(type, byte);
  // A file system without locks costs only the exactness of the limit, and some fetches.
  return ::fcntl(ledger_, F_SETLK, &lock) == 0 || (errno != EACCES && errno != EAGAIN);
}

std::uint64_t CacheFolder::used() const {
  std::uint64_t bytes = 0;
  return ::pread(ledger_, &bytes, sizeof bytes, 0) == sizeof bytes ? bytes : 0;
}

void CacheFolder::set_used(std::uint64_t bytes) const {
  // If this fails, the disk is full, and no chunk can be written either.
  [[maybe_unused]] const ssize_t written = ::pwrite(ledger_, &bytes, sizeof bytes, 0);
}

void CacheFolder::make_again_if_deleted() {
  const std::lock_guard lock(mutex_);
  struct stat status{};
  if (::fstat(ledger_, &status) != 0 || status.st_nlink > 0) return;
  ::dup3(Descriptor(open_ledger(folder_)).get(), ledger_, O_CLOEXEC);
  for (const auto& entry : users_) set_lock(F_RDLCK, byte_of_file(entry.first));
  full_until_ = Clock::time_point();
}

void CacheFolder::begin_using(std::uint64_t file) {
  make_again_if_deleted();
  const Counting counting(*this);
  if (++users_[file] == 1) set_lock(F_RDLCK, byte_of_file(file));
  ::utimensat(AT_FDCWD, subfolder(file).c_str(), nullptr, 0);
  if (counting.holds() && used() > limit_) make_room(0);
}

void CacheFolder::end_using(std::uint64_t file) {
  const std::lock_guard lock(mutex_);
  if (--users_[file] > 0) return;
  users_.erase(file);
  set_lock(F_UNLCK, byte_of_file(file));
  full_until_ = Clock::time_point();
}

bool CacheFolder::is_in_use(std::uint64_t file) const {
  struct flock lock = lock_of(F_WRLCK, byte_of_file(file));
  return users_.contains(file) || (::fcntl(ledger_, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK);
}

bool CacheFolder::claim(std::uint64_t file, std::uint64_t offset) const {
  return set_lock(F_WRLCK, byte_of_chunk(file, offset));
}

void CacheFolder::release(std::uint64_t file, std::uint64_t offset) const {
  set_lock(F_UNLCK, byte_of_chunk(file, offset));
}

void CacheFolder::note_that_it_is_full() {
  full_until_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(kShortestTimeFull);
}

void CacheFolder::make_room(std::uint64_t bytes) {
  struct Subfolder {
    bool is_in_use;
    fs::file_time_type last_use;
    fs::path path;
    auto operator<=>(const Subfolder&) const = default;
  };
  const auto start = Clock::now();
  std::vector<Subfolder> subfolders;
  std::uint64_t total = 0;
  std::error_code gone;
  for (const fs::path& path : entries_in(folder_)) {
    if (!fs::is_directory(path, gone)) continue;
    const std::uint64_t file = std::strtoull(path.filename().c_str(), nullptr, 10);
    subfolders.push_back({is_in_use(file), fs::last_write_time(path, gone), path});
    total += bytes_in_subfolder(path);
  }
  counting_time_ = Clock::now() - start;

  std::sort(subfolders.begin(), subfolders.end());
  for (const Subfolder& subfolder : subfolders) {
    // Some more is freed than was asked for, so that the next chunks need not count again.
    const std::uint64_t wanted = subfolder.is_in_use ? 0 : bytes + limit_ / 16;
    for (const fs::path& chunk : entries_in(subfolder.path)) {
      if (total + wanted <= limit_) break;
      if (fs::remove(chunk, gone)) total -= std::min(total, bytes_in_name(chunk));
    }
    if (!subfolder.is_in_use) ::rmdir(subfolder.path.c_str());  // only if it is empty
  }
  set_used(total);
}

Descriptor CacheFolder::create(const fs::path& chunk, std::uint64_t stored_bytes) {
  make_again_if_deleted();
  const Counting counting(*this);
  // What a killed process has left half written is counted already.
  Descriptor fd(::open(chunk.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  if (fd.get() >= 0 || !counting.holds() || !may_have_room()) return fd;
  if (used() + stored_bytes > limit_) make_room(stored_bytes);
  if (used() + stored_bytes > limit_) {
    const Duration pause = std::max(kShortestTimeFull, 200 * counting_time_);
    full_until_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(pause);
    return fd;
  }
  set_used(used() + stored_bytes);
  ::mkdir(chunk.parent_path().c_str(), 0700);
  fd = Descriptor(::open(chunk.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (fd.get() < 0) throw Error(system_message(errno));
  return fd;
}

void CacheFolder::remove(const fs::path& chunk) {
  const Counting counting(*this);
  if (::unlink(chunk.c_str()) != 0 || !counting.holds()) return;
  set_used(used() - std::min(used(), bytes_in_name(chunk)));
  full_until_ = Clock::time_point();
}

}  // namespace stoker
