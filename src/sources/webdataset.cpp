// WebDataset: tar shards in which neighbouring files with one stem make a sample.

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/text.h"
#include "sources/archive_reader.h"
#include "sources/formats.h"
#include "sources/image_files.h"
#include "sources/image_locator.h"
#include "sources/layer_files.h"
#include "sources/layered_source.h"
#include "sources/table/row_mapper.h"
#include "untyped/serializers.h"

namespace stoker {
namespace {

using Kind = Object::Kind;

/// One archive, the archives in a folder, or those of a pattern such as "train-{000..099}.tar".
std::vector<fs::path> shards_of(const PackRequest& request) {
  std::vector<fs::path> shards;
  const std::string path = request.path.string();
  if (fs::is_directory(request.path)) {
    const bool in_folder = fs::is_directory(request.path / request.options.split);
    const fs::path folder = in_folder ? request.path / request.options.split : request.path;
    for (const std::string& name : list_folder(folder).files) {
      const bool archive = name.ends_with(".tar") || name.ends_with(".tgz") ||
                           fs::path(name).stem().extension() == ".tar";
      if (archive && (in_folder || names_split(name, request.options.split)))
        shards.push_back(folder / name);
    }
    return shards;
  }
  const std::size_t open = path.rfind('{');
  const std::size_t close = path.find('}', open);
  if (fs::exists(request.path) || close == std::string::npos) return {request.path};
  const auto ends = words(std::string_view(path).substr(open + 1, close - open - 1), ".");
  const std::int64_t first = ends.size() == 2 ? parse_integer(ends[0]).value_or(-1) : -1;
  const std::int64_t last = ends.size() == 2 ? parse_integer(ends[1]).value_or(-1) : -1;
  if (first < 0) return shards;
  for (std::int64_t i = first; i <= last; ++i) {
    shards.emplace_back(path.substr(0, open) + padded(i, ends[0].size()) + path.substr(close + 1));
    if (!fs::exists(shards.back())) break;  // reading it reports that, however many would follow
  }
  return shards;
}

constexpr std::size_t kMaxFilesPerSample = 4096;

struct TarSample {
  std::string key;
  /// By what follows the stem, in lower case.
  std::vector<std::pair<std::string, Bytes>> files;
};

class Samples {
 public:
  /// Without `with_images`, image files are passed over unread.
  Samples(std::vector<fs::path> shards, bool with_images)
      : shards_(std::move(shards)), with_images_(with_images) {}

  const fs::path& shard() const { return shards_[next_shard_ - 1]; }

  bool next(TarSample& sample) {
    sample = {};
    for (;;) {
      if (!waiting_ && !(tar_ && tar_->next())) {
        tar_.reset();
        if (!sample.files.empty() || next_shard_ == shards_.size()) return !sample.files.empty();
        tar_.emplace(shards_[next_shard_++]);
        continue;
      }
      waiting_ = false;
      if (!tar_) continue;
      const std::string name = key_of(tar_->name());
      const auto parts = split(name, '/');
      const std::size_t dot = name.find('.', name.size() - parts.back().size());
      const auto passed_over = [](std::string_view part) {
        return (is_hidden(part) && part != "..") ||
               (part.starts_with("__") && part.ends_with("__"));
      };
      if (dot == std::string::npos || std::ranges::any_of(parts, passed_over)) continue;
      waiting_ = !sample.files.empty() && name.substr(0, dot) != sample.key;
      if (waiting_) return true;
      sample.key = name.substr(0, dot);
      if (sample.files.size() == kMaxFilesPerSample) {
        throw DataError(
            cat(shard().string(), ": ", sample.key, " is past the limit of ", kMaxFilesPerSample,
                " files in a sample; a sample's name ends at the first dot, so rename them"));
      }
      sample.files.emplace_back(
          lower(name.substr(dot + 1)),
          with_images_ || !has_image_extension(name) ? tar_->read() : Bytes());
    }
  }

