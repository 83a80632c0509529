#include "dataset/parts.h"

#include <algorithm>
#include <map>

#include "base/errors.h"
#include "base/wording.h"
#include "dataset/listed_parts.h"
#include "dataset/part_paths.h"
#include "storage/fetched_file.h"
#include "storage/reading_pool.h"
#include "store/foreign/foreign_reader.h"
#include "store/native_reader.h"

namespace stoker {
namespace {

[[noreturn]] void fail_clash(const Part& part, const Part& first, const std::string& why) {
  throw BadData(cat(part.path.string(), ": its schema clashes with that of ", first.path.string(),
                    ": ", why, "; pack them with the same options, or open them apart"));
}

/// Returns why they clash, or nothing.
std::string join_fields(const Schema& other, Schema& joined) {
  std::map<std::string_view, const Field*> unmatched;
  for (const Field& field : other.fields) unmatched[field.name] = &field;
  for (Field& field : joined.fields) {
    const auto found = unmatched.extract(field.name);
    if (!found && !field.optional) return cat("only one has the field '", field.name, "'");
    if (!found) continue;
    const Field& same = *found.mapped();
    if (same.as_optional() != field.as_optional())
      return cat("the field '", field.name, "' has another type or shape");
    field.optional = field.optional || same.optional;
  }
  for (const Field& field : other.fields) {
    if (!unmatched.contains(field.name)) continue;
    if (!field.optional) return cat("only one has the field '", field.name, "'");
    joined.fields.push_back(field);
  }
  if (other.keypoint_names != joined.keypoint_names || other.keypoint_flip != joined.keypoint_flip)
    return "the keypoints differ";
  if (other.sequence != joined.sequence) return "their sequences go by different fields";
  if (other.classes.empty() != joined.classes.empty()) return "only one names its classes";
  return {};
}

/// Returns null if no label changes.
LabelMap join_classes(const Schema& other, Schema& joined) {
  if (other.class_ids.empty()) joined.class_ids.clear();
  if (other.classes == joined.classes) return nullptr;
  std::vector<std::int64_t> labels = labels_in_list(other.classes, joined.classes);
  bool moved = false;
  for (std::int64_t i = 0; i < std::ssize(labels); ++i) {
    if (labels[i] == kNoSuchClass) {
      labels[i] = std::ssize(joined.classes);
      joined.classes.push_back(other.classes[i]);
      if (!joined.class_ids.empty()) joined.class_ids.push_back(other.class_ids[i]);
    }
    moved = moved || labels[i] != i;
  }
  return moved ? std::make_shared<const std::vector<std::int64_t>>(std::move(labels)) : nullptr;
}

std::vector<Part> open_part(const fs::path& path, const OpenOptions& options) {
  if (is_manifest(path)) return open_manifest(path, options);
  return {{shown(path), with_error_prefix([&] { return shown(path); },
                                          [&] { return open_file(path, options, false); })}};
}

std::vector<std::vector<Part>> open_in_parallel(std::span<const fs::path> paths,
                                                const OpenOptions& options) {
  if (paths.size() == 1) return {open_part(paths[0], options)};
  // The parts' warnings are given afterwards, so that they come on this thread and in order.
  struct Warnings {
    std::atomic<bool> are_collected = true;
    std::vector<std::vector<std::string>> by_part;
  };
  const auto warnings = std::make_shared<Warnings>();
  warnings->by_part.resize(paths.size());
  std::vector<std::vector<Part>> parts(paths.size());
  const auto on_stall = [&](const std::string& message) { warn(options.on_warning, message); };
  read_in_parallel(paths.size(), on_stall, [&](std::size_t i) {
    OpenOptions own = options;
    own.on_warning = [warnings, i, handler = options.on_warning](const std::string& message) {
      if (!warnings->are_collected) return warn(handler, message);
      warnings->by_part[i].push_back(message);
    };
    parts[i] = open_part(paths[i], own);
  });
  warnings->are_collected = false;
  for (const auto& of_part : std::exchange(warnings->by_part, {})) {
    for (const std::string& message : of_part) warn(options.on_warning, message);
  }
  return parts;
}

}  // namespace

LabelMap chained(const LabelMap& first, const LabelMap& second) {
  if (!first || !second) return first ? first : second;
  std::vector<std::int64_t> labels = *first;
  for (std::int64_t& label : labels) label = relabelled(label, *second);
  return std::make_shared<const std::vector<std::int64_t>>(std::move(labels));
}

std::shared_ptr<const Reader> open_reader(std::unique_ptr<RandomAccessFile> file,
                                          const fs::path& path, const OpenOptions& options,
                                          const ReadContext& context) {
  auto tree = std::make_unique<LmdbTree>(std::move(file), context);
  if (!NativeReader::recognizes(*tree, context))
    return open_foreign(std::move(tree), path, options, context);
  if (!options.split.empty()) throw UsageError(shown(path) + ": a Stoker dataset has no splits");
  return std::make_shared<NativeReader>(std::move(tree), context);
}

std::shared_ptr<const Reader> open_file(const fs::path& path, const OpenOptions& options,
                                        bool expects_reads) {
  const auto open = [&](const ReadContext& context) {
    auto file = open_in_storage(path, storage_options(path, options));
    if (expects_reads && file->distance() != Distance::Near && file->size() <= kLargeChunk)
      file->prefetch(0, file->size(), {});
    return open_reader(std::move(file), path, options, context);
  };
  return with_second_fetch(is_url(path) ? Distance::Remote : Distance::Near, {}, open);
}

std::vector<std::vector<Part>> open_parts(const std::vector<fs::path>& paths,
                                          const OpenOptions& options) {
  // A local disk gains nothing from threads.
  std::vector<std::vector<Part>> parts;
  for (const fs::path& path : paths) {
    if (is_url(path) ||
        (!parts.empty() && parts.back()[0].reader->file().distance() != Distance::Near))
      break;
    parts.push_back(open_part(path, options));
  }
  std::ranges::move(open_in_parallel(std::span(paths).subspan(parts.size()), options),
                    std::back_inserter(parts));
  return parts;
}

std::vector<std::size_t> shard_order(const std::vector<const Part*>& parts) {
  std::vector<std::size_t> order;
  // A pack may be given twice, so several parts may have one set and one number.
  std::multimap<std::pair<std::uint64_t, int>, std::size_t> unplaced;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] != nullptr && parts[i]->reader->info().shards > 1)
      unplaced.insert({{parts[i]->reader->shard_set(), parts[i]->reader->info().shard}, i});
  }
  std::vector<bool> placed(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (placed[i]) continue;
    if (parts[i] == nullptr || parts[i]->reader->info().shards == 1) {
      order.push_back(i);
      continue;
    }
    const Reader& reader = *parts[i]->reader;
    for (int shard = 0; shard < reader.info().shards; ++shard) {
      const auto [found, end] = unplaced.equal_range({reader.shard_set(), shard});
      if (found == end) {
        throw BadData(cat(parts[i]->path.string(), ": it is shard ", reader.info().shard, "/",
                          reader.info().shards, " of a pack whose shard ", shard, "/",
                          reader.info().shards,
                          " is missing; pack that from the same source, with the same options and ",
                          worded(cat("--shard ", shard, "/", reader.info().shards),
                                 cat("shard=(", shard, ", ", reader.info().shards, ")"))));
      }
      placed[found->second] = true;
      order.push_back(found->second);
      unplaced.erase(found);
    }
  }
  return order;
}

