#include "sources/stream/picture_columns.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "codec/mask_file.h"
#include "io/text.h"
#include "sources/column_names.h"
#include "sources/layer_files.h"
#include "sources/layered_source.h"

namespace stoker {
namespace {

using Kind = Object::Kind;

constexpr std::string_view kImageNames =
    "jpg jpeg png webp photo picture pixels pixelvalues images";
constexpr std::string_view kMaskNames =
    "mask masks label annotation segmentation seg gt groundtruth labelmap segmentationmask "
    "segmentationmap semanticsegmentation semanticmask segmask maskimage";
/// From this many pixels on, a PNG costs much more to keep and to load than a JPEG.
constexpr std::int64_t kManyPixels = std::int64_t{128} * 128;

bool is_among(const std::string& column, std::string_view names) {
  return std::ranges::count(words(names), usual_name(column)) > 0;
}

bool is_pair(const Object& value) {
  const auto is_key = [&](std::size_t i) {
    return value.items[i]->text == "bytes" || value.items[i]->text == "path";
  };
  return value.is(Kind::Dict) && value.items.size() == 4 && is_key(0) && is_key(2);
}

/// The bytes or the pixels. None if there is only a path.
const Object& content_of(const Object& picture) {
  if (picture.is(Kind::Text)) return Object::none();
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): objects are never temporaries.
  return is_pair(picture) ? picture["bytes"] : picture;
}

std::string path_of(const Object& picture) {
  return std::string(picture.is(Kind::Text) ? picture.text : picture["path"].text);
}

std::size_t rank_of(const Object& value) {
  if (value.is(Kind::Array)) return value.items.size();
  return value.is(Kind::List) && !value.items.empty() ? 1 + rank_of(*value.items[0]) : 0;
}

bool names_an_image(const Object& value) {
  return value.is(Kind::Text) && has_image_extension(value.text);
}

/// What the first rows show of a column.
struct Evidence {
  std::string name;
  bool embeds = false;
  bool has_paths = false;
  bool has_pixels = false;
  bool has_lists_of_pictures = false;
};

std::vector<Evidence> evidence_in(std::span<const Row> rows) {
  std::vector<Evidence> columns;
  std::map<std::string_view, std::size_t> place_of;
  for (const Row& row : rows) {
    for (const Cell& cell : row) {
      const auto [place, is_new] = place_of.try_emplace(cell.name, columns.size());
      if (is_new) columns.push_back({cell.name});
      Evidence& column = columns[place->second];
      const Object& value = *cell.value;
      const Object& first =
          value.is(Kind::List) && !value.items.empty() ? *value.items[0] : Object::none();
      column.embeds = column.embeds || is_embedded_picture(value);
      column.has_paths = column.has_paths || names_an_image(value);
      column.has_pixels = column.has_pixels || rank_of(value) >= 2;
      column.has_lists_of_pictures =
          column.has_lists_of_pictures || is_embedded_picture(first) || rank_of(value) == 3;
    }
  }
  return columns;
}

/// How surely the column is the image; 0 if it cannot be.
int claim_to_be_the_image(const Evidence& column) {
  const bool is_named = usual_name(column.name) == "image" || is_among(column.name, kImageNames);
  const bool is_exact = column.name == fields::kImage;
  if (column.embeds || column.has_pixels) {
    if (is_named) return is_exact ? 6 : 5;
    if (column.embeds && !is_among(column.name, kMaskNames)) return 3;
  }
  if (column.has_paths && is_named) return is_exact ? 4 : 2;
  return is_exact ? 1 : 0;
}

bool lies_within(const fs::path& file, const fs::path& folder) {
  const auto leads_down = [](const fs::path& relative) {
    return !relative.empty() && *relative.begin() != "..";
  };
  const fs::path root = fs::absolute(folder.empty() ? "." : folder);
  const fs::path whole = fs::absolute(file);
  return leads_down(whole.lexically_normal().lexically_relative(root.lexically_normal())) ||
         leads_down(fs::weakly_canonical(whole).lexically_relative(fs::weakly_canonical(root)));
}

Mask instance_mask(const Value& picture) {
  const Bytes* file = std::get_if<Bytes>(&picture);
  return Mask::from_pixels(
      file != nullptr ? decode_mask(*file).numbers : class_numbers(std::get<Array>(picture)), true);
}

}  // namespace

bool is_embedded_picture(const Object& value) {
  const Object& content = content_of(value);
  if (content.is(Kind::Bytes)) return identify(bytes_of(content.text)) != ImageFormat::Unknown;
  return is_pair(value) && (content.is(Kind::Array) || has_image_extension(path_of(value)));
}

