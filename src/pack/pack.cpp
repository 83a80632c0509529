#include "stoker/pack.h"

#include <algorithm>

#include "base/errors.h"
#include "base/ordered_pool.h"
#include "base/wording.h"
#include "codec/slowdown.h"
#include "host/cpus.h"
#include "pack/file_account.h"
#include "pack/finished_part.h"
#include "pack/outputs.h"
#include "pack/pack_rows.h"
#include "pack/record_warnings.h"
#include "pack/semantic.h"
#include "pack/shard_selection.h"
#include "pack/space_check.h"
#include "record/class_selection.h"
#include "record/layers.h"
#include "record/schema_rules.h"
#include "sources/keypoint_sides.h"
#include "sources/probe/classes.h"
#include "sources/probe/probe.h"
#include "sources/rows/arrow_values.h"
#include "stoker/version.h"
#include "storage/url.h"
#include "store/foreign/pickle_writer.h"
#include "store/native_writer.h"
#include "store/pieces.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr std::size_t kWaitingBytes = 64 << 20;
constexpr std::size_t kTasksPerThread = 16;

class Packer {
 public:
  Packer(const PackRequest& request, const fs::path& output)
      : request_(request),
        options_(request.options),
        writing_(options_.writer),
        journal_(output),
        summary_{output} {
    writing_.index = writing_.index && options_.layout == OutputLayout::Stoker;
  }

  PackSummary run(const SourcePlan* plan, int workers) {
    const auto open = [&] {
      return plan != nullptr ? follow_plan(request_, *plan) : probe_source(request_);
    };
    if (const std::optional<Dataset> part = finished_part(request_)) {
      ShardSelection items(open());
      settle_schema(items);
      check_finished_part(*part, items, settings_);
      summary_.records = summary_.resumed = part->size();
      summary_.indexed = part->info().indexed;
      summary_.file_bytes = part->info().file_bytes;
      return summary_;
    }
    // Before the source is surveyed, which can take minutes, so that a bad output shows at once.
    open_output(options_.resume);
    try {
      ShardSelection items(open());
      settle_schema(items);
      if (const auto* sequences = dynamic_cast<const SequenceSource*>(&items.source());
          sequences != nullptr && !sequences->specimens().empty()) {
        writing_.fast = writing_.index;  // decoded frames have no files to keep
        check_space(*sequences, summary_.schema, writing_);
      }
      shuffles_ = options_.shuffle && !items.goes_by_sequences();
      start_journal();
      // A shuffle writes in the source's order first, since not every source can be read in
      // another.
      sink_ = make_sink(shuffles_ ? OutputLayout::Stoker : options_.layout);
      write_records(items, workers);
      count_files(request_, summary_);
      if (shuffles_) write_shuffled(items);
      sink_->mark_as_shard(options_.shard, items.shard_set(settings_));
      sink_->note(notes_);
      summary_.file_bytes = sink_->finish();
    } catch (const Interrupted&) {
      keep_work();
      throw;
    } catch (...) {
      options_.resume ? keep_work() : journal_.remove();
      throw;
    }
    journal_.remove();
    return summary_;
  }

 private:
  void open_output(bool rescue) {
    file_ = std::make_unique<LmdbAppender>(summary_.output, options_.writer.overwrite, [&] {
      if (rescue) journal_.rescue();
    });
  }

  void keep_work() {
    journal_.flush();
    if (file_ && summary_.records > 0) file_->keep();
    if (summary_.records == 0 && !journal_.has_old()) journal_.remove();
  }

  void settle_schema(const ShardSelection& items) {
    summary_.plan = items.source().plan();
    summary_.format = summary_.plan.format;
    summary_.schema = items.schema();
    check_schema_of_source();
    pair_keypoints(request_, summary_.schema);
    select_classes();
    if (options_.semantic) summary_.schema = semantic_.emplace(summary_.schema).schema();
    if (options_.layout == OutputLayout::Stoker)
      summary_.schema = schema_to_store(summary_.schema, writing_);
    settings_ = hash(bytes_of(cat(summary_.schema.to_json(), join(options_.keep_classes),
                                  writing_.index, writing_.baseline, ' ', writing_.max_side, ' ',
                                  writing_.quality, ' ', writing_.fast)));
  }

