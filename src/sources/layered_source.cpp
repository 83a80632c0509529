// Any source can be given layers. A layer's files are named or held by the source's column of its
// name, or else are found by the images' names. The schema must say what each layer holds before a
// record is written, so the first few records are read ahead, and the form that most of them have
// is taken.

#include "sources/layered_source.h"

#include <deque>

#include "base/wording.h"
#include "io/text.h"
#include "record/schema_rules.h"
#include "sources/image_locator.h"
#include "sources/layer_files.h"
#include "sources/partner_index.h"

namespace stoker {
namespace {

constexpr std::size_t kRecordsToSettleLayers = 16;

std::string layer_option() { return worded("--layer", "layers="); }

std::string_view name_in_layer_option(std::string_view given) {
  return trim(given.substr(0, given.find('=')));
}

/// The layers whose paths follow the image's in a list: all of them if its first line has that many
/// paths, and otherwise those that have no folder.
std::vector<std::string> listed_layers(const PackRequest& request) {
  constexpr std::size_t kMostComments = 100;
  std::ptrdiff_t paths = 0;
  for (const std::string& line : request.head(kMostComments)) {
    if (paths == 0 && !line.starts_with('#'))
      paths = std::ranges::count_if(words(line, " \t\r,;\""), has_layer_extension);
  }
  std::vector<std::string> names;
  for (const std::string& given : request.options.layers) {
    if (paths > std::ssize(request.options.layers) || given.find('=') == given.npos)
      names.emplace_back(name_in_layer_option(given));
  }
  if (names.empty() && paths > 1) {
    throw UsageError(cat(request.path.string(), ": its lines have fewer paths than there are ",
                         "layers; say which they are with ", option_name("columns")));
  }
  return names;
}

class LayeredSource final : public Source {
 public:
  LayeredSource(const SourceFormat& format, const PackRequest& request)
      : format_(format), options_(request.options), request_(request.with(options_)) {
    if (format.name == "list" && options_.columns.empty())
      options_.columns = listed_layers(request);
    inner_ = format.open(request_);
    schema_ = inner_->schema();
    size_ = inner_->size();
    files_ = inner_->files();
    if (schema_.find(fields::kImage) == nullptr)
      throw DataError(request.path.string() + ": it has no images for a layer to follow; check it");
    for (const std::string& given : options_.layers) add_layer(given);
    settle_layers();
  }

  bool next(SourceItem& item) override {
    if (ahead_.empty()) return read(item);
    item = std::move(ahead_.front());
    ahead_.pop_front();
    return true;
  }

  bool skip(SourceItem& item) override {
    if (!ahead_.empty() || fingerprint() == 0) return next(item);
    sees_all_images_ = false;
    return inner_->skip(item);
  }
  std::uint64_t fingerprint() const override { return inner_->fingerprint(); }

 private:
  struct NamedLayer {
    std::string name;
    /// Where a column's paths start from.
    fs::path folder{};
    /// It is unset if a column names the files.
    std::optional<PartnerIndex> partners{};
  };

  void add_layer(std::string_view given) {
    const std::string name(name_in_layer_option(given));
    const std::size_t equals = given.find('=');
    const fs::path place = equals == given.npos ? "" : given.substr(equals + 1);
    const auto fail = [&](const auto&... why) {
      throw UsageError(cat(request_.path.string(), ": ", layer_option(), " ", name, ": ", why...));
    };
    if (is_reserved_name(name)) fail("that name is built in; choose another");
    const auto column = std::ranges::find(schema_.fields, name, &Field::name);
    NamedLayer layer{name, place};
    if (column == schema_.fields.end()) {
      if (place.empty() || name.empty()) {
        fail("the source has no such column; give the layer's folder, as in ",
             worded("--layer depth=DIR", R"(layers={"depth": DIR})"));
      }
      const fs::path of_split = place / options_.split;
      const bool has_split = !options_.split.empty() && fs::is_directory(of_split);
      layer.partners.emplace(
          name, has_split ? of_split : place, options_.on_warning,
          [this](const auto& visit) { visit_quietly(request_, format_.open, visit); });
    } else if (column->type == FieldType::Text || (place.empty() && holds_pictures(*column))) {
      schema_.fields.erase(column);
    } else {
      fail("the records have such a field, and it holds no paths; choose another name");
    }
    schema_.fields.push_back(Field::layer(name));
    layers_.push_back(std::move(layer));
  }