PictureColumns::PictureColumns(const PackRequest& request, const RowPreparer& preparer,
                               std::span<const Row> first_rows, bool confines_paths)
    : request_(request), confines_paths_(confines_paths) {
  choose_columns(preparer, first_rows);
  look_at_images(first_rows);
  look_at_masks(first_rows);
}

void PictureColumns::choose_columns(const RowPreparer& preparer, std::span<const Row> rows) {
  std::vector<Evidence> columns = evidence_in(rows);
  std::erase_if(columns, [&](const Evidence& column) {
    return layer_of_column(request_.options, column.name).has_value();
  });
  const auto best = std::ranges::max_element(columns, {}, claim_to_be_the_image);
  if (best == columns.end() || claim_to_be_the_image(*best) == 0) return;
  image_ = best->name;

  const bool has_boxes = std::ranges::any_of(columns, [](const Evidence& column) {
    return is_among(std::string(without_objects_prefix(column.name)), "boxes bbox");
  });
  std::vector<std::string> masks;
  for (const Evidence& column : columns) {
    if (column.name == image_) continue;
    if (claim_to_be_the_image(column) == claim_to_be_the_image(*best)) {
      throw DataError(cat(request_.path.string(), ": both '", image_, "' and '", column.name,
                          "' hold images; choose one, as with ", option_mapping("image", image_)));
    }
    const bool is_a_map = column.embeds || column.has_paths || (column.has_pixels && !has_boxes);
    if (has_boxes && column.has_lists_of_pictures &&
        is_among(std::string(without_objects_prefix(column.name)), "masks mask")) {
      instance_masks_ = column.name;
    } else if (column.name == fields::kSegmentation && preparer.maps_to(column.name)) {
      segmentation_ = column.name;
    } else if (is_a_map && is_among(column.name, kMaskNames)) {
      masks.push_back(column.name);
    }
  }
  if (segmentation_.empty() && masks.size() == 1) segmentation_ = masks[0];
}

void PictureColumns::look_at_images(std::span<const Row> rows) {
  std::vector<std::string> paths;
  std::vector<Array> arrays;
  for (const Row& row : rows) {
    const Object& picture = cell_of(row, image_);
    const Object& content = content_of(picture);
    if (content.is(Kind::None) && !path_of(picture).empty()) paths.push_back(path_of(picture));
    if (rank_of(content) >= 2)
      SourceItem().guard([&] { arrays.push_back(array_in(content)); });  // fill() reports it
  }
  const fs::path& source = request_.path;
  if (confines_paths_) folder_ = fs::is_directory(source) ? source : source.parent_path();
  folder_ = request_.image_folder(folder_);
  finder_.emplace(request_, std::vector{folder_}, paths);

  scale_ = scale_of(arrays);
  if (scale_ == PixelScale::ByteFractions) {
    request_.warn(source.string() +
                  ": its pixels are 8-bit values divided by 255, and are stored as those values");
  }
  const auto is_large = [](const Array& pixels) {
    return static_cast<std::int64_t>(pixels.size()) >= 3 * kManyPixels;
  };
  const WriterOptions& writing = request_.options.writer;
  if (std::ranges::any_of(arrays, is_large) && writing.quality == 0 && !writing.fast) {
    request_.warn(cat(
        source.string(), ": it gives pixels and not files, so they are stored without loss, which ",
        "for photos is about ten times a JPEG's size and twenty times as slow to load; give the ",
        "files' paths or bytes, or use ",
        worded("--fast or --quality 90", "fast=True or quality=90")));
  }
}

void PictureColumns::look_at_masks(std::span<const Row> rows) {
  if (segmentation_.empty()) return;
  for (const Row& row : rows) {
    SourceItem().guard([&] {  // packing reports a bad one
      const Value mask = read(cell_of(row, segmentation_));
      const Bytes* file = std::get_if<Bytes>(&mask);
      masks_have_color_ = file != nullptr && decode_mask(*file).has_color;
    });
    if (!masks_have_color_) continue;
    return request_.warn(cat(request_.path.string(), ": the masks in '", segmentation_,
                             "' are in colour, so a pixel's value is stored as 0xRRGGBB"));
  }
}

bool PictureColumns::is_taken(const std::string& column) const {
  return !column.empty() &&
         (column == image_ || column == segmentation_ || column == instance_masks_);
}

