#pragma once

// How a source is read. A format's reader is given a plan and infers nothing. It first surveys the
// source for facts, such as the labels that occur. The probe may complete the plan from those. The
// reader then makes the schema and gives the records.

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sources/boxes.h"
#include "sources/class_list.h"
#include "sources/files/file_index.h"
#include "sources/runs.h"
#include "stoker/pack_options.h"
#include "stoker/plan.h"
#include "stoker/record.h"

namespace stoker {

struct GivenRows;

/// Runs `work`, and returns the text of any BadData from it.
template <class Work>
std::optional<std::string> problem_in(const Work& work) {
  try {
    work();
  } catch (const BadData& error) {
    return error.what();
  }
  return std::nullopt;
}

/// One record as its source gives it.
struct SourceItem {
  Record record;
  /// The image to read, unless the record has none, or holds it as a file's bytes or as an Array.
  fs::path image;
  /// Where the source names it, such as "train.txt:12". May be empty.
  std::string origin;
  /// Why it is bad, if the source already knows.
  std::string problem;

  /// The image size that the annotations were made for; 0 if the source does not say.
  int declared_width = 0;
  int declared_height = 0;
  /// Whether it has boxes, which `finish` may have yet to make.
  bool has_objects = false;
  /// Whether the annotations are known to lie on the pixels as they are stored, not turned by EXIF.
  bool ignores_exif = false;
  /// Whether EXIF turns the image and not a layer whose size leaves open if it should be.
  bool has_unturned_layer = false;
  /// A picture of class numbers, for the segmentation field. Without a path, that field may hold
  /// such a file's bytes, or its numbers as an Array.
  fs::path mask;
  /// The file to read for each layer that the record does not already hold.
  std::map<std::string, fs::path> layers;
  /// Work that needs the size that the annotations refer to. It runs on a worker thread.
  std::function<void(Record&, int width, int height)> finish;

  /// Runs `fill`; a DataError from it becomes this item's problem.
  template <class Fill>
  void guard(const Fill& fill) {
    if (auto found = problem_in(fill)) problem = std::move(*found);
  }
};

/// The file that fixes the class list, or an empty path.
inline fs::path class_file_of(const PackOptions& options) {
  const auto* file = std::get_if<fs::path>(&options.classes);
  return file != nullptr ? *file : fs::path();
}

/// What all the steps of one pack share.
struct PackRequest {
  /// If there are given rows, this is only their name.
  fs::path path;
  const PackOptions& options;
  FileIndex& files;
  fs::path output{};
  const GivenRows* rows = nullptr;
  /// The source is another split, which is surveyed only for its classes.
  bool wants_only_classes = false;

  void warn(const std::string& message) const;
  /// Throws a DataError about the source as a whole, or with --on-error skip warns of it.
  void fail_or_warn(const std::string& message) const;
};

/// Faults of the whole source are thrown; those of one record go in its SourceItem, where they can
/// be skipped.
class Source {
 public:
  Source(const PackRequest& request, SourcePlan plan) : request_(request), plan_(std::move(plan)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  const PackRequest& request() const { return request_; }
  /// It may be changed until start().
  SourcePlan& plan() { return plan_; }
  const SourcePlan& plan() const { return plan_; }

  virtual void survey() = 0;
  /// These are what the survey has found.
  ClassList& classes() { return classes_; }
  const BoxFacts& box_facts() const { return box_facts_; }
  /// The splits that its records say they belong to.
  const std::set<std::string>& splits() const { return splits_; }
  /// The number of items, or 0 if unknown.
  std::size_t size() const { return size_; }

  /// Makes the schema. All that follows needs this first.
  void start();
  const Schema& schema() const { return schema_; }
  /// Reads up to that many items ahead.
  const std::deque<SourceItem>& peek(std::size_t count);
  /// Fills a fresh item; false at the end.
  bool next(SourceItem& item);
  /// The same for an item that is not wanted, of which only the key and the image's path count. A
  /// source with a fingerprint need not fill those either.
  bool skip(SourceItem& item) { return ahead_.empty() ? pass_over(item) : next(item); }
  /// Has next() give only these items, from the first of them on. Returns false, and changes
  /// nothing, if the others have to be skipped one by one.
  bool take_runs(const Runs& runs);
  /// If passing over an item costs about as much as reading it, these are the items at which
  /// reading can start, and then the number of all.
  virtual std::vector<std::uint64_t> cuts() const { return {}; }
  /// A hash of its content, or 0 if it has none at hand.
  virtual std::uint64_t fingerprint() const { return 0; }

 protected:
  virtual void declare_fields() = 0;
  virtual bool read(SourceItem& item) = 0;
  virtual bool pass_over(SourceItem& item) { return read(item); }
  virtual bool read_only(const Runs& /*runs*/) { return false; }

  /// Whether a record of that split is to be packed. An empty name stands for none.
  bool takes_split(std::string_view split);
  /// The same for the record whose image has this path, if the plan goes by those.
  bool takes_image(std::string_view name);
  /// These are for a source whose records come with a schema and their labels.
  void take_classes_of_schema();
  void renumber(Record& record) const;

  PackRequest request_;
  FileIndex& files_ = request_.files;
  SourcePlan plan_;
  ClassList classes_;
  BoxFacts box_facts_;
  Schema schema_;
  std::size_t size_ = 0;

 private:
  std::set<std::string> splits_;
  std::deque<SourceItem> ahead_;
};

/// The word for all splits together.
constexpr std::string_view kAllSplits = "all";

/// Opens the reader of the plan's format, which has yet to survey the source.
std::unique_ptr<Source> open_source(const PackRequest& request, SourcePlan plan);

/// Throws UsageError if there is no such format, or if it cannot take the options.
void check_format(const PackRequest& request, const std::string& format);
/// Throws UsageError if the request has an option whose work a plan has done.
void refuse_options_of_plans(const PackRequest& request);

/// A hash of how a plan reads its source, which is the same wherever that is mounted.
std::uint64_t hash_of_decisions(SourcePlan plan);

/// The names of the formats that pack() reads.
std::vector<std::string> source_formats();

}  // namespace stoker
