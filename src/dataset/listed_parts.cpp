#include "dataset/listed_parts.h"

#include <set>

#include "base/bytes.h"
#include "base/wording.h"
#include "dataset/manifest.h"
#include "dataset/part_paths.h"
#include "stoker/dataset.h"
#include "storage/pending_file.h"
#include "storage/reading_pool.h"
#include "store/check_output.h"
#include "text/line_reader.h"

namespace stoker {
namespace {

/// What the parts of one manifest share.
struct Folder {
  Folder(fs::path path, OpenOptions given) : path(std::move(path)), options(std::move(given)) {
    // A part may be opened by a thread that must not call the user's code.
    options.on_warning = [handler = options.on_warning](const std::string& message) {
      if (ReadWatch::may_thread_warn()) warn(handler, message);
    };
  }

  fs::path path;
  OpenOptions options;
  /// The first part shows this.
  std::atomic<bool> is_near = true;
};

/// These threads wait for those that fetch, and so cannot be the same.
struct Openers {
  std::shared_ptr<FetchPool> pool = std::make_shared<FetchPool>(64);
};

/// Answers from the manifest where it can, and otherwise from the file. Threads that need the file
/// at the same time each open it, and the first to finish is kept, so that none waits for another.
class ListedReader final : public Reader, public std::enable_shared_from_this<ListedReader> {
 public:
  ListedReader(ListedPart part, std::shared_ptr<const Folder> folder)
      : part_(std::move(part)), folder_(std::move(folder)) {
    size_ = part_.records;
    schema_ = part_.schema;
    info_ = part_.info;
    shard_set_ = part_.shard_set;
    notes_ = part_.notes;
    has_pieces_ = part_.has_pieces;
  }
  ~ListedReader() override { delete opened_.load(); }

  bool is_open() const override { return opened_.load(std::memory_order_acquire) != nullptr; }
  std::span<const std::int64_t> listed_labels() const override { return part_.labels; }
  void open_ahead() const override {
    if (!folder_->is_near) ahead([](const Reader& /*open*/) {});
  }

  const RandomAccessFile& file() const override { return opened().file(); }
  void read(std::size_t index, RecordBuffer& buffer, const ReadContext& context) const override {
    opened().read(index, buffer, context);
  }
  std::optional<std::size_t> find(std::string_view key, std::size_t from) const override {
    return opened().find(key, from);
  }
  std::vector<RecordInfo> catalogue(std::size_t first) const override {
    return opened().catalogue(first);
  }
  std::vector<std::int64_t> labels(std::span<const std::size_t> numbers) const override {
    return opened().labels(numbers);
  }
  std::vector<std::string> keys(std::span<const std::size_t> numbers) const override {
    return opened().keys(numbers);
  }
  std::vector<Sequence> sequences() const override { return opened().sequences(); }
  std::optional<ColumnChunk> column(std::uint16_t field, std::size_t chunk) const override {
    return opened().column(field, chunk);
  }
  void prefetch_column(std::uint16_t field, std::size_t chunk) const override {
    opened().prefetch_column(field, chunk);
  }
  bool can_read_runs() const override { return opened().can_read_runs(); }
  void read_run(std::size_t first, std::size_t end, const VisitValue& visit) const override {
    opened().read_run(first, end, visit);
  }
  void prefetch_leaf(std::size_t index, const ReadContext& context) const override {
    if (is_open()) return opened().prefetch_leaf(index, context);
    ahead([index](const Reader& open) { open.prefetch_leaf(index, {}); });
  }
  RangeAhead range_ahead(std::size_t index, Portion portion,
                         const ReadContext& context) const override {
    return opened().range_ahead(index, portion, context);
  }
  void prefetch_catalogue() const override {
    ahead([](const Reader& open) { open.prefetch_catalogue(); });
  }
  std::optional<std::size_t> prefetch_unless_in_pieces(std::size_t index,
                                                       const ReadContext& context) const override {
    return opened().prefetch_unless_in_pieces(index, context);
  }
  void verify_tables() const override { opened().verify_tables(); }

 private:
  using Hint = std::function<void(const Reader&)>;
  struct Waiting {
    std::mutex mutex;
    std::vector<Hint> hints;
  };