fs::path PictureColumns::locate(const std::string& name) {
  if (name.empty() || !finder_) throw DataError("it is empty; supply it");
  fs::path file = finder_->locate(name);
  if (confines_paths_ && !lies_within(file, folder_)) {
    throw DataError(cat("the table holds only its path, ", name, ", which leads out of ",
                        folder_.empty() ? "." : folder_.string(),
                        "; allow that by giving the folder of the images with ",
                        option_name("images")));
  }
  return file;
}

Value PictureColumns::read(const Object& picture) {
  const Object& content = content_of(picture);
  if (content.is(Kind::Bytes)) {
    const ByteSpan file = bytes_of(content.text);
    return Bytes(file.begin(), file.end());
  }
  if (!content.is(Kind::None)) return array_in(content);
  const fs::path file = locate(path_of(picture));
  return at_place([&] { return file.string(); }, [&] { return read_image_file(file); });
}

Row PictureColumns::rest_of(const Row& row, Arena& arena) {
  const auto add_file = [&](ByteSpan file) {
    return &arena.add_string(Kind::Bytes, arena.keep(std::string(text_of(file))));
  };
  Row rest;
  for (Cell cell : row) {
    if (is_taken(cell.name)) continue;
    const Object& value = *cell.value;
    const bool is_layer = layer_of_column(request_.options, cell.name).has_value();
    if (!is_layer && is_embedded_picture(value)) loose_.insert(cell.name);
    if (is_pair(value)) cell.value = &content_of(value);
    if (is_pair(value) && cell.value->is(Kind::None) && !path_of(value).empty())
      cell.value = add_file(std::get<Bytes>(read(value)));
    if (!is_layer && has_image() && cell.value->is(Kind::Array) && rank_of(value) >= 2 &&
        cell.value->text.size() >= kManyPixels / 4 && !is_among(cell.name, "keypoints boxes bbox"))
      loose_.insert(cell.name);
    rest.push_back(std::move(cell));
  }
  return rest;
}

void PictureColumns::fill_instance_masks(const Object& masks, SourceItem& item) {
  std::vector<Value> pictures;
  if (masks.is(Kind::Array) && rank_of(masks) == 3) {
    const Array all = masks.to_array();
    const Shape& shape = all.shape();
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      const std::size_t size = all.bytes().size() / shape[0];
      pictures.emplace_back(
          Array(all.dtype(), {shape[1], shape[2]}, all.bytes().subspan(i * size, size)));
    }
  } else if (masks.is(Kind::List)) {
    for (const Object* mask : masks.items) pictures.push_back(read(*mask));
  }
  item.finish = [pictures = std::move(pictures), before = item.finish](Record& record, int width,
                                                                       int height) {
    if (before) before(record, width, height);
    std::vector<Mask> made;
    std::ranges::transform(pictures, std::back_inserter(made), instance_mask);
    record.fields[fields::kMasks] = std::move(made);
  };
}

void PictureColumns::fill(const Row& row, SourceItem& item) {
  auto& values = item.record.fields;
  const auto take = [&](const std::string& column, const auto& work) {
    if (!column.empty())
      at_place([&] { return cat("'", column, "'"); }, [&] { work(cell_of(row, column)); });
  };
  take(image_, [&](const Object& picture) {
    if (item.record.key.empty()) item.record.key = key_of(path_of(picture));
    if (content_of(picture).is(Kind::None)) {
      item.image = locate(path_of(picture));
      return;
    }
    Value& image = values[fields::kImage] = read(picture);
    if (Array* pixels = std::get_if<Array>(&image))
      *pixels = image_samples(std::move(*pixels), scale_);
  });
  take(segmentation_, [&](const Object& picture) {
    item.masks_have_color = masks_have_color_;
    if (content_of(picture).is(Kind::None)) {
      item.mask = locate(path_of(picture));
      return;
    }
    Value& mask = values[fields::kSegmentation] = read(picture);
    if (Array* numbers = std::get_if<Array>(&mask)) *numbers = class_numbers(*numbers);
  });
  take(instance_masks_, [&](const Object& masks) { fill_instance_masks(masks, item); });
  for (auto& [name, value] : values) {
    Array* samples = std::get_if<Array>(&value);
    if (samples != nullptr && layer_of_column(request_.options, name))
      *samples = with_channels_last(std::move(*samples));
  }
}

void PictureColumns::warn_of_loose_pictures() const {
  for (const std::string& column : loose_) {
    request_.warn(cat(request_.path.string(), ": '", column,
                      "' is kept as plain data, which does not follow the image through a crop or "
                      "a flip; if it should, give ",
                      worded("--layer " + column, cat("layers=[\"", column, "\"]")),
                      ", or for class numbers ", option_mapping("segmentation", column)));
  }
}

}  // namespace stoker