  static bool holds_pictures(const Field& column) {
    return column.type == FieldType::Bytes ||
           (column.type == FieldType::Array && column.shape.size() >= 2 && !column.per_box);
  }

  /// A path in a column starts from the folder given, or else as the image's path does.
  fs::path folder_for(const NamedLayer& layer, const SourceItem& item) const {
    if (!layer.folder.empty()) return layer.folder;
    const std::string image = item.image.string();
    const std::string& key = item.record.key;
    if (key.size() < image.size() && image.ends_with(key))
      return image.substr(0, image.size() - key.size());
    const fs::path& source = request_.path;
    return request_.image_folder(fs::is_directory(source) ? source : source.parent_path());
  }

  void take_from_column(const NamedLayer& layer, SourceItem& item) const {
    auto cell = item.record.fields.extract(layer.name);
    if (cell && !std::holds_alternative<std::string>(cell.mapped())) {
      item.record.fields[layer.name] =
          at_place([&] { return cat("layer '", layer.name, "'"); },
                   [&] { return layer_file(std::move(cell.mapped())); });
      return;
    }
    const std::string name = cell ? std::string(trim(std::get<std::string>(cell.mapped()))) : "";
    if (name.empty()) throw DataError(cat("layer '", layer.name, "': it names no file; add one"));
    item.layers[layer.name] = locate_image(folder_for(layer, item), name, request_.encoding);
  }

  bool read(SourceItem& item) {
    if (!inner_->next(item)) {
      if (std::exchange(sees_all_images_, false)) warn_of_left_overs();
      unread_ = inner_->unread();
      return false;
    }
    if (!item.problem.empty()) return true;
    item.guard([&] {
      for (NamedLayer& layer : layers_)
        layer.partners ? layer.partners->pair(item) : take_from_column(layer, item);
    });
    return true;
  }

  void warn_of_left_overs() const {
    for (const NamedLayer& layer : layers_) {
      if (const auto warning = layer.partners ? layer.partners->left_over() : std::nullopt)
        request_.warn(*warning);
    }
  }

  std::vector<Field> layers_of(const SourceItem& item) const {
    if (!item.problem.empty()) throw DataError(item.problem);
    const Bytes image = item.image.empty() ? layer_file(item.record.fields.at(fields::kImage))
                                           : read_image_file(item.image);
    std::vector<Field> found;
    for (const NamedLayer& layer : layers_) {
      const auto path = item.layers.find(layer.name);
      if (path == item.layers.end()) {
        found.push_back(layer_like(layer.name, item.record.get<Bytes>(layer.name), image));
        continue;
      }
      at_place(
          [&] { return path->second.string(); },
          [&] { found.push_back(layer_like(layer.name, read_layer_file(path->second), image)); });
    }
    return found;
  }

  void settle_layers() {
    constexpr std::size_t kMostBadRecords = 1000;
    std::vector<std::vector<Field>> seen;
    std::string first_problem = "it holds no records; check the source";
    SourceItem item;
    while (seen.size() < kRecordsToSettleLayers && ahead_.size() < kMostBadRecords && read(item)) {
      try {
        seen.push_back(layers_of(item));
      } catch (const ReadError&) {
        throw;
      } catch (const DataError& error) {
        const std::string name = item.image.empty() ? item.record.key : item.image.string();
        if (ahead_.empty()) first_problem = cat(name, ": ", error.what());
      }
      ahead_.push_back(std::exchange(item, {}));
    }
    if (seen.empty()) throw DataError(cat(request_.path.string(), ": ", first_problem));
    const auto usual = std::ranges::max_element(
        seen, {}, [&](const std::vector<Field>& one) { return std::ranges::count(seen, one); });
    std::ranges::copy(*usual, schema_.fields.end() - std::ssize(layers_));
  }

  const SourceFormat& format_;
  PackOptions options_;
  PackRequest request_;
  std::unique_ptr<Source> inner_;
  std::vector<NamedLayer> layers_;
  std::deque<SourceItem> ahead_;
  bool sees_all_images_ = true;
};

}  // namespace

std::optional<std::string> layer_of_column(const PackOptions& options, std::string_view column) {
  for (const std::string& given : options.layers) {
    const std::string_view name = name_in_layer_option(given);
    if (lower(name) == lower(trim(column))) return std::string(name);
  }
  return std::nullopt;
}

std::unique_ptr<Source> open_with_layers(const SourceFormat& format, const PackRequest& request) {
  if (request.options.layers.empty()) return format.open(request);
  return std::make_unique<LayeredSource>(format, request);
}

}  // namespace stoker