  /// A whole part must not be skipped as a damaged record is, so any failure is a ReadError.
  std::shared_ptr<const Reader> open() const {
    try {
      auto reader = open_file(path_in(folder_->path, part_.name), folder_->options, true);
      if (part_.describes(*reader)) return reader;
    } catch (const BadData& error) {
      throw ReadError(error.what());
    }
    throw ReadError("it is not the file that the folder's manifest lists; put that one back, or " +
                    advice_of_new_manifest());
  }

  const Reader& opened() const {
    const auto* known = opened_.load(std::memory_order_acquire);
    if (known != nullptr) return **known;
    auto own = std::make_unique<const std::shared_ptr<const Reader>>(open());
    return opened_.compare_exchange_strong(known, own.get()) ? **own.release() : **known;
  }

  /// Gives the hint once the file is open. On slow storage, it does not wait for that.
  void ahead(Hint hint) const {
    if (folder_->is_near || is_open()) return hint(opened());
    Waiting& waiting = *waiting_;
    const std::lock_guard lock(waiting.mutex);
    waiting.hints.push_back(std::move(hint));
    if (waiting.hints.size() > 1) return;
    const auto run = [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->give_hints();
    };
    of_this_process<Openers>().pool->submit(
        std::make_shared<FetchPool::Task>(FetchPool::Task{run}));
  }

  void give_hints() const {
    ReadWatch watch(ReadWatch::Role::Joinable);
    const ReadWatch::Attached attached(watch);
    const auto take_hints = [&] {
      const std::lock_guard lock((*waiting_).mutex);
      return std::exchange((*waiting_).hints, {});
    };
    try {
      const Reader& reader = opened();
      for (const Hint& hint : take_hints()) hint(reader);
    } catch (const std::exception&) {
      take_hints();  // the read itself reports the failure
    }
  }

