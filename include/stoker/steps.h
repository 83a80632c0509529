#pragma once

/// The steps of a Pipeline. Where torchvision.transforms.v2 has the step, the defaults and the
/// random distributions are its own. `kName` is the step's name in a JSON description.

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "stoker/random.h"
#include "stoker/record.h"
#include "stoker/size.h"

#pragma GCC visibility push(default)
namespace stoker {

/// Any one of the steps below.
class Step {
 public:
  /// Throws UsageError for an impossible value.
  template <class T>
    requires requires { T::kName; }
  Step(const T& step) : Step(typeid(T), &step) {}

  /// Returns the step if it is a T, and else null.
  template <class T>
  const T* as() const {
    return static_cast<const T*>(value_if(typeid(T)));
  }

  class Impl;  ///< This is not part of the API.

 private:
  Step(const std::type_info& type, const void* step);
  const void* value_if(const std::type_info& type) const;

  std::shared_ptr<const Impl> impl_;
};

/// What a Custom step works on.
struct Sample {
  /// The image is [height, width, channels], in the pipeline's samples and colour order. A step may
  /// replace it; if the picture then moves, moving the annotations and layers is that step's job.
  /// The array is empty if the step has asked for no pixels.
  Array image;
  /// Holds the key, the label and the annotations as the steps so far have left them. If the step
  /// has asked for pixels, each layer is there too, as an Array [height, width, channels].
  Record record;
  /// This stream depends only on the seed, the epoch, the sample's position and the step's.
  Random random;
  /// A step may set this to x, y, width and height, in the pixels that it leaves. The picture is
  /// then cropped to it, and the annotations follow.
  std::optional<std::array<int, 4>> crop{};
  /// Describes the record's fields, with those that Custom steps declare. It lasts for the call.
  const Schema* schema = nullptr;