std::shared_ptr<const Schema> join_parts(std::vector<Part>& parts) {
  std::size_t records = 0;
  for (Part& part : parts) {
    part.first = std::exchange(records, records + part.reader->size());
    part.new_labels = part.stored_to_given;
    part.given_to_joined = nullptr;
  }
  const std::shared_ptr<const Schema>& first = parts.front().schema();
  const auto has_first = [&](const Part& part) { return part.schema() == first; };
  if (std::ranges::all_of(parts, has_first)) return first;

  Schema joined = *first;
  std::map<const Schema*, LabelMap> done;
  for (Part& part : parts) {
    const Schema& schema = *part.schema();
    const auto [labels, is_new] = done.try_emplace(&schema);
    if (is_new) {
      if (const std::string why = join_fields(schema, joined); !why.empty())
        fail_clash(part, parts.front(), why);
      labels->second = with_error_prefix([&] { return part.path.string(); },
                                         [&] { return join_classes(schema, joined); });
    }
    part.given_to_joined = labels->second;
    part.new_labels = chained(part.stored_to_given, labels->second);
    if (schema.find(fields::kMultiHot) != nullptr && schema.classes != first->classes)
      fail_clash(part, parts.front(), "the classes differ, and multi_hot cannot be renumbered");
    if (labels->second && schema.find(fields::kSegmentation) != nullptr) {
      fail_clash(part, parts.front(),
                 "the classes differ, and segmentation masks cannot be renumbered");
    }
  }
  return std::make_shared<const Schema>(std::move(joined));
}

}  // namespace stoker