  const ListedPart part_;
  const std::shared_ptr<const Folder> folder_;
  /// Owned. Atomic rather than locked, so that a fork cannot catch a lock held.
  mutable std::atomic<const std::shared_ptr<const Reader>*> opened_ = nullptr;
  PerProcess<Waiting> waiting_;
};

std::vector<Part> parts_of(std::vector<ListedPart> listed,
                           const std::shared_ptr<const Folder>& folder) {
  std::vector<Part> parts;
  parts.reserve(listed.size());
  for (ListedPart& part : listed) {
    const std::string path = shown(path_in(folder->path, part.name));
    parts.push_back({path, std::make_shared<ListedReader>(std::move(part), folder)});
  }
  return parts;
}

std::string text_of_manifest(const fs::path& manifest, const OpenOptions& options) {
  constexpr std::uint64_t kMostBytes = 1 << 30;
  const StorageOptions storage = storage_options(manifest, options);
  auto file = with_error_prefix([&] { return storage.name; },
                                [&] { return open_in_storage(manifest, storage); });
  if (file->size() > kMostBytes)
    throw BadData(storage.name + ": it is past the limit of 1 GiB; pack fewer, larger parts");
  file->prefetch(0, file->size(), {});
  return read_text(LineReader(storage.name, std::move(file)));
}

void check_against_folder(const std::vector<ListedPart>& listed, const Folder& folder) {
  const auto present = with_error_prefix(
      [&] { return shown(folder.path); },
      [&] { return names_of_parts(folder.path, storage_options(folder.path, folder.options)); });
  const auto fail = [&](const std::string& name, const char* why) {
    throw BadData(
        cat(shown(path_in(folder.path, name)), ": ", why, ", or ", advice_of_new_manifest()));
  };
  std::set<std::string_view> expected;
  for (const ListedPart& part : listed) {
    if (!expected.insert(part.name).second)
      fail(part.name, "the manifest lists it twice; mend that");
  }
  if (!present) return;
  for (const std::string& name : *present) {
    if (expected.erase(name) == 0) fail(name, "the folder's manifest does not list it; remove it");
  }
  if (!expected.empty())
    fail(std::string(*expected.begin()),
         "the folder's manifest lists it, but it is missing; put it back");
}

/// Puts the shards in their order, and checks that the parts fit together.
std::string checked_manifest(const std::vector<ListedPart>& listed, const fs::path& folder) {
  const std::vector<Part> parts =
      parts_of(listed, std::make_shared<const Folder>(folder, OpenOptions{}));
  std::vector<const Part*> all(parts.size());
  std::ranges::transform(parts, all.begin(), [](const Part& part) { return &part; });
  std::vector<ListedPart> ordered;
  std::vector<Part> joined;
  for (const std::size_t i : shard_order(all)) {
    ordered.push_back(listed[i]);
    joined.push_back(parts[i]);
  }
  join_parts(joined);
  return manifest_json(ordered);
}

void refuse_unfinished(const fs::path& manifest, const OpenOptions& options) {
  if (!has_manifest(manifest, storage_options(manifest, options))) return;
  try {
    parse_manifest(text_of_manifest(manifest, options));
  } catch (const UnfinishedJob& error) {
    throw_with_prefix(shown(manifest), error);
  } catch (const BadData&) {
    return;  // it is about to be replaced
  }
}

}  // namespace

std::vector<Part> open_manifest(const fs::path& manifest, const OpenOptions& options) {
  const auto folder = std::make_shared<Folder>(folder_of_manifest(manifest), options);
  const std::string text = text_of_manifest(manifest, options);
  std::vector<ListedPart> listed =
      with_error_prefix([&] { return shown(manifest); }, [&] { return parse_manifest(text); });
  check_against_folder(listed, *folder);
  std::vector<Part> parts = parts_of(std::move(listed), folder);
  folder->is_near =
      with_error_prefix([&] { return parts[0].path.string(); },
                        [&] { return parts[0].reader->file().distance() == Distance::Near; });
  return parts;
}

std::string manifest_of_file(const fs::path& file, const std::string& name) {
  return with_error_prefix(
      [&] { return shown(file); },
      [&] { return manifest_json({ListedPart::of(name, *open_file(file, {}, false))}); });
}

std::string joined_manifests(const std::vector<std::string>& manifests, const fs::path& folder) {
  std::vector<ListedPart> listed;
  for (const std::string& manifest : manifests) {
    for (ListedPart& part : parse_manifest(manifest)) {
      if (!listed.empty() && *listed.back().schema == *part.schema)
        part.schema = listed.back().schema;
      listed.push_back(std::move(part));
    }
  }
  if (listed.empty()) throw BadData(shown(folder) + ": no part has a record; check the source");
  std::ranges::sort(listed, {}, &ListedPart::name);
  const auto twice = std::ranges::adjacent_find(listed, {}, &ListedPart::name);
  if (twice != listed.end())
    throw UsageError(
        cat(shown(folder), ": ", twice->name, " is given twice; give each part its own number"));
  return checked_manifest(listed, folder);
}

void write_manifest(const fs::path& folder, const fs::path& output, const OpenOptions& options) {
  check_read_timeout(options.read_timeout);
  const fs::path manifest = path_in(folder, kManifestName);
  if (is_url(output.empty() ? manifest : output)) {
    throw UsageError(
        cat(shown(folder),
            ": Stoker uploads nothing; name a local file for the manifest, and upload that as ",
            kManifestName));
  }
  const Folder own(folder, options);
  const auto names =
      with_error_prefix([&] { return shown(folder); },
                        [&] { return names_of_parts(folder, storage_options(folder, options)); });
  if (!names || names->empty()) {
    throw UsageError(shown(folder) + (names ? ": it holds no .lmdb file; give a folder of parts"
                                            : ": a web server's folders cannot be listed; write "
                                              "the manifest before the parts are uploaded"));
  }
  refuse_unfinished(manifest, options);
  std::vector<ListedPart> listed(names->size());
  read_in_parallel(listed.size(), options.on_warning, [&](std::size_t i) {
    const fs::path path = path_in(folder, (*names)[i]);
    listed[i] = with_error_prefix(
        [&] { return shown(path); },
        [&] { return ListedPart::of((*names)[i], *open_file(path, own.options, true)); });
  });
  const std::string json = checked_manifest(listed, folder);
  if (!output.empty()) check_output(output, {});
  PendingFile file(output.empty() ? manifest : output, true);
  file.write_start(bytes_of(json));
  file.publish();
}

}  // namespace stoker
