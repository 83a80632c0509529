// WebDataset: tar shards in which neighbouring files with one stem make a sample.

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "sources/files/archive_reader.h"
#include "sources/rows/values.h"
#include "text/text.h"
#include "untyped/serializers.h"

namespace stoker {
namespace {

struct TarSample {
  std::string key;
  /// By what follows the stem, in lower case.
  std::vector<std::pair<std::string, Bytes>> files;
  std::string encoding;

  /// A plain extension comes before one like "seg.png", and a JPEG before others.
  std::size_t image(const SourcePlan& plan) const {
    const auto rank = [&](const auto& file) {
      const std::string& name = file.first;
      if (!has_image_extension("." + name) ||
          std::ranges::count(plan.layers, without_extension(name)) > 0)
        return 0;
      const bool is_plain =
          name.find('.') == name.npos || is_among(without_extension(name), "image img rgb");
      return (is_plain ? 3 : 1) + (name.find("jp") != name.npos ? 1 : 0);
    };
    const auto best = std::ranges::max_element(files, {}, rank);
    return rank(*best) > 0 ? best - files.begin() : files.size();
  }

  void add_cells(std::string_view name, std::string_view content, Arena& arena, Row& row) const {
    using Kind = Object::Kind;
    const bool is_label = is_among(name, "cls cls2 class label");
    const bool is_text = is_label || name == "caption" || name.ends_with("txt") ||
                         name.ends_with("text") || name.ends_with("json");
    if (is_text) content = arena.keep(decode_text(content, encoding));
    if (name == "json") {
      const Object& json = parse_json(content, arena);
      if (!json.is(Kind::Dict)) return row.push_back({name, &json});
      // The sample already has its key.
      std::ranges::copy_if(row_of(json), std::back_inserter(row),
                           [](const Cell& cell) { return cell.name != "key"; });
    } else if (is_label) {
      const auto number = parse_integer(trim(content));
      row.push_back(
          {name == "cls2" ? name : "label",
           number ? &arena.add_integer(*number) : &arena.add_string(Kind::Text, trim(content))});
    } else if (name.ends_with("npy")) {
      row.push_back({without_extension(name), &parse_npy(bytes_of(content), arena)});
    } else {
      name = name == "txt" ? "text" : has_image_extension(name) ? without_extension(name) : name;
      row.push_back({name, &arena.add_string(is_text ? Kind::Text : Kind::Bytes, content)});
    }
  }

  Row parse(const SourcePlan& plan, Arena& arena) const {
    Row row{{"key", &arena.add_string(Object::Kind::Text, key)}};
    const std::size_t own = image(plan);
    if (own < files.size())
      row.push_back({"image", &arena.add_string(Object::Kind::Bytes, text_of(files[own].second))});
    std::set<std::string_view> seen;
    for (std::size_t i = 0; i < files.size(); ++i) {
      const std::string& name = files[i].first;
      if (!seen.insert(name).second)
        throw BadData(cat("it has two .", name, " files; remove or rename one"));
      if (i == own) continue;
      with_error_prefix([&] { return cat(key, ".", name); },
                        [&] { add_cells(name, text_of(files[i].second), arena, row); });
    }
    seen.clear();
    for (Cell& cell : row) {  // a key of the JSON may have a file's name
      while (!seen.insert(cell.name).second) cell.name = arena.keep(cat(cell.name, "_2"));
    }
    return row;
  }
};

class Samples {
 public:
  Samples(const FileIndex& files, const fs::path& shard, const SourcePlan& plan,
          const ItemRun& bytes, bool with_images)
      : shard_(shard),
        tar_(shard, bytes.begin, bytes.end),
        plan_(plan),
        encoding_(files.encoding()),
        with_images_(with_images) {}

  bool next(RawRow& raw) {
    TarSample sample{{}, {}, encoding_};
    std::optional<std::uint64_t> start;
    while (!has_ended_ && (std::exchange(is_waiting_, false) || tar_.next())) {
      const std::string name = key_of(tar_.name());
      const auto [key, rest] = sample_and_rest(name);
      if (rest.empty()) continue;
      is_waiting_ = !sample.files.empty() && key != sample.key;
      if (is_waiting_) break;
      if (sample.files.empty()) start = tar_.tar_header();
      sample.key = key;
      check_room(sample, rest);
      sample.files.emplace_back(lower(rest),
                                with_images_ || !has_image_extension(name) ? tar_.read() : Bytes());
    }
    has_ended_ = !is_waiting_;
    if (sample.files.empty()) return false;
    raw.start = start ? static_cast<std::int64_t>(*start) : -1;
    raw.parser = std::make_shared<const RawRow::Parser>(RawRow::Parser{
        shard_.native(),
        [sample = std::move(sample), &plan = plan_](const RawRow& /*raw*/, Arena& arena) {
          return sample.parse(plan, arena);
        }});
    return true;
  }

 private:
  void check_room(const TarSample& sample, std::string_view rest) const {
    constexpr std::size_t kMaxFilesPerSample = 4096;
    const auto fail = [&](const auto&... why) {
      throw BadData(cat(shard_.string(), ": ", sample.key, why...,
                        "; a sample's name ends at the first dot, so rename them, or pack with ",
                        option_with("format", "archive")));
    };
    if (sample.files.size() == kMaxFilesPerSample)
      fail(" is past the limit of ", kMaxFilesPerSample, " files in a sample");
    if (!sample.files.empty() && is_numbered_image(rest) &&
        is_numbered_image(sample.files.back().first))
      fail(" has a list of images, which is read only from a table");
  }

  fs::path shard_;
  ArchiveReader tar_;
  const SourcePlan& plan_;
  std::string encoding_;
  bool with_images_;
  /// The archive is at a file of the next sample.
  bool is_waiting_ = false;
  bool has_ended_ = false;
};

}  // namespace

std::pair<std::string_view, std::string_view> sample_and_rest(std::string_view name) {
  const auto parts = split(name, '/');
  const std::size_t dot = name.find('.', name.size() - parts.back().size());
  const auto is_passed_over = [](std::string_view part) {
    return (is_hidden(part) && part != "..") || (part.starts_with("__") && part.ends_with("__"));
  };
  if (dot == name.npos || std::ranges::any_of(parts, is_passed_over)) return {};
  return {name.substr(0, dot), name.substr(dot + 1)};
}

bool is_numbered_image(std::string_view rest) {
  return has_image_extension(rest) && parse_integer(without_extension(rest));
}

Table webdataset_rows(const FileIndex& files, const fs::path& shard, const SourcePlan& plan,
                      const ItemRun& bytes) {
  return [&files, &plan, shard, bytes](const std::vector<std::string>& unneeded) -> RowReader {
    return std::bind_front(&Samples::next,
                           std::make_shared<Samples>(files, shard, plan, bytes, unneeded.empty()));
  };
}

}  // namespace stoker
