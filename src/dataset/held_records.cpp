#include "dataset/held_records.h"

#include <sys/mman.h>

#include <atomic>
#include <mutex>

#include "host/cpus.h"
#include "host/environment.h"
#include "host/per_process.h"
#include "record/layers.h"

namespace stoker {
namespace {

/// With a picture, a larger record takes far longer to decode than to read. Without one, the bytes
/// of a record of four times that size cost more than the system calls.
constexpr std::uint64_t kLargestMeanRecord = 16 << 10;
/// Neighbours of about this many bytes are read together.
constexpr std::uint64_t kBytesOfARun = 256 << 10;

std::atomic<std::uint64_t> present_round = 1;

std::uint64_t most_held_bytes(int world_size) {
  return byte_count_in("STOKER_MEMORY_CACHE_BYTES").value_or(memory_of_this_rank(world_size) / 8);
}

bool is_worth_holding(const Reader& reader) {
  const bool has_images = std::ranges::any_of(reader.schema().fields, is_picture);
  // The first part of a manifest is open, and stands for the others.
  const bool is_at_hand = reader.is_open()
                              ? reader.file().distance() == Distance::Near && reader.can_read_runs()
                              : !reader.has_pieces();
  return is_at_hand && reader.info().file_bytes <=
                           (reader.size() + 16) * kLargestMeanRecord * (has_images ? 1 : 4);
}

}  // namespace

class HeldRecords::HeldFile {
  enum class Run : std::uint8_t { Unread, Reading, Read };