  /// The source made the schema, so a fault in it is the data's and not the caller's.
  void check_schema_of_source() const {
    try {
      check_schema(summary_.schema);
    } catch (const UsageError& error) {
      throw BadData(cat(request_.path.string(), ": ", error.what()));
    }
  }

  void select_classes() {
    if (options_.keep_classes.empty()) return;
    try {
      summary_.schema = classes_.emplace(summary_.schema, options_.keep_classes).schema;
    } catch (const UsageError& error) {
      throw UsageError(
          cat(request_.path.string(), ": ", option_name("keep-classes"), ": ", error.what()));
    }
  }

  /// Some sources make their boxes only once the image's size is known, so this comes after that.
  static void keep_only(const ClassSelection& classes, PackTask& task) {
    const auto label = task.item.problem.empty() ? task.item.record.label() : std::nullopt;
    task.left_out = label && relabelled(*label, classes.labels) == kDroppedLabel;
    task.item.finish = [&classes, finish = task.item.finish](Record& record, int width,
                                                             int height) {
      if (finish) finish(record, width, height);
      relabel(record, classes.labels, [&](std::string_view name) {
        const Field* field = classes.schema.find(name);
        return field != nullptr && field->per_box;
      });
    };
  }

  static void paint_masks(const SemanticMasks& semantic, SourceItem& item) {
    item.finish = [&semantic, finish = item.finish](Record& record, int width, int height) {
      if (finish) finish(record, width, height);
      semantic.paint(record, width, height);
    };
  }

  void start_journal() {
    const bool expected = options_.resume && journal_.has_old();
    if (!journal_.start(hash(bytes_of(version()), settings_), options_.resume) && expected) {
      request_.warn(summary_.output.string() +
                    ": the interrupted pack had other classes, fields or options, is from another "
                    "version of Stoker, or is damaged; starting again");
    }
  }

  std::unique_ptr<RecordSink> make_sink(OutputLayout layout) const {
    if (layout == OutputLayout::Stoker)
      return std::make_unique<NativeWriter>(*file_, summary_.schema);
    return std::make_unique<PickleWriter>(*file_, summary_.schema, options_.on_warning);
  }

  void write_records(ShardSelection& items, int workers) {
    std::deque<RecordEncoder> encoders;
    for (int i = 0; i < std::max(workers, 1); ++i) encoders.emplace_back(summary_.schema, writing_);
    Source& source = items.source();
    const AnnotationRules rules{request_.files, source.plan(), source.classes().own.colors};
    const auto run = [&](PackTask& task, const AnnotationRules& by, RecordEncoder& encoder) {
      try {
        task.run(summary_.schema, by, encoder, journal_);
      } catch (const std::bad_alloc&) {
        // Not a DataError, so that no sound record is skipped for it.
        throw Error(task.place() +
                    ": there is not enough memory for it; use fewer workers, or shrink it");
      }
      return task.encoded.size();
    };
    OrderedPool<PackTask> pool(workers, kWaitingBytes, [&](PackTask& task, std::size_t thread) {
      return run(task, rules, encoders[thread]);
    });
    RecordEncoder own_encoder(summary_.schema, writing_);
    AnnotationRules with_frame = rules;
    progress_.total = items.size();
    std::deque<std::size_t> sizes;
    std::size_t held = 0;
    for (bool more = true; more || pool.size() > 0;) {
      const std::size_t tasks_per_thread = held < kWaitingBytes ? kTasksPerThread : 1;
      if (more && pool.size() < tasks_per_thread * encoders.size()) {
        PackTask task;
        more = items.next(task);
        if (!more) continue;
        if (classes_) keep_only(*classes_, task);
        if (semantic_) paint_masks(*semantic_, task.item);
        held += sizes.emplace_back(task.held_bytes());
        pool.submit(std::move(task));
        continue;
      }
      PackTask task = pool.collect();
      held -= sizes.front();
      sizes.pop_front();
      if (task.lacks_frame && with_frame.frame.empty()) with_frame.frame = find_frame(source, task);
      if (task.lacks_frame) run(task, with_frame, own_encoder);
      write(std::move(task));
    }
    warnings_.finish(request_.path.string());
    if (summary_.slow > 0) summary_.slowdown = slowdowns_ / static_cast<double>(summary_.slow);
    if (summary_.records == 0 && options_.shard.world_size == 1) {
      throw BadData(cat(request_.path.string(), summary_.skipped > 0
                                                    ? ": every record was skipped; see the warnings"
                                                    : ": it holds no records; check the source"));
    }
    if (changed_ > 0) {
      request_.warn(cat(request_.path.string(), ": ", changed_,
                        " records had changed since the interrupted pack, and were packed again"));
    }
  }

