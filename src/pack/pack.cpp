#include "stoker/pack.h"

#include <algorithm>

#include "base/cpus.h"
#include "base/errors.h"
#include "foreign/pickle_writer.h"
#include "pack/frame.h"
#include "pack/ordered_pool.h"
#include "pack/preparer.h"
#include "pack/source.h"
#include "store/native_writer.h"
#include "store/schema_rules.h"

namespace stoker {
namespace {

constexpr std::size_t kWaitingBytes = 64 << 20;
constexpr std::size_t kTasksPerThread = 16;

struct Task {
  Item item;
  Bytes encoded{};
  std::size_t boxes = 0;
  bool indexed = false;
  std::vector<std::string> warnings{};

  /// "train.txt:12: cats/1.jpg"
  std::string place() const {
    std::string name = item.image.empty() ? item.record.key : item.image.string();
    std::ranges::replace(name, '\0', '?');  // it would end an exception's message
    return cat(item.origin, item.origin.empty() || name.empty() ? "" : ": ", name);
  }
};

Bytes read_image(const fs::path& path) {
  const File file(path);
  if (file.size() > kMaxRecordBytes)
    throw DataError("it is past the limit of 2 GiB; shrink or tile it");
  Bytes bytes(file.size());
  file.read(0, bytes);
  return bytes;
}

void prepare(Task& task, Preparer& preparer) {
  Item& item = task.item;
  if (!item.problem.empty()) return;
  try {
    if (!item.image.empty()) item.record.fields[fields::kImage] = read_image(item.image);
    preparer.check_image(item.record, task.warnings);
    finish_annotations(item, preparer.orientation(), task.warnings);
    task.encoded = preparer.encode(item.record);
    task.indexed = preparer.indexed();
    task.boxes = box_count(item.record);
  } catch (const DataError& error) {
    item.problem = error.what();
  }
  item.record.fields.clear();
  item.finish = nullptr;
}

std::unique_ptr<RecordSink> make_sink(std::unique_ptr<LmdbAppender> file, const Schema& schema,
                                      const PackOptions& options) {
  if (options.layout == OutputLayout::Stoker)
    return std::make_unique<NativeWriter>(std::move(file), schema);
  return std::make_unique<PickleWriter>(std::move(file), schema, options.on_warning);
}

PackSummary pack_request(const Request& request, const fs::path& output) {
  const PackOptions& options = request.options;
  check_options(options.writer);
  const int workers = options.workers ? *options.workers : usable_cpus();
  if (workers < 0 || workers > 4096) throw UsageError("workers must be from 0 to 4096");
  const SourceFormat& format = choose_format(request);
  std::error_code absent;
  if (fs::equivalent(request.path, output, absent) ||
      fs::equivalent(request.path / "data.mdb", output, absent)) {
    throw UsageError(output.string() +
                     ": it is the source itself; choose another name for the output");
  }
  // Before the source is surveyed, which can take minutes, so that a bad output shows at once.
  auto file = std::make_unique<LmdbAppender>(output, options.writer.overwrite);
  const std::unique_ptr<Source> source = format.open(request);
  const std::unique_ptr<RecordSink> sink = make_sink(std::move(file), source->schema(), options);
  WriterOptions writing = options.writer;
  writing.index = writing.index && options.layout == OutputLayout::Stoker;

  std::deque<Preparer> preparers;
  for (int i = 0; i < std::max(workers, 1); ++i) preparers.emplace_back(source->schema(), writing);
  OrderedPool<Task> pool(workers, kWaitingBytes, [&](Task& task, std::size_t thread) {
    prepare(task, preparers[thread]);
    return task.encoded.size();
  });

  PackSummary summary{std::string(format.name), source->schema()};
  PackProgress progress{0, source->size()};
  for (bool more = true;;) {
    while (more && pool.size() < kTasksPerThread * preparers.size()) {
      Item item;
      more = source->next(item);
      if (more) pool.submit({std::move(item)});
    }
    if (pool.size() == 0) break;

    Task task = pool.collect();
    for (const std::string& warning : task.warnings) request.warn(cat(task.place(), ": ", warning));
    if (task.item.problem.empty()) {
      progress.bytes += task.encoded.size();
      summary.boxes += task.boxes;
      summary.indexed += task.indexed ? 1 : 0;
      ++summary.records;
      sink->add(std::move(task.encoded));
    } else if (options.on_error == OnError::Skip) {
      request.warn(cat("skipped ", task.place(), ": ", task.item.problem));
      ++summary.skipped;
    } else {
      throw DataError(
          cat(task.place(), ": ", task.item.problem, " (--on-error skip leaves such records out)"));
    }
    ++progress.done;
    if (options.on_progress) options.on_progress(progress);
  }

  if (summary.records == 0) {
    throw DataError(cat(request.path.string(), summary.skipped > 0
                                                   ? ": every record was skipped; see the warnings"
                                                   : ": it holds no records; check the source"));
  }
  summary.file_bytes = sink->finish();
  return summary;
}

}  // namespace

PackSummary pack(const fs::path& source, const fs::path& output, const PackOptions& options) {
  try {
    return pack_request({source, options}, output);
  } catch (const fs::filesystem_error& error) {
    throw DataError(cat(error.path1().string(), ": ", error.code().message(),
                        "; check the path and its permissions"));
  }
}

}  // namespace stoker