 public:
  explicit HeldFile(std::shared_ptr<const Reader> reader)
      : reader_(std::move(reader)),
        run_length_(std::clamp<std::size_t>(
            kBytesOfARun * reader_->size() / reader_->info().file_bytes, 1, 4096)),
        runs_(divide_up(reader_->size(), run_length_)),
        room_(bytes_for(*reader_)),
        memory_(::mmap(nullptr, room_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        used_(reader_->size() * sizeof(ByteSpan)) {
    if (memory_ == MAP_FAILED) throw std::bad_alloc();
    ::madvise(memory_, room_, MADV_HUGEPAGE);
  }
  HeldFile(const HeldFile&) = delete;
  HeldFile& operator=(const HeldFile&) = delete;
  ~HeldFile() { ::munmap(memory_, room_); }

  /// The memory starts with a span for each record.
  static std::uint64_t bytes_for(const Reader& reader) {
    return reader.info().file_bytes + reader.size() * sizeof(ByteSpan);
  }
  std::uint64_t room() const { return room_; }
  const ByteSpan* place_of(std::size_t number) const {
    return static_cast<ByteSpan*>(memory_) + number;
  }

  /// It is empty unless the record is held by now.
  ByteSpan peek(std::size_t number) const {
    return runs_[number / run_length_].load(std::memory_order_acquire) == Run::Read
               ? *place_of(number)
               : ByteSpan();
  }

  bool is_unchanged() {
    if (const std::uint64_t round = present_round.load(std::memory_order_relaxed);
        checked_round_ < round) {
      if (!has_changed_ && !reader_->can_read_runs()) has_changed_ = true;
      checked_round_ = round;
    }
    return !has_changed_;
  }

  /// It does nothing if another thread has begun that.
  void read_with_neighbours(std::size_t record) {
    const std::size_t run = record / run_length_;
    Run before = Run::Unread;
    if (!runs_[run].compare_exchange_strong(before, Run::Reading)) return;
    const std::size_t first = run * run_length_;
    const auto keep = [&](std::size_t number, ByteSpan value) {
      const std::uint64_t start = used_.fetch_add(value.size());
      if (start + value.size() > room_) return;
      auto* copy = static_cast<std::uint8_t*>(memory_) + start;
      std::copy_n(value.data(), value.size(), copy);
      static_cast<ByteSpan*>(memory_)[number] = {copy, value.size()};
    };
    try {
      reader_->read_run(first, std::min(first + run_length_, reader_->size()), keep);
    } catch (const BadData&) {
      return;  // the run stays unheld, and each of its records meets its own fault
    } catch (...) {
      runs_[run] = Run::Unread;
      throw;
    }
    if (reader_->can_read_runs()) runs_[run].store(Run::Read, std::memory_order_release);
  }

 private:
  const std::shared_ptr<const Reader> reader_;
  const std::size_t run_length_;
  std::vector<std::atomic<Run>> runs_;
  const std::uint64_t room_;
  void* const memory_;
  std::atomic<std::uint64_t> used_;
  std::atomic<std::uint64_t> checked_round_ = 0;
  std::atomic<bool> has_changed_ = false;
};

std::shared_ptr<const HeldRecords> HeldRecords::of(const Dataset& dataset, int world_size) {
  const Dataset::Impl& impl = impl_of(dataset);
  const std::uint64_t bound = most_held_bytes(world_size);
  // A sparse subset would hold mostly the neighbours of its records.
  if (dataset.info().file_bytes > bound || dataset.size() < impl.stored_records() / 32)
    return nullptr;
  for (const Part& part : impl.parts()) {
    if (!in_file(part.path, [&] { return is_worth_holding(*part.reader); })) return nullptr;
  }
  struct Known {
    std::mutex mutex;
    std::map<const Reader*, std::weak_ptr<HeldFile>> files;
  };
  auto& known = of_this_process<Known>();
  const std::lock_guard lock(known.mutex);
  std::erase_if(known.files, [](const auto& entry) { return entry.second.expired(); });
  std::uint64_t bytes = 0;
  for (const auto& entry : known.files) {
    if (const auto file = entry.second.lock()) bytes += file->room();
  }
  auto held = std::make_shared<HeldRecords>();
  for (const Part& part : impl.parts()) {
    std::shared_ptr<HeldFile> file = known.files[part.reader.get()].lock();
    if (!file) bytes += HeldFile::bytes_for(*part.reader);
    if (!file && bytes > bound) return nullptr;
    try {
      if (!file) file = std::make_shared<HeldFile>(part.reader);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
    known.files[part.reader.get()] = held->files_.emplace_back(file);
  }
  return held;
}

void HeldRecords::look_at_files_again() { present_round.fetch_add(1, std::memory_order_relaxed); }

const RecordView& HeldRecords::read(const Dataset::Impl& dataset, std::size_t index,
                                    RecordBuffer& buffer, const ReadContext& context) const {
  const auto [part, number] = dataset.locate(index);
  buffer.view.key = {};
  if (HeldFile& file = file_of(dataset, part); file.is_unchanged())
    file.read_with_neighbours(number);
  const RecordView* view = read_if_held(dataset, index, buffer);
  return view != nullptr ? *view : dataset.read(index, buffer, context);
}

const RecordView* HeldRecords::read_if_held(const Dataset::Impl& dataset, std::size_t index,
                                            RecordBuffer& buffer) const {
  const auto [part, number] = dataset.locate(index);
  buffer.view.key = {};
  HeldFile& file = file_of(dataset, part);
  const ByteSpan value = file.peek(number);
  if (value.empty() || !file.is_unchanged()) return nullptr;
  buffer.view.parse(value, part->reader->schema());
  dataset.give_labels(index, *part, buffer.view);
  return &buffer.view;
}

void HeldRecords::prefetch(const Dataset::Impl& dataset, std::size_t later,
                           std::size_t next) const {
  constexpr std::size_t kMostBytes = 4096;
  const auto [far_part, far_number] = dataset.locate(later);
  __builtin_prefetch(file_of(dataset, far_part).place_of(far_number));
  const auto [part, number] = dataset.locate(next);
  const ByteSpan value = file_of(dataset, part).peek(number);
  for (std::size_t at = 0; at < std::min(value.size(), kMostBytes); at += 64)
    __builtin_prefetch(&value[at], 0, 2);
}

}  // namespace stoker