  std::string find_frame(const Source& source, const PackTask& task) {
    std::string frame = frame_shown_by(source);
    if (frame.empty()) {
      throw BadData(cat(task.place(), ": EXIF turns it, and the source does not show whether its ",
                        "annotations were made before the turn or after it; say which with ",
                        option_with("annotated", "stored"), " or ",
                        option_with("annotated", "upright")));
    }
    summary_.plan.inferred.push_back(cat("Where EXIF turns an image, the annotations lie on its ",
                                         frame, " pixels (", option_name("annotated"), ")"));
    return frame;
  }

  /// One reading must hold for all of a source's records.
  void check_trusted_size(const PackTask& task) {
    if (task.trusted_size.empty() || !task.item.problem.empty()) return;
    trusted_sizes_.try_emplace(task.trusted_size, task.place());
    if (trusted_sizes_.size() == 1) return;
    throw BadData(cat(
        trusted_sizes_["image"], ": its boxes fit the image and not the size that is declared, ",
        "but that size would hold for ", trusted_sizes_["declared"], "; say which the annotations ",
        "were made for, with ", option_with("trust-size", "image"), " or ",
        option_with("trust-size", "declared")));
  }

  void write(PackTask task) {
    check_trusted_size(task);
    for (const std::string& warning : task.warnings) warnings_.give(task.place(), warning);
    if (task.left_out) {
      ++summary_.left_out;
    } else if (task.item.problem.empty()) {
      view_.parse(task.encoded, summary_.schema);
      progress_.bytes += task.encoded.size();
      summary_.boxes += task.boxes;
      summary_.indexed += view_.has_indexed_image() ? 1 : 0;
      count_if_slow();
      notes_.add(task.entry.notes);
      summary_.resumed += task.resumed ? 1 : 0;
      changed_ += task.changed ? 1 : 0;
      if (shuffles_) places_.emplace_back(task.position, summary_.records);
      task.entry.record = static_cast<std::int64_t>(summary_.records++);
      sink_->add(std::move(task.encoded));
    } else if (options_.on_error == OnError::Skip) {
      request_.warn("skipped " + task.problem());
      ++summary_.skipped;
    } else {
      throw BadData(
          cat(task.problem(), " (", option_with("on-error", "skip"), " leaves such records out)"));
    }
    journal_.add(task.entry);
    advance();
  }

  void count_if_slow() {
    if (writing_.fast || options_.layout != OutputLayout::Stoker) return;
    double most = 1;
    for (const RecordView::Entry& entry : view_.entries) {
      if (is_picture(*entry.field) && entry.seek_index.empty())
        most = std::max(most, slowdown_of(entry.payload.front()));
    }
    if (most == 1) return;
    ++summary_.slow;
    slowdowns_ += most;
  }

  void advance() {
    ++progress_.done;
    if (options_.on_progress) options_.on_progress(progress_);
  }