  /// Leaves out each box whose entry is false, with all that belongs to it. Throws UsageError
  /// unless there is an entry for each box.
  void keep_boxes(const std::vector<bool>& keep);
};

namespace steps {

/// Stands for a `width` or a `height` that was not given. Without either, a step has its
/// `kUsualSize`. One alone gives a square, except that Resize and ResizeToFit refuse it.
inline constexpr int kUnset = std::numeric_limits<int>::min();

/// The lowest and the highest value of a uniform draw. Equal ends give a fixed value.
using Range = std::array<double, 2>;
/// The colour of filled pixels: red, green and blue, each from 0 to 255.
using Fill = std::array<int, 3>;

/// The filters are Pillow's, and a resize antialiases with all but Nearest. Random draws Bilinear
/// or Bicubic each time, as timm does. The last two do not antialias: they are OpenCV's linear and
/// cubic, and a tensor's resize with `antialias=False`. Steps that rotate or shear take only
/// Nearest, Bilinear, Bicubic and Random.
enum class Interpolation : std::uint8_t {
  Nearest,
  Bilinear,
  Bicubic,
  Lanczos,
  Random,
  BilinearAliased,
  BicubicAliased,
};
/// Says what lies beyond an image's edges: the fill, the outermost pixels, or a mirror image, which
/// repeats the outermost pixels only if it is Symmetric. The segmentation is extended likewise.
enum class PaddingMode : std::uint8_t { Constant, Edge, Reflect, Symmetric };
/// An erased rectangle gets the fill, one random colour, or a random colour for each pixel. In the
/// uniform mode, each of its values is drawn evenly from 0 to 255.
enum class EraseMode : std::uint8_t { Constant, Color, Pixel, Uniform };
/// None keeps the values. ReduceZeroLabel ignores 0 and 255 and lowers the others by one, as for
/// ADE20K. Cityscapes turns its label ids into the 19 train ids. Binary makes 1 of all but 0.
enum class SegmentationScheme : std::uint8_t { None, ReduceZeroLabel, Cityscapes, Binary };
/// Image is the filter that the image gets. Auto is that for a layer of 8 bits, and Nearest for
/// wider samples, such as depths, which must not be blended across an edge.
enum class LayerInterpolation : std::uint8_t { Auto, Image, Nearest, Bilinear, Bicubic, Lanczos };
/// A box is given by two corners, by its top left corner and size, or by its centre and size.
enum class BoxFormat : std::uint8_t { Xyxy, Xywh, Cxcywh };
/// An oriented box is given by its four corners, or as the smallest rectangle around those: its
/// centre, its longer side, its shorter side, and the longer one's clockwise angle in radians, from
/// -pi/2 up to pi/2.
enum class OrientedFormat : std::uint8_t { Corners, Cxcywha };

// Geometry. Layers, boxes, keypoints and masks move with the pixels. Boxes are clipped to the
// picture, and keypoints that leave it become absent. If a layer is smaller than the image, crops
// and sizes fall on its pixels.

/// Resizes to a fixed size, whatever the image's shape.
struct Resize {
  static constexpr std::string_view kName = "resize";
  static constexpr Size kUsualSize{224, 224};
  int width = kUnset;
  int height = kUnset;
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Resizes the shorter side to `size` and keeps the aspect ratio.
struct ResizeShortSide {
  static constexpr std::string_view kName = "resize_short_side";
  int size = 256;
  /// The longer side is kept to at most this length. 0 sets no limit.
  int max_size = 0;
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Resizes the shorter side to a random one of `sizes`, as torchvision's RandomShortestSize does.
struct RandomShortSide {
  static constexpr std::string_view kName = "random_short_side";
  std::vector<int> sizes{480, 512, 544, 576, 608, 640, 672, 704, 736, 768, 800};
  int max_size = 1333;
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Resizes to fit `width` x `height`, and keeps the aspect ratio.
struct ResizeToFit {
  static constexpr std::string_view kName = "resize_to_fit";
  static constexpr Size kUsualSize{224, 224};
  int width = kUnset;
  int height = kUnset;
  /// If true, the picture covers that size. Otherwise it lies within it.
  bool cover = false;
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Resizes to fit `width` x `height`, keeps the aspect ratio, and pads the rest.
struct Letterbox {
  static constexpr std::string_view kName = "letterbox";
  static constexpr Size kUsualSize{640, 640};
  int width = kUnset;
  int height = kUnset;
  Fill fill{114, 114, 114};
  /// If true, the picture is centred. Otherwise it lies at the top left.
  bool center = true;
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Resizes to fit `width` x `height` times a random factor, and keeps the aspect ratio.
struct ScaleJitter {
  static constexpr std::string_view kName = "scale_jitter";
  static constexpr Size kUsualSize{1024, 1024};
  int width = kUnset;
  int height = kUnset;
  Range scale{0.1, 2.0};
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Resizes by a random factor, and keeps the aspect ratio.
struct RandomScale {
  static constexpr std::string_view kName = "random_scale";
  Range scale{0.5, 2.0};
  /// The factor applies to the image at this shorter side, or at its own size if this is 0.
  int short_side = 0;
  /// Before the factor, the longer side is kept to at most this length. 0 sets no limit.
  int max_size = 0;
  Interpolation interpolation = Interpolation::Bilinear;
  /// If true, the sides are rounded down. Otherwise they are rounded to the nearest pixel.
  bool round_down = false;
};

/// Rounds each side to a multiple, and shrinks or enlarges the image if its area then lies beyond a
/// budget of pixels, as Qwen-VL does. An image that is over 200 times as long as wide is a
/// DataError.
struct ResizeToPixels {
  static constexpr std::string_view kName = "resize_to_pixels";
  int min_pixels = 3136;
  int max_pixels = 1003520;
  int multiple = 28;
  Interpolation interpolation = Interpolation::Bicubic;
};

/// Resizes by the largest factor at which the image, with its sides rounded up to whole patches,
/// has no more than a number of patches, as NaFlex does.
struct ResizeToPatches {
  static constexpr std::string_view kName = "resize_to_patches";
  /// That number is one of these, which is drawn once for each batch and is the same on all ranks.
  std::vector<int> lengths{256};
  /// A patch has this side.
  int patch = 16;
  Interpolation interpolation = Interpolation::Bicubic;
};

/// Resizes the longer side to one of `sizes`, which is drawn once for each batch and is the same on
/// all ranks. It keeps the aspect ratio.
struct ResizePerBatch {
  static constexpr std::string_view kName = "resize_per_batch";
  std::vector<int> sizes{320, 384, 448, 512, 576, 640, 704, 768, 832, 896, 960};
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Resizes to cover the size of the record's bucket, and crops to that size. The loader must have
/// OrderOptions::bucket_sizes.
struct FitBucket {
  static constexpr std::string_view kName = "fit_bucket";
  /// If true, the crop keeps the middle. Otherwise it lies anywhere.
  bool center = false;
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Keeps a fixed rectangle. What lies beyond the image is filled.
struct Crop {
  static constexpr std::string_view kName = "crop";
  static constexpr Size kUsualSize{224, 224};
  int x = 0;
  int y = 0;
  int width = kUnset;
  int height = kUnset;
  Fill fill{};
};

/// Keeps the middle. A smaller image is padded.
struct CenterCrop {
  static constexpr std::string_view kName = "center_crop";
  static constexpr Size kUsualSize{224, 224};
  int width = kUnset;
  int height = kUnset;
  Fill fill{};
  PaddingMode padding_mode = PaddingMode::Constant;
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Keeps a part at a corner, at an edge or between them. A smaller image is a DataError.
struct AlignedCrop {
  static constexpr std::string_view kName = "aligned_crop";
  static constexpr Size kUsualSize{224, 224};
  int width = kUnset;
  int height = kUnset;
  /// Of what is cut off, these shares lie at the left and at the top. They are rounded down.
  double x = 0.5;
  double y = 0.5;
};

/// Pads each side by `padding`, and more if the image is too small, then crops anywhere.
struct RandomCrop {
  static constexpr std::string_view kName = "random_crop";
  static constexpr Size kUsualSize{224, 224};
  int width = kUnset;
  int height = kUnset;
  int padding = 0;
  Fill fill{};
  PaddingMode padding_mode = PaddingMode::Constant;
  /// If false, an image that is too small after `padding` is a DataError.
  bool pad_if_needed = true;
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Crops as torchvision's detection recipes do: one draw places both axes, and a small image is
/// padded at the right and the bottom.
struct FixedSizeCrop {
  static constexpr std::string_view kName = "fixed_size_crop";
  static constexpr Size kUsualSize{1024, 1024};
  int width = kUnset;
  int height = kUnset;
  Fill fill{};
};

/// Crops a random part of the image and resizes it.
struct RandomResizedCrop {
  static constexpr std::string_view kName = "random_resized_crop";
  static constexpr Size kUsualSize{224, 224};
  int width = kUnset;
  int height = kUnset;
  /// The crop's share of the image's area is drawn from this range.
  Range scale{0.08, 1.0};
  /// The crop's width over its height is drawn from this range.
  Range ratio{3.0 / 4.0, 4.0 / 3.0};
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Crops at random as SSD does, and removes the boxes whose centres the crop leaves out.
struct IouCrop {
  static constexpr std::string_view kName = "iou_crop";
  /// The crop's share of each side is drawn from `scale`. Its width over height must be in `ratio`.
  Range scale{0.3, 1.0};
  Range ratio{0.5, 2.0};
  /// One is drawn, and some box must overlap the crop by that much. 1 stands for no crop.
  std::vector<double> overlaps{0, 0.1, 0.3, 0.5, 0.7, 0.9, 1};
  /// This many crops are tried before another overlap is drawn.
  int trials = 40;
};

/// Crops at random, and tries again while one class fills too much of the segmentation.
struct BalancedCrop {
  static constexpr std::string_view kName = "balanced_crop";
  static constexpr Size kUsualSize{512, 512};
  int width = kUnset;
  int height = kUnset;
  /// Each class must fill less than this share of the pixels that are not ignored.
  double max_share = 0.75;
  /// After this many crops that fail, the next is taken as it is.
  int trials = 10;
  /// If true, a small image is padded at the right and the bottom. Otherwise it stays small.
  bool pad = true;
  Fill fill{};
};

/// Crops around one box, for top-down pose models, and removes the other boxes. The box is drawn
/// from those with keypoints if any has them. Without a box it takes the whole image.
struct BoxCrop {
  static constexpr std::string_view kName = "box_crop";
  static constexpr Size kUsualSize{192, 256};
  int width = kUnset;
  int height = kUnset;
  /// The crop is this many times the size of the box, once that is widened to the output's shape.
  Range scale{1.25, 1.25};
  /// The centre may move by up to this share of the box's size.
  double shift = 0;
  Fill fill{};
  Interpolation interpolation = Interpolation::Bilinear;
  /// This share of the crops is turned clockwise by an angle from `degrees`.
  Range degrees{};
  double turn_probability = 1;
  /// Unless they are 0, the scale and the angle are normal around the middle of their ranges, with
  /// these deviations, and are clipped to those.
  double scale_deviation = 0;
  double degrees_deviation = 0;
  /// This share of the people with more than 8 keypoints is cropped to half of the body, as HRNet
  /// does. The upper half is the first `upper_keypoints` of them.
  double half_body = 0;
  int upper_keypoints = 11;
};

/// Draws a part of the image around its middle, at a random size, place and angle, as bottom-up
/// pose models do.
struct RandomTurnedCrop {
  static constexpr std::string_view kName = "random_turned_crop";
  static constexpr Size kUsualSize{512, 512};
  int width = kUnset;
  int height = kUnset;
  /// The part is this many times as large as the largest of its shape that fits the image.
  Range scale{0.75, 1.5};
  /// Its centre may move by up to this share of its size.
  double shift = 0.2;
  Range degrees{-30, 30};
  Fill fill{114, 114, 114};
};

/// Crops anywhere, as DETR does. Each side is drawn from `min_size` to `max_size`, and is at most
/// the image's.
struct RandomSizeCrop {
  static constexpr std::string_view kName = "random_size_crop";
  int min_size = 384;
  int max_size = 600;
};

/// Adds a border of `fill`, with a width in pixels for each side.
struct Pad {
  static constexpr std::string_view kName = "pad";
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
  Fill fill{};
  PaddingMode padding_mode = PaddingMode::Constant;
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Pads each side that is shorter than `width` x `height` to that length.
struct PadToSize {
  static constexpr std::string_view kName = "pad_to_size";
  static constexpr Size kUsualSize{224, 224};
  int width = kUnset;
  int height = kUnset;
  /// If true, each side is padded to the next multiple of that length instead.
  bool to_multiple = false;
  /// The shares of the padding that lie at the left and at the top are drawn from these ranges.
  Range x{0.5, 0.5};
  Range y{0.5, 0.5};
  Fill fill{};
  PaddingMode padding_mode = PaddingMode::Constant;
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Places the image anywhere on a canvas `scale` times its size.
struct ZoomOut {
  static constexpr std::string_view kName = "zoom_out";
  Range scale{1.0, 4.0};
  Fill fill{};
  double probability = 0.5;
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Mirrors left and right. Keypoints swap as Schema::keypoint_flip says, which must not be empty.
struct HorizontalFlip {
  static constexpr std::string_view kName = "horizontal_flip";
  double probability = 0.5;
};

/// Mirrors top and bottom. Keypoints and declared columns see a horizontal flip and half a turn.
struct VerticalFlip {
  static constexpr std::string_view kName = "vertical_flip";
  double probability = 0.5;
};

/// Turns the picture clockwise by a random number of quarters.
struct RandomQuarterTurn {
  static constexpr std::string_view kName = "random_quarter_turn";
  double probability = 1;
  /// Each of these numbers is as likely as the others.
  std::vector<int> quarters{0, 1, 2, 3};
};

/// Turns, shifts, scales and shears about the centre. A box becomes the box around its corners.
struct RandomAffine {
  static constexpr std::string_view kName = "random_affine";
  /// Positive angles turn the image clockwise.
  Range degrees{};
  /// The shifts are shares of the width and of the height.
  Range translate_x{};
  Range translate_y{};
  Range scale{1.0, 1.0};
  /// The shears are angles in degrees.
  Range shear_x{};
  Range shear_y{};
  Interpolation interpolation = Interpolation::Nearest;
  Fill fill{};
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
  /// If false, the height has a scale of its own, which is drawn from the same range.
  bool keep_ratio = true;
};

/// Moves each corner inwards at random, as torchvision's RandomPerspective does.
struct CornerPerspective {
  static constexpr std::string_view kName = "corner_perspective";
  /// A corner moves by up to this share of half the width, and of half the height.
  double distortion = 0.5;
  double probability = 0.5;
  Interpolation interpolation = Interpolation::Bilinear;
  Fill fill{};
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Shifts each pixel by a smooth random field, as torchvision's ElasticTransform does. A box
/// follows its corners. Nothing can be mapped back after it.
struct Elastic {
  static constexpr std::string_view kName = "elastic";
  /// The field is noise from -`alpha` / 2 to `alpha` / 2 pixels, blurred by a Gaussian of `sigma`.
  double alpha = 50;
  double sigma = 5;
  /// It is Nearest or Bilinear.
  Interpolation interpolation = Interpolation::Bilinear;
  Fill fill{};
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Tilts, turns, scales and shears about the centre, which then lands near the middle of an output
/// of `width` x `height`, as YOLO's trainers do. A bilinear draw that only scales and shifts is a
/// resize, and so antialiases.
struct RandomPerspective {
  static constexpr std::string_view kName = "random_perspective";
  static constexpr Size kUsualSize{640, 640};
  int width = kUnset;
  int height = kUnset;
  /// Positive angles turn the image clockwise.
  Range degrees{};
  /// Each of the next three is drawn once for each axis. The shift is a share of the output's side.
  Range translate{-0.1, 0.1};
  /// The shear is an angle in degrees.
  Range shear{};
  /// The depth changes by this much with each pixel from the centre, where it is 1. A draw that
  /// would bring it below 0.1 within the picture is weakened.
  Range perspective{};
  Range scale{0.5, 1.5};
  Fill fill{114, 114, 114};
  Interpolation interpolation = Interpolation::Bilinear;
};

// Steps that combine samples. The others, its partners, are random ones that have been through the
// steps before. A step with an
// `until_epoch` passes over every sample from that epoch on.

/// Puts this sample and three partners around a random point. Each has been through the steps
/// before this one, and is resized to fit a quarter of the canvas. Labels and other fields of the
/// whole record stay this sample's. A sample that it passes over gets that size too, in the middle
/// of the canvas.
struct Mosaic {
  static constexpr std::string_view kName = "mosaic";
  static constexpr Size kUsualSize{640, 640};
  int width = kUnset;
  int height = kUnset;
  /// The point where the four meet is drawn from this range, as a share of each side.
  Range center{0.25, 0.75};
  Fill fill{114, 114, 114};
  double probability = 1;
  Interpolation interpolation = Interpolation::Bilinear;
  std::optional<int> until_epoch{};
};

/// Blends this sample with a partner, and keeps the boxes of both. For labels, see Mix. A partner
/// of another size is cropped or padded at the right and the bottom.
struct MixUp {
  static constexpr std::string_view kName = "mix_up";
  double probability = 1;
  /// The proportion of the blend is drawn from Beta(alpha, alpha).
  double alpha = 32;
  Fill fill{114, 114, 114};
  std::optional<int> until_epoch{};
};

/// Pastes some of a partner's objects onto this sample, each at its own place. An object is its
/// mask, or its box if there are no masks. What it covers is taken out of the other masks, and
/// keypoints under it get COCO's visibility 1.
struct CopyPaste {
  static constexpr std::string_view kName = "copy_paste";
  double probability = 1;
  /// Each object is chosen with this probability.
  double share = 0.5;
  /// An object whose box covers more than this share of one of the sample's boxes is left out.
  double max_cover = 0.3;
  std::optional<int> until_epoch{};
};

// Steps that make several samples of each record, or none. An epoch then has all those samples, and
// Batch::indices names their records. A pipeline takes only one such step.

/// Makes a sample of each box that has an area, without the other boxes. To count them, a loader
/// reads every record when it is made. Only DropBoxes and one fixed resize may come before it.
struct EachBox {
  static constexpr std::string_view kName = "each_box";
  /// A box makes a sample only if it has at least this many keypoints.
  int min_keypoints = 0;
};

/// Makes a sample of each window on a grid, row by row. The last windows move inwards to end at the
/// edge, and a smaller image is padded at the right and the bottom. Only DropBoxes and one fixed
/// resize may come before it.
struct Tiles {
  static constexpr std::string_view kName = "tiles";
  static constexpr Size kUsualSize{512, 512};
  int width = kUnset;
  int height = kUnset;
  /// Neighbours share at least this many pixels.
  int overlap = 0;
  Fill fill{};
};

/// Makes clips of the frames of each sequence. It must be the first step. One draw of the other
/// steps covers all frames of a clip, and each camera has its own. The pictures, their annotations
/// and the other arrays gain a second dimension, except for the label. A sequence that is too short
/// repeats its last frame, and "image_is_pad" is true there.
struct Clip {
  static constexpr std::string_view kName = "clip";
  /// A clip has this many frames.
  int length = 16;
  /// They lie this many frames apart. With 0, each comes from its equal part of the sequence.
  int stride = 4;
  /// Unless this is 0, the stride is drawn up to this, as far as the clip then fits.
  int max_stride = 0;
  /// Unless this is 0, it takes the stride's place, and the clip has this many frames a second.
  double fps = 0;
  /// A sequence gives this many clips. With 0, one starts at each frame that leaves room for it.
  int count = 1;
  /// If true, each clip starts anywhere in its share of the sequence. Otherwise they are spread
  /// evenly, and a single one lies in the middle.
  bool random = true;
};

// Heatmaps. The workers draw them once all other steps are done, as the float32 field "heatmaps".
// Their cells are `stride` pixels wide, and each Gaussian has a peak of 1.

/// Gives top-down pose models a map for each keypoint of the sample's first box, as HRNet does.
/// "heatmap_weights" is float32 [N, K, 1], and 0 where a keypoint is absent or far outside.
struct KeypointHeatmaps {
  static constexpr std::string_view kName = "keypoint_heatmaps";
  int stride = 4;
  /// It counts cells.
  double sigma = 2;
};

/// Gives bottom-up pose models a map for each keypoint of all people, as HigherHRNet does. Further
/// strides give "heatmaps_1" and so on. Each comes with a bool "NAME_mask" [N, H, W], which is
/// false outside the image. "tags" is int64 [N, max_boxes, K, 4]: the keypoint, its row and its
/// column in the first maps, and 1, or else zeros.
struct TaggedHeatmaps {
  static constexpr std::string_view kName = "tagged_heatmaps";
  std::vector<int> strides{4, 2};
  double sigma = 2;
  int max_boxes = 30;
};

/// Gives a map of the boxes' centres for each class, as CenterNet and FairMOT do. For the first
/// `max_boxes`, the batch has "center_indices" (row times width plus column), "center_offsets"
/// (what those cut off), "center_sizes" (the distances to the left, top, right and bottom sides, in
/// cells), "center_mask" and, if the boxes have "track_ids", "center_ids".
struct CenterHeatmaps {
  static constexpr std::string_view kName = "center_heatmaps";
  int stride = 4;
  int max_boxes = 500;
  /// If this is 0, the dataset's classes are counted, and one without any has 1.
  int classes = 0;
};

// Text. These steps work on a field of integers with one dimension, and need no image. They deliver
// int64, and make "labels" the target. Labels are -100 where a loss is to pass over them. The first
// two make the samples, as the steps above do, and deliver no stored field that they do not name.

/// Joins the tokens of all records in their order, and makes a sample of each window of that
/// stream. Each token comes once in an epoch. The last window is padded.
struct TokenWindows {
  static constexpr std::string_view kName = "token_windows";
  int length = 1024;
  /// If true, each label is the next token, as nanoGPT and Megatron have it. Otherwise it is the
  /// token itself, for models that shift the labels, as Hugging Face's do.
  bool shift_labels = true;
  /// If true, a loader that shuffles cuts at other places in each epoch. The stream's start then
  /// follows its end.
  bool vary = true;
  /// If this is set, the batch has "position_ids", which start again after each such token.
  std::optional<int> end_token{};
  int pad_token = 0;
  std::string field = "input_ids";
};

/// Packs whole records into samples of one length, the longest first and each where it fits best.
/// The batch has "position_ids", which start again with each record and with the padding, and the
/// int32 "cu_seqlens", which lists where each of those starts in the flattened batch, and then its
/// end. The labels are the stored "labels" or else the tokens, with -100 first in each record.
struct PackTokens {
  static constexpr std::string_view kName = "pack_tokens";
  int length = 1024;
  /// If true, a longer record is cut short. Otherwise it is refused.
  bool truncate = false;
  int pad_token = 0;
  std::string field = "input_ids";
  /// These other fields have an integer for each token, and are packed alike and padded with 0.
  std::vector<std::string> others{};
};

/// Hides random tokens as BERT does, anew in each epoch. The labels are the tokens that were
/// chosen. Padding is never chosen, nor is a token whose "attention_mask" is 0 or whose
/// "special_tokens_mask" is not.
struct MaskTokens {
  static constexpr std::string_view kName = "mask_tokens";
  /// These three must be those of the tokenizer. The defaults are bert-base-uncased's.
  int mask_token = 103;
  int vocabulary = 30522;
  /// These tokens are never chosen.
  std::vector<int> special_tokens{0, 100, 101, 102, 103};
  /// Each token is chosen with this probability, as in Hugging Face's collator.
  double share = 0.15;
  /// Unless this is 0, that share of the length is chosen instead, but at least one token and at
  /// most this many, as in BERT's own code.
  int max_count = 0;
  /// These shares of the chosen become `mask_token`, and any token. The rest stay as they are.
  double mask_share = 0.8;
  double random_share = 0.1;
  /// These tokens are chosen with the one before them, as those that start with ## for whole words.
  std::vector<int> continuations{};
  std::string field = "input_ids";
};

/// Sets how a batch's lists are padded to its longest. It holds for every field with one dimension
/// that varies, other than those of the boxes.
struct FormatTokens {
  static constexpr std::string_view kName = "format_tokens";
  /// The padding of `field` is this token.
  int pad_token = 0;
  /// The length is rounded up to a multiple of this.
  int multiple = 1;
  /// Unless this is 0, longer lists are cut to this length.
  int max_length = 0;
  /// If true, the padding comes first, as for generating.
  bool left = false;
  std::string field = "input_ids";
};

// Colour.

/// Scales brightness, contrast and saturation and turns the hue, in a random order.
struct ColorJitter {
  static constexpr std::string_view kName = "color_jitter";
  Range brightness{1, 1};
  Range contrast{1, 1};
  Range saturation{1, 1};
  /// The change of hue is given in turns, from -0.5 to 0.5.
  Range hue{};
  double probability = 1;
};

/// Distorts colours as SSD does. Each of the four changes, and a shuffle of the channels, happens
/// with `probability`.
struct PhotometricDistort {
  static constexpr std::string_view kName = "photometric_distort";
  Range brightness{0.875, 1.125};
  Range contrast{0.5, 1.5};
  Range saturation{0.5, 1.5};
  Range hue{-0.05, 0.05};
  double probability = 0.5;
  /// If true, what the crops and pads just before have filled stays, as if this step had come
  /// first.
  bool keep_fill = false;
};

/// Turns the hue and scales the saturation and the value, as YOLO's trainers do.
struct HsvGains {
  static constexpr std::string_view kName = "hsv_gains";
  /// The change of hue is given in turns, from -0.5 to 0.5.
  Range hue{-0.015, 0.015};
  Range saturation{0.3, 1.7};
  Range value{0.6, 1.4};
};

/// Turns the hue and adds to the saturation and the value, as Albumentations does. Grey stays grey.
struct HsvShift {
  static constexpr std::string_view kName = "hsv_shift";
  /// The change of hue is given in turns, from -0.5 to 0.5.
  Range hue{};
  /// The saturation and the value run from 0 to 255.
  Range saturation{};
  Range value{};
};

/// Computes 255 * (pixel / 255) ^ gamma * gain + offset, and rounds down.
struct Levels {
  static constexpr std::string_view kName = "levels";
  Range gamma{1, 1};
  Range gain{1, 1};
  Range offset{};
  /// If true, each channel's offset is drawn by itself.
  bool per_channel = false;
};

/// Turns the image grey. The number of channels does not change.
struct Grayscale {
  static constexpr std::string_view kName = "grayscale";
  double probability = 0.1;
};

/// Blurs with a Gaussian whose standard deviation, in pixels, is drawn from `sigma`.
struct GaussianBlur {
  static constexpr std::string_view kName = "gaussian_blur";
  /// The kernel's size must be odd.
  int kernel_size = 23;
  Range sigma{0.1, 2.0};
  double probability = 1;
};

/// Inverts the values from `threshold` up.
struct Solarize {
  static constexpr std::string_view kName = "solarize";
  int threshold = 128;
  double probability = 0.5;
};

/// Keeps the highest bits of each value.
struct Posterize {
  static constexpr std::string_view kName = "posterize";
  int bits = 4;
  double probability = 0.5;
};

/// Sharpens with a factor above 1, and blurs with one below.
struct Sharpen {
  static constexpr std::string_view kName = "sharpen";
  Range factor{2, 2};
  double probability = 0.5;
};

/// Stretches each channel's values to run from 0 to 255.
struct AutoContrast {
  static constexpr std::string_view kName = "auto_contrast";
  double probability = 0.5;
};

/// Makes each channel's histogram flat.
struct Equalize {
  static constexpr std::string_view kName = "equalize";
  double probability = 0.5;
};

/// Compresses the image as a JPEG, and decodes it again.
struct Jpeg {
  static constexpr std::string_view kName = "jpeg";
  /// The quality is a whole number from this range, within 1 to 100.
  Range quality{50, 100};
};

/// Applies a few randomly chosen operations, all at the same magnitude.
struct RandAugment {
  static constexpr std::string_view kName = "rand_augment";
  /// Each sample gets this many operations.
  int count = 2;
  /// The magnitude runs from 0 to `bins` - 1.
  int magnitude = 9;
  int bins = 31;
  Interpolation interpolation = Interpolation::Nearest;
  Fill fill{};
  /// Lists the operations to draw from. An empty list stands for all of them: identity, shear_x,
  /// shear_y, translate_x, translate_y, rotate, brightness, color, contrast, sharpness, posterize,
  /// solarize, auto_contrast and equalize.
  std::vector<std::string> operations{};
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Applies one of RandAugment's operations at a random strength, from wider ranges.
struct TrivialAugmentWide {
  static constexpr std::string_view kName = "trivial_augment_wide";
  int bins = 31;
  Interpolation interpolation = Interpolation::Nearest;
  Fill fill{};
  std::vector<std::string> operations{};
  /// The segmentation has this value where this step fills, unless FormatMasks sets one.
  std::optional<int> segmentation_fill{};
};

/// Blends the image with several copies, each of which has been through a chain of RandAugment's
/// operations. Annotations and layers cannot follow that, and are refused.
struct AugMix {
  static constexpr std::string_view kName = "aug_mix";
  /// An operation's magnitude is drawn from below this, which runs from 1 to 10.
  int severity = 3;
  int chains = 3;
  /// A chain has this many operations, or with 0 from one to three.
  int depth = 0;
  /// The shares of the blend are drawn from Dirichlet distributions with this parameter.
  double alpha = 1;
  /// If false, brightness, color, contrast and sharpness are left out.
  bool all_operations = true;
  Interpolation interpolation = Interpolation::Bilinear;
  Fill fill{};
};

/// Applies timm's RandAugment or AutoAugment, with timm's operations and draws.
struct TimmAugment {
  static constexpr std::string_view kName = "timm_augment";
  /// The policy is written as for timm's `--aa`. It is "rand" with any of the parts m, n, p, mstd,
  /// mmax, inc and t, or one of "original", "originalr", "v0", "v0r" and "3a" with an optional
  /// mstd.
  std::string policy = "rand-m9-mstd0.5-inc1";
  Interpolation interpolation = Interpolation::Random;
  Fill fill{124, 116, 104};
  /// For "rand", these operations replace the policy's own. They have timm's names, as "ShearX".
  std::vector<std::string> operations{};
  /// If each of `operations` has a weight, they are drawn by it, and none twice for one sample.
  std::vector<double> weights{};
};

/// Turns the image grey, solarizes it or blurs it, and then jitters its colours, as DeiT III does.
struct ThreeAugment {
  static constexpr std::string_view kName = "three_augment";
  /// Brightness, contrast and saturation change by up to this share.
  double color_jitter = 0.3;
};

/// Paints over a random rectangle, whose share of the image's area is drawn from `scale`.
struct RandomErasing {
  static constexpr std::string_view kName = "random_erasing";
  double probability = 0.5;
  Range scale{0.02, 0.33};
  /// The rectangle's height over its width is drawn from this range.
  Range ratio{0.3, 3.3};
  /// The default is ImageNet's mean, which normalises to 0.
  Fill fill{124, 116, 104};
  /// Random colours are normally distributed around the fill, as in timm, and end at 0 and 255.
  EraseMode mode = EraseMode::Constant;
  /// This is their standard deviation in red, green and blue. The default normalises to 1.
  std::vector<double> deviation{58.395, 57.12, 57.375};
  /// From 1 to this many rectangles are painted, which share the area that `scale` gives.
  int max_count = 1;
};

// Other work on a sample.

/// Clips the boxes, then removes some, each with its columns, keypoints and mask.
struct DropBoxes {
  static constexpr std::string_view kName = "drop_boxes";
  /// A box with a smaller side or area is removed. Both count pixels at this point of the pipeline.
  double min_size = 1;
  double min_area = 1;
  /// A box is also removed if its value in any of these columns is not 0. A dataset may lack
  /// "iscrowd" and "difficult", and then has no such boxes.
  std::vector<std::string> flags{};
  /// A box is removed if the steps so far have cut or covered it to less than this share of its
  /// area. A Custom step that changes the boxes starts that count again.
  double min_visible = 0;
  /// A box is removed if one side is more than this many times the other. 0 sets no limit.
  double max_aspect = 0;
  /// If true, this step starts the count for `min_visible` again, too.
  bool restart_visible = false;
  /// If false, a dataset without boxes is accepted.
  bool needs_boxes = true;
};

/// Applies all of its steps to some of the samples.
struct Maybe {
  static constexpr std::string_view kName = "maybe";
  std::vector<Step> steps{};
  double probability = 0.5;
  /// From this epoch on, it applies them to none.
  std::optional<int> until_epoch{};
};

/// Applies one of several lists of steps, drawn for each sample.
struct OneOf {
  static constexpr std::string_view kName = "one_of";
  std::vector<std::vector<Step>> choices{};
  /// Holds a weight for each choice. If it is empty, all are equally likely.
  std::vector<double> weights{};
};

/// Applies several lists of steps, in an order that is drawn for each sample.
struct RandomOrder {
  static constexpr std::string_view kName = "random_order";
  std::vector<std::vector<Step>> choices{};
};

/// Makes several views of each sample from one decode, each through steps of its own. Only
/// Normalize may follow it. Annotations and placements are the first view's.
struct Views {
  static constexpr std::string_view kName = "views";
  std::vector<std::vector<Step>> views{};
};

/// Runs the user's own function. Workers call `apply` from several threads at once. The step has no
/// JSON form. stoker/opencv.h makes one that works on a cv::Mat.
struct Custom {
  static constexpr std::string_view kName = "custom";
  std::function<void(Sample&)> apply{};
  /// Declares the fields that `apply` adds. They arrive in the batch as the dataset's own do.
  std::vector<Field> adds{};
  /// If false, `apply` gets no pixels. It can still change the annotations and choose a crop, and
  /// only the part of the image that the later steps keep is decoded.
  bool pixels = true;
  /// If true, `apply` may also add fields that `adds` does not declare. Each batch then takes their
  /// types from its own samples. Built-in and per-box fields must still be declared.
  bool adds_undeclared = false;
  /// If false, the record has its instance masks only if they are delivered or another step needs
  /// them.
  bool masks = true;
  /// Set this if `apply` may move pixels. Nothing can then be mapped back, and plain fields that
  /// look like annotations are refused. A sample whose size it changes, or both its pixels and its
  /// annotations, cannot be mapped back in any case.
  bool moves = false;
};

/// Computes (pixel / 255 - mean) / std, with one value per channel or one for all. The values are
/// for red, green and blue even if the image is BGR, unless the mean is ImageNet's in BGR order.
/// Samples of 16 bits are divided by 65535 instead, and floats by nothing. No other work on pixels
/// may follow it. It is left out when the loader is asked for integers.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  std::vector<float> mean{0.485F, 0.456F, 0.406F};
  std::vector<float> std{0.229F, 0.224F, 0.225F};
};

// Settings. They hold for the whole pipeline, wherever they stand in it.

/// Resamples once for each resize, as torchvision does. Otherwise bilinear resizes in a row fold
/// into one, which is faster and a little sharper, unless an enlargement follows a shrink.
struct SeparateResizes {
  static constexpr std::string_view kName = "separate_resizes";
};

/// Gives the segmentation other values as it is read. A value that is to be ignored becomes
/// FormatMasks::segmentation_fill. The two lists come before the scheme.
struct MapSegmentation {
  static constexpr std::string_view kName = "map_segmentation";
  SegmentationScheme scheme = SegmentationScheme::None;
  /// These stored values are to be ignored.
  std::vector<int> ignore{};
  /// Each of these pairs is a stored value and the value to deliver for it.
  std::vector<std::array<int, 2>> replace{};
};

/// Declares a column to be the angle of a direction in the picture, which flips, rotations, shears
/// and uneven resizes change. Half of `mirror` is the angle of a vertical direction.
struct AngleColumn {
  static constexpr std::string_view kName = "angle_column";
  std::string column{};
  /// A horizontal flip gives `mirror` minus the angle.
  double mirror = 0;
  /// A whole clockwise turn adds this much: 360, -360 if the angle runs the other way, 2 pi, or 0.
  double turn = 360;
  /// The result is wrapped into this range, without its upper end. Equal ends turn that off.
  Range wrap{};
};

/// Declares values of a column that swap on a flip, such as {"Left", "Right"} or {"1", "2"}. For
/// "label" and "box_labels" they may be class names.
struct SwapColumn {
  static constexpr std::string_view kName = "swap_column";
  std::string column{};
  /// The first value swaps with the second, the third with the fourth, and so on.
  std::vector<std::string> values{};
};

/// Declares that a column need not follow the steps, though it looks like coordinates, a picture or
/// a value for each box. It then arrives as it is stored.
struct PlainColumn {
  static constexpr std::string_view kName = "plain_column";
  std::string column{};
};

/// Sets how one layer follows the steps, and how it arrives in Batch::fields.
struct FormatLayer {
  static constexpr std::string_view kName = "format_layer";
  std::string layer{};
  LayerInterpolation interpolation = LayerInterpolation::Auto;
  /// Its samples have this value wherever the image is filled or padded. If it is unset, they are
  /// 0, or the image's fill for a layer that takes colour steps.
  std::optional<double> fill{};
  /// If true, the layer is treated as the image is: it gets the same colour steps, channels, type
  /// and Normalize. It must then be an 8-bit picture.
  bool color = false;
};

/// Sets how boxes arrive in Batch::fields. Batch::records keeps the stored conventions.
struct FormatBoxes {
  static constexpr std::string_view kName = "format_boxes";
  BoxFormat format = BoxFormat::Xyxy;
  /// If true, boxes and keypoints are given as shares of the sample's size.
  bool normalized = false;
  /// This is added to each box's label. An offset of 1 frees 0 for the background.
  int label_offset = 0;
  /// If true, all samples' boxes come in one list, with "box_offsets". Otherwise they are padded,
  /// with "box_counts".
  bool flat = false;
  /// If false, no step clips a box to the picture. Oriented boxes are never clipped.
  bool clip = true;
  OrientedFormat oriented = OrientedFormat::Corners;
};

/// Sets how masks arrive in Batch::fields.
struct FormatMasks {
  static constexpr std::string_view kName = "format_masks";
  /// If true, the batch has "masks", a uint8 picture per box.
  bool instances = true;
  /// "segmentation" has this value wherever the image is filled or padded. It is the value for a
  /// loss to ignore, and may be negative. If it is unset, it is 255, and a step's own
  /// `segmentation_fill` holds.
  std::optional<int> segmentation_fill{};
};

/// Sets what becomes of keypoints that leave the picture.
struct FormatKeypoints {
  static constexpr std::string_view kName = "format_keypoints";
  /// If true, they keep their place and their visibility. Otherwise they become 0, 0, 0, as they do
  /// without this step, and always ahead of a perspective.
  bool keep_outside = true;
};

/// Sets how the padding arrives that brings a batch's images to one size.
struct FormatPadding {
  static constexpr std::string_view kName = "format_padding";
  /// If true, as without this step, padding is 0 after Normalize, and in uint8 the mean. Otherwise
  /// it is black.
  bool after_normalize = true;
  /// If true, the batch has "pixel_mask", a bool [N, H, W] that is false on the padding.
  bool pixel_mask = false;
};

/// Pads a batch's images to a multiple of `stride`.
struct PadToStride {
  static constexpr std::string_view kName = "pad_to_stride";
  int stride = 32;
};

/// Delivers each image as its patches, whose number may differ among the images. The sides must be
/// multiples of `patch` times `merge`. The batch gains "image_grid_thw", an int64 [N, 3] that holds
/// 1 and the numbers of rows and columns. Masks, layers, views and mixing are refused.
struct FormatPatches {
  static constexpr std::string_view kName = "format_patches";
  int patch = 16;
  /// If false, the images are [N, length, values], as NaFlex takes them. A patch's values run over
  /// y, x and the channels. The batch has "patch_coord", an int64 [N, length, 2] of rows and
  /// columns, and the bool "patch_valid". All three are padded with 0. If true, the images are
  /// [all patches, values], as Qwen-VL takes them, and the values run over the channels, the
  /// frames, y and x.
  bool packed = false;
  /// The length is the least of these that holds each image's patches, or else the most patches.
  std::vector<int> lengths{};
  /// The patches come in squares with this many on a side, and both come in reading order.
  int merge = 1;
  /// A packed patch repeats the image for this many frames.
  int frames = 1;
};

/// Applies MixUp or CutMix, one drawn for each batch. Each sample is mixed with the nearest before
/// it that is not a copy of the same record. The labels become float32 [N, classes], as
/// cross-entropy takes them. All images must have one size, and all records a label.
struct Mix {
  static constexpr std::string_view kName = "mix";
  /// The proportion of the mix is drawn from Beta(alpha, alpha). An alpha of 0 turns its method
  /// off.
  double mixup_alpha = 0.2;
  double cutmix_alpha = 1.0;
  /// The labels have this many columns. 0 stands for as many classes as the dataset has.
  int classes = 0;
  double probability = 1;
  /// This share of each label is spread evenly over all classes.
  double label_smoothing = 0;
  /// If both methods are on, this share of the mixes are CutMix.
  double switch_probability = 0.5;
  /// From this epoch on nothing is mixed, and the labels are only smoothed.
  std::optional<int> until_epoch{};
  /// If true, each sample has its own draws.
  bool per_sample = false;
  /// Unless both are 0, CutMix draws the share of each side from this range, and cuts wholly within
  /// the image.
  Range cut_sides{};
};

}  // namespace steps
}  // namespace stoker
#pragma GCC visibility pop
