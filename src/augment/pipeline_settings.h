#pragma once

#include <optional>
#include <set>
#include <variant>

#include "augment/columns.h"
#include "augment/sample_picture.h"
#include "augment/segmentation_map.h"
#include "stoker/image.h"
#include "stoker/size.h"
#include "stoker/steps.h"

namespace stoker {

/// How steps may move the pixels. Each includes those before it.
enum class Movement : std::uint8_t { None, Scaling, Any };

/// What FormatMasks says, with its defaults settled.
struct MaskSettings {
  bool instances = false;
  int segmentation_fill = 255;
  /// Whether that fill replaces the steps' own.
  bool overrides_steps = false;

  int fill_for(std::optional<int> of_step) const {
    return of_step && !overrides_steps ? *of_step : segmentation_fill;
  }
};

/// What a pipeline's steps ask of the whole way of a sample, once they have seen the dataset.
struct PipelineSettings {
  /// Of the records as they come out: with the fields that Custom steps add.
  Schema schema;
  DecodeOptions decode{};
  /// The loader's, if it has any.
  std::vector<Size> bucket_sizes{};
  /// The image comes first, and then each layer.
  std::vector<PictureSettings> pictures{PictureSettings(decode)};
  /// Crops and sizes are multiples of this, so that they fall on the pixels of every picture.
  int grid = 1;
  ColumnRules columns{};
  steps::FormatBoxes boxes{};
  MaskSettings masks{};
  steps::FormatKeypoints keypoints{.keep_outside = false};
  std::optional<SegmentationMap> segmentation_map{};
  steps::FormatPadding padding{};
  int stride = 1;
  std::optional<steps::Mix> mix{};
  std::optional<steps::FormatPatches> patches{};
  std::optional<steps::Clip> clip{};
  std::variant<std::monostate, steps::KeypointHeatmaps, steps::TaggedHeatmaps,
               steps::CenterHeatmaps>
      heatmaps{};
  std::optional<steps::FormatTokens> tokens{};
  /// The step that makes each sample of several records' tokens, if there is one.
  std::optional<std::variant<steps::TokenWindows, steps::PackTokens>> joining{};
  bool makes_token_labels = false;
  /// Whether a step has to see the whole record, whatever is delivered.
  bool whole_records = false;
  bool steps_need_masks = false;
  /// Whether a record's samples can be counted only by reading it, and not from its image's size.
  bool patches_need_records = false;
  /// The name of a step that cannot work where samples are asked for one by one, if there is any.
  std::string_view step_for_batches{};
  /// The name of a step that could not move all frames of a clip alike, if there is any.
  std::string_view step_for_one_frame{};
  /// Whether a step ends at some epoch.
  bool counts_epochs = false;
  bool separate_resizes = false;
  Movement movement = Movement::None;
  /// Whether a step may remove or add boxes.
  bool changes_boxes = false;
  /// The names that PlainColumn steps give.
  std::set<std::string> plain_columns{};
  /// The names of the fields that Custom steps declare.
  std::set<std::string> added_fields{};
  /// Whether records may come out with fields that the schema lacks.
  bool undeclared_fields = false;

  const PictureFormat& image_format() const { return pictures.front().format; }
};

}  // namespace stoker