  /// Sets the file aside as an interrupted pack's, and copies its records into a new one.
  void write_shuffled(ShardSelection& items) {
    constexpr std::size_t kAhead = 64;
    const auto place = [path = file_->temporary_path()] { return path.string(); };
    file_->commit();
    const auto first =
        with_error_prefix(place, [&] { return std::make_unique<LmdbTree>(place()); });
    journal_.flush();
    file_->keep();
    sink_.reset();
    file_.reset();
    open_output(true);
    sink_ = make_sink(options_.layout);
    for (auto& entry : places_) entry.first = items.shuffled_place(entry.first);
    std::ranges::sort(places_);
    progress_ = {0, places_.size(), 0};
    for (std::size_t i = 0; i < places_.size(); ++i) {
      sink_->add(with_error_prefix(place, [&] {
        if (i + kAhead < places_.size()) {
          const RangeAhead next =
              first->range_ahead(native::NumberKey(places_[i + kAhead].second), {});
          if (next.length > 0) first->file().prefetch(next.offset, next.length, {});
        }
        Bytes value = first->get(native::NumberKey(places_[i].second), {}).value_or(Bytes());
        check_record_seal(value, places_[i].second);
        progress_.bytes += value.size();
        return value;
      }));
      advance();
    }
  }

  const PackRequest& request_;
  const PackOptions& options_;
  WriterOptions writing_;
  /// A hash of the schema, and of the options that decide what is stored.
  std::uint64_t settings_ = 0;
  bool shuffles_ = false;
  Journal journal_;
  PackSummary summary_;
  std::optional<ClassSelection> classes_;
  std::optional<SemanticMasks> semantic_;
  PackProgress progress_;
  std::unique_ptr<LmdbAppender> file_;
  std::unique_ptr<RecordSink> sink_;
  RecordView view_;
  ValueNotes notes_;
  /// Each record's place in the shuffled dataset, and its number in the first file.
  std::deque<std::pair<std::uint64_t, std::uint64_t>> places_;
  std::size_t changed_ = 0;
  /// The first record whose annotations were taken to be made for each size.
  std::map<std::string_view, std::string> trusted_sizes_;
  RecordWarnings warnings_{options_.on_warning};
  /// The sum over the slow records.
  double slowdowns_ = 0;
};

void require_local_paths(const fs::path& source, const PackOptions& options) {
  for (const fs::path& path : {source, options.images, options.masks, class_file_of(options)})
    require_local(path);
  for (const auto& [name, folder] : options.layers) {
    require_local(name);
    require_local(folder);
  }
}

template <class Work>
auto with_file_errors(const Work& work) {
  try {
    return work();
  } catch (const fs::filesystem_error& error) {
    throw BadData(cat(error.path1().string(), ": ", error.code().message(),
                      "; check the path and its permissions"));
  }
}

/// It follows the plan or takes the rows, if either is given.
PackSummary pack_source(const fs::path& source, fs::path output, PackOptions options,
                        const SourcePlan* plan, const GivenRows* rows) {
  require_local_paths(rows == nullptr ? source : "", options);
  require_local(output);
  options.format = lower(options.format);
  check_options(options.writer);
  const int workers = options.workers ? *options.workers : cpus_of_this_rank();
  if (workers < 0 || workers > 4096) throw UsageError("workers must be from 0 to 4096");
  const auto [shard, shards] = options.shard;
  if (shard < 0 || shard >= shards)
    throw UsageError(worded("a shard I/N", "shard=(I, N)") + " needs an I from 0 to N - 1");
  if (options.layout == OutputLayout::Pickle && (options.resume || shards > 1)) {
    throw UsageError(
        "the pickle layout has no shards and cannot resume; pack a Stoker dataset, then convert "
        "that");
  }
  if (options.layout == OutputLayout::Pickle && options.writer.fast)
    throw UsageError("the pickle layout holds only image files; leave out " + option_name("fast"));
  std::error_code absent;
  if (shards > 1 && (!output.has_filename() || fs::is_directory(output, absent))) {
    output /= cat("part-", padded(shard, 5), "-of-", padded(shards, 5), ".lmdb");
  }
  const fs::path path = rows == nullptr ? whole_path(source) : source;
  if (fs::equivalent(path, output, absent) || fs::equivalent(path / "data.mdb", output, absent)) {
    throw UsageError(output.string() +
                     ": it is the source itself; choose another name for the output");
  }
  check_work_files(output, {path, class_file_of(options)});
  if (const auto saved = plan == nullptr && rows == nullptr ? saved_plan(path) : std::nullopt)
    return pack_source(saved->source.empty() ? path : saved->source, output, options, &*saved,
                       nullptr);
  FileIndex files(whole_path(output).parent_path());
  const PackRequest request{path, options, files, output, rows};
  if (plan != nullptr) refuse_options_of_plans(request);
  return Packer(request, output).run(plan, workers);
}

