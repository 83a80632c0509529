#include "drawing/contact_sheet.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/scratch.h"
#include "codec/decoder.h"
#include "codec/sample_format.h"
#include "dataset/dataset_impl.h"
#include "drawing/annotated.h"
#include "record/layers.h"

namespace stoker::drawing {
namespace {

constexpr int kGap = 4;
constexpr int kLineHeight = 16;
constexpr std::int64_t kMostPixelsOfASheet = std::int64_t{1} << 29;

/// The widest type of samples among the records that were picked, or else among the first few.
DecodeOptions options_to_show(const Dataset& dataset, std::vector<std::size_t> records) {
  constexpr std::size_t kProbed = 8;
  if (records.empty()) {
    for (std::size_t i = 0; i < std::min(dataset.size(), kProbed); ++i) records.push_back(i);
  }
  int bytes = 1;
  int colors = 3;
  bool has_further_bands = std::ranges::any_of(impl_of(dataset).parts(), [](const Part& part) {
    return part.reader->notes().value_or(ValueNotes()).bands != 0;
  });
  RecordBuffer buffer;
  Decoder decoder;
  for (const std::size_t index : records) {
    try {
      decoder.open_all_bands(impl_of(dataset).read(index, buffer).image);
      bytes = std::max(bytes, decoder.bands().sample_bytes);
      if (decoder.bands().colors == 1 && decoder.bands().count > 1) colors = 1;
      has_further_bands = has_further_bands || decoder.has_further_bands();
    } catch (const BadData&) {
      continue;  // the loader names the record, if it comes to it
    }
  }
  return {.samples = sample_type_of(bytes), .channels = has_further_bands ? colors : 0};
}

std::string caption_of(const Record& record, const Schema& schema) {
  const auto label = record.label();
  const std::string name = record.key.substr(record.key.rfind('/') + 1, 80);
  return label ? drawn_name(schema, *label) + ": " + name : name;
}

/// Returns the sheet with these classes' names below it, each in its colour.
Drawing with_legend(const Drawing& sheet, const std::set<std::int64_t>& labels,
                    const Schema& schema, int zoom) {
  std::vector<std::pair<std::int64_t, Point>> places;
  Point next{kGap, sheet.height()};
  for (const std::int64_t label : labels) {
    const int width = size_of_text(drawn_name(schema, label), zoom).x;
    if (next.x > kGap && next.x + width > sheet.width()) next = {kGap, next.y + kLineHeight * zoom};
    places.emplace_back(label, next);
    next.x += width + kGap;
  }
  Drawing whole(sheet.width(), next.y + kLineHeight * zoom);
  whole.paste(sheet, {0, 0});
  for (const auto& [label, place] : places)
    whole.write(drawn_name(schema, label), place, color_for(label), zoom);
  return whole;
}

/// Makes a sample of each frame of a batch of clips.
void take_frames_as_samples(Batch& batch, std::size_t frames) {
  const auto flatten = [](Tensor& tensor) {
    if (tensor.shape.size() != 5) return;
    tensor.shape[1] *= tensor.shape[0];
    tensor.shape.erase(tensor.shape.begin());
    tensor.strides.erase(tensor.strides.begin());
  };
  flatten(batch.images);
  for (auto& field : batch.fields) flatten(field.second);
  std::vector<Placement> placements;
  for (const Placement& one : batch.placements) placements.insert(placements.end(), frames, one);
  batch.placements = std::move(placements);
}

/// Records that were picked are drawn as large as a screen shows them.
int usual_side(std::size_t picked) {
  if (picked == 0) return ContactSheet::kUsualSide;
  const int columns = static_cast<int>(std::ceil(std::sqrt(picked)));
  return std::clamp(2048 / columns, ContactSheet::kUsualSide, 1024);
}

}  // namespace
}  // namespace stoker::drawing