 private:
  std::vector<fs::path> shards_;
  bool with_images_;
  std::size_t next_shard_ = 0;
  std::optional<ArchiveReader> tar_;
  /// The archive is at a file of the next sample.
  bool waiting_ = false;
};

/// The layer that a file such as "depth.png" holds, or nothing.
std::optional<std::string> layer_in(const std::string& name, const PackOptions& options) {
  if (!has_layer_extension(name)) return std::nullopt;
  return layer_of_column(options, name.substr(0, name.rfind('.')));
}

/// The sample's image: a plain extension comes before one like "seg.png", and a JPEG before others.
std::pair<std::string, Bytes>* image_in(TarSample& sample, const PackOptions& options) {
  const auto rank = [&](const auto& file) {
    if (!has_image_extension("." + file.first) || layer_in(file.first, options)) return 0;
    return (file.first.find('.') == std::string::npos ? 3 : 1) +
           (file.first.find("jp") != std::string::npos ? 1 : 0);
  };
  const auto best = std::ranges::max_element(sample.files, {}, rank);
  return rank(*best) > 0 ? &*best : nullptr;
}

/// Whether it has several images, and a number follows the dot in a name, as in "cat.0.jpg".
bool has_numbered_images(const TarSample& sample) {
  std::size_t images = 0;
  bool is_numbered = false;
  for (const auto& file : sample.files) {
    if (!has_image_extension("." + file.first)) continue;
    ++images;
    is_numbered = is_numbered || file.first.find_first_of("0123456789") < file.first.rfind('.') + 1;
  }
  return images > 1 && is_numbered;
}

bool is_label(const std::string& name) {
  return name == "cls" || name == "cls2" || name == "class" || name == "label";
}

bool is_text(const std::string& name) {
  return name.ends_with("txt") || name.ends_with("text") || name.ends_with("json") ||
         name == "caption" || is_label(name);
}

void add_cells(const std::string& name, std::string_view content, Arena& arena, Row& row) {
  if (name == "json") {
    const Object& json = parse_json(content, arena);
    if (!json.is(Kind::Dict)) return row.push_back({name, &json});
    // The sample already has its key.
    std::ranges::copy_if(row_of(json), std::back_inserter(row),
                         [](const Cell& cell) { return cell.name != "key"; });
  } else if (is_label(name)) {
    const auto number = parse_integer(trim(content));
    row.push_back(
        {name == "cls2" ? name : "label",
         number ? &arena.add_integer(*number) : &arena.add_string(Kind::Text, trim(content))});
  } else if (name.ends_with("npy")) {
    row.push_back({name.substr(0, name.rfind('.')), &parse_npy(bytes_of(content), arena)});
  } else {
    row.push_back({name == "txt" ? "text" : name,
                   &arena.add_string(is_text(name) ? Kind::Text : Kind::Bytes, content)});
  }
}

class WebDatasetSource final : public Source {
 public:
  explicit WebDatasetSource(const PackRequest& request)
      : options_(request.options),
        encoding_(request.encoding),
        mapper_(request),
        samples_(shards_of(request), true) {
    files_ = shards_of(request);
    Samples survey(files_, false);
    bool images = false;
    std::string merged;
    for (TarSample sample; survey.next(sample); ++size_) {
      if (merged.empty() && has_numbered_images(sample)) merged = sample.key;
      images = images || image_in(sample, options_) != nullptr;
      Arena arena;
      SourceItem().guard(
          [&] { mapper_.see(row_for(sample, arena)); });  // next() reports a bad sample
    }
    if (!merged.empty()) {
      request.warn(
          cat(request.path.string(),
              ": a sample's name ends at its first dot, so several images make the one sample '",
              merged, "'; if each is a record, pack it with ", option_with("format", "archive")));
    }
    if (images) schema_.fields = {Field::image()};
    mapper_.finish(schema_);
    const auto is_numbered = [](const fs::path& shard) {
      const std::string name = shard.filename().string();
      return name.find_first_of("-_") != name.npos || name.find_first_of("0123456789") == 0;
    };
    if (images && schema_.fields.size() == 1 && files_.size() > 1 &&
        !std::ranges::all_of(files_, is_numbered)) {
      request.warn(request.path.string() +
                   ": its archives hold only images, so the records have no labels; if each is a "
                   "class, put them all in one tar and pack that");
    }
  }

  bool next(SourceItem& item) override {
    TarSample sample;
    if (!samples_.next(sample)) return false;
    item.origin = samples_.shard().string();
    item.record.key = sample.key;
    item.guard([&] {
      Arena arena;
      mapper_.fill(row_for(sample, arena), item);
      if (auto* image = image_in(sample, options_)) {
        item.record.fields[fields::kImage] = std::move(image->second);
      } else if (schema_.find(fields::kImage) != nullptr) {
        throw DataError(
            "it has no image, as other samples do; a sample's files must be neighbours (tar "
            "--sort=name)");
      }
    });
    return true;
  }

 private:
  Row row_for(TarSample& sample, Arena& arena) {
    Row row;
    const auto* image = image_in(sample, options_);
    for (const auto& file : sample.files) {
      if (std::ranges::count(sample.files, file.first, [](auto& other) { return other.first; }) >
          1) {
        throw DataError(cat("it has two .", file.first, " files; remove or rename one"));
      }
      if (&file == image) continue;
      std::string_view content = text_of(file.second);
      if (const auto layer = layer_in(file.first, options_)) {
        row.push_back({*layer, &arena.add_string(Kind::Bytes, content)});
        continue;
      }
      if (is_text(file.first))
        content = arena.keep(encoding_.read(content, cat(sample.key, ".", file.first)));
      add_cells(file.first, content, arena, row);
    }
    for (auto cell = row.begin(); cell != row.end();
         ++cell) {  // a key of the JSON may have a file's name
      while (std::ranges::find(row.begin(), cell, cell->name, &Cell::name) != cell)
        cell->name += "_2";
    }
    return mapper_.prepare(std::move(row), arena);
  }

  const PackOptions& options_;
  TextEncoding encoding_;
  RowMapper mapper_;
  Samples samples_;
};

bool is_webdataset(const PackRequest& request) {
  const auto shards = shards_of(request);
  if (shards.empty() || !ArchiveReader::is_tar(shards[0])) return false;
  if (!fs::is_directory(request.path)) return true;
  // A folder of images often still holds the archive that they came in.
  std::deque<std::string> images;
  find_images(shards[0].parent_path(), "", images);
  return images.empty();
}

}  // namespace

constexpr SourceFormat kWebDatasetFormat{"webdataset", is_webdataset, open_as<WebDatasetSource>,
                                         "split classes map box-format encoding"};

}  // namespace stoker