/// It follows the plan or takes the rows, if either is given.
SourcePlan plan_of(const fs::path& source, PackOptions options, std::optional<SourcePlan> plan,
                   const GivenRows* rows) {
  require_local_paths(rows == nullptr ? source : "", options);
  options.format = lower(options.format);
  options.shard = {};
  FileIndex files(fs::temp_directory_path());
  if (!plan && rows == nullptr) plan = saved_plan(whole_path(source));
  const PackRequest request{
      rows == nullptr ? whole_path(source) : source, options, files, {}, rows};
  if (plan) refuse_options_of_plans(request);
  return PairedItems(plan ? follow_plan(request, std::move(*plan)) : probe_source(request))
      .source()
      .plan();
}

}  // namespace

SourcePlan probe(const fs::path& source, const PackOptions& options) {
  return with_file_errors([&] { return plan_of(source, options, {}, nullptr); });
}

SourcePlan probe(const SourcePlan& plan, const PackOptions& options) {
  return with_file_errors([&] {
    return plan_of(plan.source, options, SourcePlan::from_json(plan.to_json()), nullptr);
  });
}

PackSummary pack(const fs::path& source, const fs::path& output, const PackOptions& options) {
  return with_file_errors([&] { return pack_source(source, output, options, nullptr, nullptr); });
}

PackSummary pack(const SourcePlan& plan, const fs::path& output, const PackOptions& options) {
  return with_file_errors([&] {
    // A program may have given it relative paths.
    const SourcePlan whole = SourcePlan::from_json(plan.to_json());
    return pack_source(whole.source, output, options, &whole, nullptr);
  });
}

PackSummary pack_rows(const GivenRows& rows, const fs::path& output, const PackOptions& options,
                      const SourcePlan* plan) {
  return with_file_errors([&] { return pack_source(rows.name, output, options, plan, &rows); });
}

SourcePlan probe_rows(const GivenRows& rows, const PackOptions& options) {
  return with_file_errors([&] { return plan_of(rows.name, options, {}, &rows); });
}

std::vector<std::string> classes_in_rows(const GivenRows& rows, SourcePlan plan) {
  const PackOptions options;
  FileIndex files(fs::temp_directory_path());
  plan.survey.clear();
  plan.classes.clear();
  const auto source = open_source({rows.name, options, files, {}, &rows, true}, std::move(plan));
  source->survey();
  if (source->classes().own.names.empty()) plan_classes(*source);
  return source->plan().classes;
}

PackSummary pack_arrow(ArrowArrayStream* stream, const fs::path& output,
                       const PackOptions& options) {
  require(stream != nullptr && stream->release != nullptr,
          "the Arrow stream is null or was released; give a fresh one");
  Owned<ArrowArrayStream> owned;
  *owned.get() = std::exchange(*stream, {});
  const auto hand_over = [&](const std::vector<std::string>& /*unneeded*/, ArrowArrayStream* out) {
    *out = std::exchange(*owned.get(), {});
  };
  return pack_rows({.name = "<Arrow stream>", .table = {hand_over}}, output, options);
}

}  // namespace stoker