namespace stoker {

struct ContactSheet::Impl {
  Schema schema;
  int columns;
  int side;
  /// The size of a picture's place, with its caption.
  drawing::Point cell;
  drawing::Drawing sheet;
  int drawn = 0;
  std::set<std::int64_t> unnamed{};
};

ContactSheet::ContactSheet(int count, int columns, Schema schema, int side) {
  using drawing::kGap;
  require(count > 0 && columns > 0, "a contact sheet needs at least one picture and one column");
  const drawing::Point cell{side, side + drawing::kLineHeight * drawing::zoom_for(side)};
  const int width = columns * (cell.x + kGap) + kGap;
  const int height = divide_up(count, columns) * (cell.y + kGap) + kGap;
  require(std::int64_t{width} * height <= drawing::kMostPixelsOfASheet,
          "the sheet would have over 500 million pixels; draw fewer pictures, or smaller ones");
  impl_ = std::make_unique<Impl>(
      Impl{std::move(schema), columns, side, cell, drawing::Drawing(width, height)});
}

ContactSheet::~ContactSheet() = default;

void ContactSheet::add(const Array& picture, const Record& record, std::string_view caption) {
  using drawing::kGap;
  Impl& own = *impl_;
  require(picture.shape().size() == 3, "only an image with pixels can be drawn");
  const auto longer = static_cast<int>(std::max(picture.shape()[0], picture.shape()[1]));
  drawing::Annotated image = drawing::draw_annotated(picture, own.side, record, longer, own.schema);
  own.unnamed.merge(image.unnamed);
  drawing::Drawing cell(own.cell.x, own.cell.y);
  cell.paste(image.drawing, {0, own.cell.y - own.side});
  cell.write(caption, {0, 3}, drawing::kWhite, drawing::zoom_for(own.side));
  own.sheet.paste(cell, {kGap + own.drawn % own.columns * (own.cell.x + kGap),
                         kGap + own.drawn / own.columns * (own.cell.y + kGap)});
  ++own.drawn;
}

Array ContactSheet::pixels() const {
  const Impl& own = *impl_;
  if (own.unnamed.empty()) return own.sheet.pixels();
  return drawing::with_legend(own.sheet, own.unnamed, own.schema, drawing::zoom_for(own.side))
      .pixels();
}

Array draw_samples(const Dataset& dataset, const Pipeline& given, const SheetOptions& wanted) {
  const bool is_as_stored = given.to_json() == Pipeline().to_json();
  const Pipeline pipeline =
      is_as_stored ? Pipeline({}, drawing::options_to_show(dataset, wanted.records)) : given;
  const bool are_picked = !wanted.records.empty();
  const auto count =
      static_cast<int>(are_picked ? wanted.records.size() : std::min(wanted.count, dataset.size()));
  std::vector<Field> pictures;
  std::ranges::copy_if(dataset.schema().fields, std::back_inserter(pictures), is_picture);
  std::ranges::stable_partition(pictures,
                                [](const Field& field) { return field.name == fields::kImage; });
  const auto* clip = pipeline.steps().empty() ? nullptr : pipeline.steps()[0].as<steps::Clip>();
  const int frames = clip != nullptr ? clip->length : 1;
  const int shown = std::min(frames, 4);
  // A sample's layers, its cameras and some of its frames stand beside it.
  const int cells = shown * static_cast<int>(pictures.size());
  const int columns = count <= 16 && !are_picked
                          ? std::min(count * cells, 4)
                          : static_cast<int>(std::ceil(std::sqrt(count * cells)));
  ContactSheet sheet(count * cells, round_up(columns, cells), dataset.schema(),
                     wanted.side.value_or(drawing::usual_side(wanted.records.size())));
  // In pairs, so that a Mix step shows.
  LoaderOptions options{.batch_size = 2,
                        .shuffle = !are_picked,
                        .seed = wanted.seed,
                        .order = {.samples = static_cast<std::uint64_t>(count)},
                        .ranks = {0, 1},
                        .workers = wanted.workers,
                        .epochs = 1,
                        .dtype = pipeline.decode().sample_type(),
                        .memory_format = MemoryFormat::ChannelsLast,
                        .keep_records = true};
  if (!wanted.records.empty()) options.order.indices = wanted.records;
  options.on_warning = wanted.on_warning;
  Loader loader(dataset, with_whole_images(pipeline), options);
  for (Batch batch : loader) {
    drawing::take_frames_as_samples(batch, frames);
    for (std::size_t cell = 0; cell < batch.size() * cells; ++cell) {
      const std::size_t sample = cell / cells;
      const std::size_t row =
          sample * frames + cell % shown * (frames - 1) / std::max(shown - 1, 1);
      const Field& field = pictures[cell % cells / shown];
      const Record& record = batch.records[row * batch.records.size() / (batch.size() * frames)];
      const bool is_image = field.name == fields::kImage;
      const std::string number = are_picked ? cat("#", batch.indices[sample], " ") : "";
      sheet.add(picture_in(batch, field.name, row, pipeline, is_camera(field)),
                is_image ? record : Record(),
                is_image ? number + drawing::caption_of(record, dataset.schema()) : field.name);
    }
  }
  return sheet.pixels();
}

Pipeline with_whole_images(const Pipeline& pipeline) {
  std::vector<Step> list = pipeline.steps();
  std::erase_if(list, [](const Step& step) { return step.as<steps::FormatPatches>() != nullptr; });
  return Pipeline(std::move(list), pipeline.decode());
}

Array picture_in(const Tensor& images, std::size_t sample, std::int64_t width, std::int64_t height,
                 Color color) {
  const std::int64_t channels = images.shape[1];
  Array pixels(images.dtype, {height, width, channels});
  with_sample_type(static_cast<int>(size_of(images.dtype)), [&]<class T>(T /*type*/) {
    for (std::int64_t y = 0; y < height; ++y) {
      std::copy_n(&images.values<T>()[sample * images.strides[0] + y * images.strides[2]],
                  width * channels, &pixels.values<T>()[y * width * channels]);
    }
  });
  if (color != Color::Bgr) return pixels;
  const auto bytes = pixels.values<std::uint8_t>();
  for (std::size_t i = 0; i < bytes.size(); i += 3) std::swap(bytes[i], bytes[i + 2]);
  return pixels;
}

Array picture_in(const Batch& batch, const std::string& name, std::size_t sample,
                 const Pipeline& pipeline, bool is_camera) {
  if (is_camera) {
    const Tensor& own = batch.fields.at(name);
    return picture_in(own, sample, own.shape[3], own.shape[2], pipeline.decode().color);
  }
  const bool is_image = name == fields::kImage;
  const bool takes_color = is_image || std::ranges::any_of(pipeline.steps(), [&](const Step& step) {
                             const auto* format = step.as<steps::FormatLayer>();
                             return format != nullptr && format->layer == name && format->color;
                           });
  const Tensor& tensor = is_image ? batch.images : batch.fields.at(name);
  const Placement& placement = batch.placements[sample];
  return picture_in(tensor, sample, placement.width * tensor.shape[3] / batch.images.shape[3],
                    placement.height * tensor.shape[2] / batch.images.shape[2],
                    takes_color ? pipeline.decode().color : Color::Rgb);
}

}  // namespace stoker
