# Written by scripts/generate.py from include/stoker/steps.h.
"""The steps as classes, which an editor completes and a type checker checks.

`Resize(64, 64, interpolation="bicubic")` is `stoker.step("resize", width=64, height=64,
interpolation="bicubic")`. A Range is the lowest and the highest value of a uniform draw, and a Fill
is red, green and blue, each from 0 to 255. A Pipeline checks the values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal


class TypedStep:
    """The base of the classes below. `step` is the step's name in a description."""

    step: ClassVar[str]


Step = TypedStep | Mapping[str, Any]
Range = Sequence[float]
Fill = Sequence[int]
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos", "random", "bilinear_aliased", "bicubic_aliased"]
PaddingMode = Literal["constant", "edge", "reflect", "symmetric"]


@dataclass(frozen=True)
class Resize(TypedStep):
    """Resizes to a fixed size, whatever the image's shape."""

    step = "resize"
    width: int
    height: int
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class ResizeShortSide(TypedStep):
    """Resizes the shorter side to `size` and keeps the aspect ratio."""

    step = "resize_short_side"
    size: int = 256
    max_size: int = 0
    """The longer side is kept to at most this length. 0 sets no limit."""
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class RandomShortSide(TypedStep):
    """Resizes the shorter side to a random one of `sizes`, as torchvision's RandomShortestSize
    does."""

    step = "random_short_side"
    sizes: Sequence[int] = (480, 512, 544, 576, 608, 640, 672, 704, 736, 768, 800)
    max_size: int = 1333
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class ResizeToFit(TypedStep):
    """Resizes to fit `width` x `height`, and keeps the aspect ratio."""

    step = "resize_to_fit"
    width: int
    height: int
    cover: bool = False
    """If True, the picture covers that size. Otherwise it lies within it."""
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class Letterbox(TypedStep):
    """Resizes to fit `width` x `height`, keeps the aspect ratio, and pads the rest."""

    step = "letterbox"
    width: int
    height: int
    fill: Fill = (114, 114, 114)
    center: bool = True
    """If True, the picture is centred. Otherwise it lies at the top left."""
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class ScaleJitter(TypedStep):
    """Resizes to fit `width` x `height` times a random factor, and keeps the aspect ratio."""

    step = "scale_jitter"
    width: int
    height: int
    scale: Range = (0.1, 2.0)
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class RandomScale(TypedStep):
    """Resizes by a random factor, and keeps the aspect ratio."""

    step = "random_scale"
    scale: Range = (0.5, 2.0)
    short_side: int = 0
    """The factor applies to the image at this shorter side, or at its own size if this is 0."""
    max_size: int = 0
    """Before the factor, the longer side is kept to at most this length. 0 sets no limit."""
    interpolation: Interpolation = "bilinear"
    round_down: bool = False
    """If True, the sides are rounded down. Otherwise they are rounded to the nearest pixel."""


@dataclass(frozen=True)
class ResizeToPixels(TypedStep):
    """Rounds each side to a multiple, and shrinks or enlarges the image if its area then lies
    beyond a budget of pixels, as Qwen-VL does. An image that is over 200 times as long as wide is a
    DataError."""

    step = "resize_to_pixels"
    min_pixels: int = 3136
    max_pixels: int = 1003520
    multiple: int = 28
    interpolation: Interpolation = "bicubic"


@dataclass(frozen=True)
class ResizeToPatches(TypedStep):
    """Resizes by the largest factor at which the image, with its sides rounded up to whole patches,
    has no more than a number of patches, as NaFlex does."""

    step = "resize_to_patches"
    lengths: Sequence[int] = (256,)
    """That number is one of these, which is drawn once for each batch and is the same on all ranks.
    """
    patch: int = 16
    """A patch has this side."""
    interpolation: Interpolation = "bicubic"


@dataclass(frozen=True)
class ResizePerBatch(TypedStep):
    """Resizes the longer side to one of `sizes`, which is drawn once for each batch and is the same
    on all ranks. It keeps the aspect ratio."""

    step = "resize_per_batch"
    sizes: Sequence[int] = (320, 384, 448, 512, 576, 640, 704, 768, 832, 896, 960)
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class FitBucket(TypedStep):
    """Resizes to cover the size of the record's bucket, and crops to that size. The loader must
    have bucket_sizes."""

    step = "fit_bucket"
    center: bool = False
    """If True, the crop keeps the middle. Otherwise it lies anywhere."""
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class Crop(TypedStep):
    """Keeps a fixed rectangle. What lies beyond the image is filled."""

    step = "crop"
    x: int
    y: int
    width: int
    height: int
    fill: Fill = (0, 0, 0)


@dataclass(frozen=True)
class CenterCrop(TypedStep):
    """Keeps the middle. A smaller image is padded."""

    step = "center_crop"
    width: int
    height: int
    fill: Fill = (0, 0, 0)
    padding_mode: PaddingMode = "constant"
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class AlignedCrop(TypedStep):
    """Keeps a part at a corner, at an edge or between them. A smaller image is a DataError."""

    step = "aligned_crop"
    width: int
    height: int
    x: float = 0.5
    """Of what is cut off, these shares lie at the left and at the top. They are rounded down."""
    y: float = 0.5


@dataclass(frozen=True)
class RandomCrop(TypedStep):
    """Pads each side by `padding`, and more if the image is too small, then crops anywhere."""

    step = "random_crop"
    width: int
    height: int
    padding: int = 0
    fill: Fill = (0, 0, 0)
    padding_mode: PaddingMode = "constant"
    pad_if_needed: bool = True
    """If False, an image that is too small after `padding` is a DataError."""
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class FixedSizeCrop(TypedStep):
    """Crops as torchvision's detection recipes do: one draw places both axes, and a small image is
    padded at the right and the bottom."""

    step = "fixed_size_crop"
    width: int
    height: int
    fill: Fill = (0, 0, 0)


@dataclass(frozen=True)
class RandomResizedCrop(TypedStep):
    """Crops a random part of the image and resizes it."""

    step = "random_resized_crop"
    width: int
    height: int
    scale: Range = (0.08, 1.0)
    """The crop's share of the image's area is drawn from this range."""
    ratio: Range = (3.0 / 4.0, 4.0 / 3.0)
    """The crop's width over its height is drawn from this range."""
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class IouCrop(TypedStep):
    """Crops at random as SSD does, and removes the boxes whose centres the crop leaves out."""

    step = "iou_crop"
    scale: Range = (0.3, 1.0)
    """The crop's share of each side is drawn from `scale`. Its width over height must be in
    `ratio`."""
    ratio: Range = (0.5, 2.0)
    overlaps: Sequence[float] = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
    """One is drawn, and some box must overlap the crop by that much. 1 stands for no crop."""
    trials: int = 40
    """This many crops are tried before another overlap is drawn."""


@dataclass(frozen=True)
class BalancedCrop(TypedStep):
    """Crops at random, and tries again while one class fills too much of the segmentation."""

    step = "balanced_crop"
    width: int
    height: int
    max_share: float = 0.75
    """Each class must fill less than this share of the pixels that are not ignored."""
    trials: int = 10
    """After this many crops that fail, the next is taken as it is."""
    pad: bool = True
    """If True, a small image is padded at the right and the bottom. Otherwise it stays small."""
    fill: Fill = (0, 0, 0)


@dataclass(frozen=True)
class BoxCrop(TypedStep):
    """Crops around one box, for top-down pose models, and removes the other boxes. The box is drawn
    from those with keypoints if any has them. Without a box it takes the whole image."""

    step = "box_crop"
    width: int
    height: int
    scale: Range = (1.25, 1.25)
    """The crop is this many times the size of the box, once that is widened to the output's shape.
    """
    shift: float = 0
    """The centre may move by up to this share of the box's size."""
    fill: Fill = (0, 0, 0)
    interpolation: Interpolation = "bilinear"
    degrees: Range = (0, 0)
    """This share of the crops is turned clockwise by an angle from `degrees`."""
    turn_probability: float = 1
    scale_deviation: float = 0
    """Unless they are 0, the scale and the angle are normal around the middle of their ranges, with
    these deviations, and are clipped to those."""
    degrees_deviation: float = 0
    half_body: float = 0
    """This share of the people with more than 8 keypoints is cropped to half of the body, as HRNet
    does. The upper half is the first `upper_keypoints` of them."""
    upper_keypoints: int = 11


@dataclass(frozen=True)
class RandomTurnedCrop(TypedStep):
    """Draws a part of the image around its middle, at a random size, place and angle, as bottom-up
    pose models do."""

    step = "random_turned_crop"
    width: int
    height: int
    scale: Range = (0.75, 1.5)
    """The part is this many times as large as the largest of its shape that fits the image."""
    shift: float = 0.2
    """Its centre may move by up to this share of its size."""
    degrees: Range = (-30, 30)
    fill: Fill = (114, 114, 114)


@dataclass(frozen=True)
class RandomSizeCrop(TypedStep):
    """Crops anywhere, as DETR does. Each side is drawn from `min_size` to `max_size`, and is at
    most the image's."""

    step = "random_size_crop"
    min_size: int = 384
    max_size: int = 600


@dataclass(frozen=True)
class Pad(TypedStep):
    """Adds a border of `fill`, with a width in pixels for each side."""

    step = "pad"
    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0
    fill: Fill = (0, 0, 0)
    padding_mode: PaddingMode = "constant"
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class PadToSize(TypedStep):
    """Pads each side that is shorter than `width` x `height` to that length."""

    step = "pad_to_size"
    width: int
    height: int
    to_multiple: bool = False
    """If True, each side is padded to the next multiple of that length instead."""
    x: Range = (0.5, 0.5)
    """The shares of the padding that lie at the left and at the top are drawn from these ranges.
    """
    y: Range = (0.5, 0.5)
    fill: Fill = (0, 0, 0)
    padding_mode: PaddingMode = "constant"
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class ZoomOut(TypedStep):
    """Places the image anywhere on a canvas `scale` times its size."""

    step = "zoom_out"
    scale: Range = (1.0, 4.0)
    fill: Fill = (0, 0, 0)
    probability: float = 0.5
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class HorizontalFlip(TypedStep):
    """Mirrors left and right. Keypoints swap as keypoint_flip says, which must not be empty."""

    step = "horizontal_flip"
    probability: float = 0.5


@dataclass(frozen=True)
class VerticalFlip(TypedStep):
    """Mirrors top and bottom. Keypoints and declared columns see a horizontal flip and half a turn.
    """

    step = "vertical_flip"
    probability: float = 0.5


@dataclass(frozen=True)
class RandomQuarterTurn(TypedStep):
    """Turns the picture clockwise by a random number of quarters."""

    step = "random_quarter_turn"
    probability: float = 1
    quarters: Sequence[int] = (0, 1, 2, 3)
    """Each of these numbers is as likely as the others."""


@dataclass(frozen=True)
class RandomAffine(TypedStep):
    """Turns, shifts, scales and shears about the centre. A box becomes the box around its corners.
    """

    step = "random_affine"
    degrees: Range = (0, 0)
    """Positive angles turn the image clockwise."""
    translate_x: Range = (0, 0)
    """The shifts are shares of the width and of the height."""
    translate_y: Range = (0, 0)
    scale: Range = (1.0, 1.0)
    shear_x: Range = (0, 0)
    """The shears are angles in degrees."""
    shear_y: Range = (0, 0)
    interpolation: Interpolation = "nearest"
    fill: Fill = (0, 0, 0)
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""
    keep_ratio: bool = True
    """If False, the height has a scale of its own, which is drawn from the same range."""


@dataclass(frozen=True)
class CornerPerspective(TypedStep):
    """Moves each corner inwards at random, as torchvision's RandomPerspective does."""

    step = "corner_perspective"
    distortion: float = 0.5
    """A corner moves by up to this share of half the width, and of half the height."""
    probability: float = 0.5
    interpolation: Interpolation = "bilinear"
    fill: Fill = (0, 0, 0)
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class Elastic(TypedStep):
    """Shifts each pixel by a smooth random field, as torchvision's ElasticTransform does. A box
    follows its corners. Nothing can be mapped back after it."""

    step = "elastic"
    alpha: float = 50
    """The field is noise from -`alpha` / 2 to `alpha` / 2 pixels, blurred by a Gaussian of `sigma`.
    """
    sigma: float = 5
    interpolation: Interpolation = "bilinear"
    """It is Nearest or Bilinear."""
    fill: Fill = (0, 0, 0)
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class RandomPerspective(TypedStep):
    """Tilts, turns, scales and shears about the centre, which then lands near the middle of an
    output of `width` x `height`, as YOLO's trainers do. A bilinear draw that only scales and shifts
    is a resize, and so antialiases."""

    step = "random_perspective"
    width: int
    height: int
    degrees: Range = (0, 0)
    """Positive angles turn the image clockwise."""
    translate: Range = (-0.1, 0.1)
    """Each of the next three is drawn once for each axis. The shift is a share of the output's
    side."""
    shear: Range = (0, 0)
    """The shear is an angle in degrees."""
    perspective: Range = (0, 0)
    """The depth changes by this much with each pixel from the centre, where it is 1. A draw that
    would bring it below 0.1 within the picture is weakened."""
    scale: Range = (0.5, 1.5)
    fill: Fill = (114, 114, 114)
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class Mosaic(TypedStep):
    """Puts this sample and three partners around a random point. Each has been through the steps
    before this one, and is resized to fit a quarter of the canvas. Labels and other fields of the
    whole record stay this sample's. A sample that it passes over gets that size too, in the middle
    of the canvas."""

    step = "mosaic"
    width: int
    height: int
    center: Range = (0.25, 0.75)
    """The point where the four meet is drawn from this range, as a share of each side."""
    fill: Fill = (114, 114, 114)
    probability: float = 1
    interpolation: Interpolation = "bilinear"
    until_epoch: int | None = None


@dataclass(frozen=True)
class MixUp(TypedStep):
    """Blends this sample with a partner, and keeps the boxes of both. For labels, see Mix. A
    partner of another size is cropped or padded at the right and the bottom."""

    step = "mix_up"
    probability: float = 1
    alpha: float = 32
    """The proportion of the blend is drawn from Beta(alpha, alpha)."""
    fill: Fill = (114, 114, 114)
    until_epoch: int | None = None


@dataclass(frozen=True)
class CopyPaste(TypedStep):
    """Pastes some of a partner's objects onto this sample, each at its own place. An object is its
    mask, or its box if there are no masks. What it covers is taken out of the other masks, and
    keypoints under it get COCO's visibility 1."""

    step = "copy_paste"
    probability: float = 1
    share: float = 0.5
    """Each object is chosen with this probability."""
    max_cover: float = 0.3
    """An object whose box covers more than this share of one of the sample's boxes is left out."""
    until_epoch: int | None = None


@dataclass(frozen=True)
class EachBox(TypedStep):
    """Makes a sample of each box that has an area, without the other boxes. To count them, a loader
    reads every record when it is made. Only DropBoxes and one fixed resize may come before it."""

    step = "each_box"
    min_keypoints: int = 0
    """A box makes a sample only if it has at least this many keypoints."""


@dataclass(frozen=True)
class Tiles(TypedStep):
    """Makes a sample of each window on a grid, row by row. The last windows move inwards to end at
    the edge, and a smaller image is padded at the right and the bottom. Only DropBoxes and one
    fixed resize may come before it."""

    step = "tiles"
    width: int
    height: int
    overlap: int = 0
    """Neighbours share at least this many pixels."""
    fill: Fill = (0, 0, 0)


@dataclass(frozen=True)
class Clip(TypedStep):
    """Makes clips of the frames of each sequence. It must be the first step. One draw of the other
    steps covers all frames of a clip, and each camera has its own. The pictures, their annotations
    and the other arrays gain a second dimension, except for the label. A sequence that is too short
    repeats its last frame, and "image_is_pad" is True there."""

    step = "clip"
    length: int = 16
    """A clip has this many frames."""
    stride: int = 4
    """They lie this many frames apart. With 0, each comes from its equal part of the sequence."""
    max_stride: int = 0
    """Unless this is 0, the stride is drawn up to this, as far as the clip then fits."""
    fps: float = 0
    """Unless this is 0, it takes the stride's place, and the clip has this many frames a second.
    """
    count: int = 1
    """A sequence gives this many clips. With 0, one starts at each frame that leaves room for it.
    """
    random: bool = True
    """If True, each clip starts anywhere in its share of the sequence. Otherwise they are spread
    evenly, and a single one lies in the middle."""


@dataclass(frozen=True)
class KeypointHeatmaps(TypedStep):
    """Gives top-down pose models a map for each keypoint of the sample's first box, as HRNet does.
    "heatmap_weights" is float32 [N, K, 1], and 0 where a keypoint is absent or far outside."""

    step = "keypoint_heatmaps"
    stride: int = 4
    sigma: float = 2
    """It counts cells."""


@dataclass(frozen=True)
class TaggedHeatmaps(TypedStep):
    """Gives bottom-up pose models a map for each keypoint of all people, as HigherHRNet does.
    Further strides give "heatmaps_1" and so on. Each comes with a bool "NAME_mask" [N, H, W], which
    is False outside the image. "tags" is int64 [N, max_boxes, K, 4]: the keypoint, its row and its
    column in the first maps, and 1, or else zeros."""

    step = "tagged_heatmaps"
    strides: Sequence[int] = (4, 2)
    sigma: float = 2
    max_boxes: int = 30


@dataclass(frozen=True)
class CenterHeatmaps(TypedStep):
    """Gives a map of the boxes' centres for each class, as CenterNet and FairMOT do. For the first
    `max_boxes`, the batch has "center_indices" (row times width plus column), "center_offsets"
    (what those cut off), "center_sizes" (the distances to the left, top, right and bottom sides, in
    cells), "center_mask" and, if the boxes have "track_ids", "center_ids"."""

    step = "center_heatmaps"
    stride: int = 4
    max_boxes: int = 500
    classes: int = 0
    """If this is 0, the dataset's classes are counted, and one without any has 1."""


@dataclass(frozen=True)
class TokenWindows(TypedStep):
    """Joins the tokens of all records in their order, and makes a sample of each window of that
    stream. Each token comes once in an epoch. The last window is padded."""

    step = "token_windows"
    length: int = 1024
    shift_labels: bool = True
    """If True, each label is the next token, as nanoGPT and Megatron have it. Otherwise it is the
    token itself, for models that shift the labels, as Hugging Face's do."""
    vary: bool = True
    """If True, a loader that shuffles cuts at other places in each epoch. The stream's start then
    follows its end."""
    end_token: int | None = None
    """If this is set, the batch has "position_ids", which start again after each such token."""
    pad_token: int = 0
    field: str = "input_ids"


@dataclass(frozen=True)
class PackTokens(TypedStep):
    """Packs whole records into samples of one length, the longest first and each where it fits
    best. The batch has "position_ids", which start again with each record and with the padding, and
    the int32 "cu_seqlens", which lists where each of those starts in the flattened batch, and then
    its end. The labels are the stored "labels" or else the tokens, with -100 first in each record.
    """

    step = "pack_tokens"
    length: int = 1024
    truncate: bool = False
    """If True, a longer record is cut short. Otherwise it is refused."""
    pad_token: int = 0
    field: str = "input_ids"
    others: Sequence[str] = ()
    """These other fields have an integer for each token, and are packed alike and padded with 0.
    """


@dataclass(frozen=True)
class MaskTokens(TypedStep):
    """Hides random tokens as BERT does, anew in each epoch. The labels are the tokens that were
    chosen. Padding is never chosen, nor is a token whose "attention_mask" is 0 or whose
    "special_tokens_mask" is not."""

    step = "mask_tokens"
    mask_token: int = 103
    """These three must be those of the tokenizer. The defaults are bert-base-uncased's."""
    vocabulary: int = 30522
    special_tokens: Sequence[int] = (0, 100, 101, 102, 103)
    """These tokens are never chosen."""
    share: float = 0.15
    """Each token is chosen with this probability, as in Hugging Face's collator."""
    max_count: int = 0
    """Unless this is 0, that share of the length is chosen instead, but at least one token and at
    most this many, as in BERT's own code."""
    mask_share: float = 0.8
    """These shares of the chosen become `mask_token`, and any token. The rest stay as they are."""
    random_share: float = 0.1
    continuations: Sequence[int] = ()
    """These tokens are chosen with the one before them, as those that start with ## for whole
    words."""
    field: str = "input_ids"


@dataclass(frozen=True)
class FormatTokens(TypedStep):
    """Sets how a batch's lists are padded to its longest. It holds for every field with one
    dimension that varies, other than those of the boxes."""

    step = "format_tokens"
    pad_token: int = 0
    """The padding of `field` is this token."""
    multiple: int = 1
    """The length is rounded up to a multiple of this."""
    max_length: int = 0
    """Unless this is 0, longer lists are cut to this length."""
    left: bool = False
    """If True, the padding comes first, as for generating."""
    field: str = "input_ids"


@dataclass(frozen=True)
class ColorJitter(TypedStep):
    """Scales brightness, contrast and saturation and turns the hue, in a random order."""

    step = "color_jitter"
    brightness: Range = (1, 1)
    contrast: Range = (1, 1)
    saturation: Range = (1, 1)
    hue: Range = (0, 0)
    """The change of hue is given in turns, from -0.5 to 0.5."""
    probability: float = 1


@dataclass(frozen=True)
class PhotometricDistort(TypedStep):
    """Distorts colours as SSD does. Each of the four changes, and a shuffle of the channels,
    happens with `probability`."""

    step = "photometric_distort"
    brightness: Range = (0.875, 1.125)
    contrast: Range = (0.5, 1.5)
    saturation: Range = (0.5, 1.5)
    hue: Range = (-0.05, 0.05)
    probability: float = 0.5
    keep_fill: bool = False
    """If True, what the crops and pads just before have filled stays, as if this step had come
    first."""


@dataclass(frozen=True)
class HsvGains(TypedStep):
    """Turns the hue and scales the saturation and the value, as YOLO's trainers do."""

    step = "hsv_gains"
    hue: Range = (-0.015, 0.015)
    """The change of hue is given in turns, from -0.5 to 0.5."""
    saturation: Range = (0.3, 1.7)
    value: Range = (0.6, 1.4)


@dataclass(frozen=True)
class HsvShift(TypedStep):
    """Turns the hue and adds to the saturation and the value, as Albumentations does. Grey stays
    grey."""

    step = "hsv_shift"
    hue: Range = (0, 0)
    """The change of hue is given in turns, from -0.5 to 0.5."""
    saturation: Range = (0, 0)
    """The saturation and the value run from 0 to 255."""
    value: Range = (0, 0)


@dataclass(frozen=True)
class Levels(TypedStep):
    """Computes 255 * (pixel / 255) ^ gamma * gain + offset, and rounds down."""

    step = "levels"
    gamma: Range = (1, 1)
    gain: Range = (1, 1)
    offset: Range = (0, 0)
    per_channel: bool = False
    """If True, each channel's offset is drawn by itself."""


@dataclass(frozen=True)
class Grayscale(TypedStep):
    """Turns the image grey. The number of channels does not change."""

    step = "grayscale"
    probability: float = 0.1


@dataclass(frozen=True)
class GaussianBlur(TypedStep):
    """Blurs with a Gaussian whose standard deviation, in pixels, is drawn from `sigma`."""

    step = "gaussian_blur"
    kernel_size: int = 23
    """The kernel's size must be odd."""
    sigma: Range = (0.1, 2.0)
    probability: float = 1


@dataclass(frozen=True)
class Solarize(TypedStep):
    """Inverts the values from `threshold` up."""

    step = "solarize"
    threshold: int = 128
    probability: float = 0.5


@dataclass(frozen=True)
class Posterize(TypedStep):
    """Keeps the highest bits of each value."""

    step = "posterize"
    bits: int = 4
    probability: float = 0.5


@dataclass(frozen=True)
class Sharpen(TypedStep):
    """Sharpens with a factor above 1, and blurs with one below."""

    step = "sharpen"
    factor: Range = (2, 2)
    probability: float = 0.5


@dataclass(frozen=True)
class AutoContrast(TypedStep):
    """Stretches each channel's values to run from 0 to 255."""

    step = "auto_contrast"
    probability: float = 0.5


@dataclass(frozen=True)
class Equalize(TypedStep):
    """Makes each channel's histogram flat."""

    step = "equalize"
    probability: float = 0.5


@dataclass(frozen=True)
class Jpeg(TypedStep):
    """Compresses the image as a JPEG, and decodes it again."""

    step = "jpeg"
    quality: Range = (50, 100)
    """The quality is a whole number from this range, within 1 to 100."""


@dataclass(frozen=True)
class RandAugment(TypedStep):
    """Applies a few randomly chosen operations, all at the same magnitude."""

    step = "rand_augment"
    count: int = 2
    """Each sample gets this many operations."""
    magnitude: int = 9
    """The magnitude runs from 0 to `bins` - 1."""
    bins: int = 31
    interpolation: Interpolation = "nearest"
    fill: Fill = (0, 0, 0)
    operations: Sequence[str] = ()
    """Lists the operations to draw from. An empty list stands for all of them: identity, shear_x,
    shear_y, translate_x, translate_y, rotate, brightness, color, contrast, sharpness, posterize,
    solarize, auto_contrast and equalize."""
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class TrivialAugmentWide(TypedStep):
    """Applies one of RandAugment's operations at a random strength, from wider ranges."""

    step = "trivial_augment_wide"
    bins: int = 31
    interpolation: Interpolation = "nearest"
    fill: Fill = (0, 0, 0)
    operations: Sequence[str] = ()
    segmentation_fill: int | None = None
    """The segmentation has this value where this step fills, unless FormatMasks sets one."""


@dataclass(frozen=True)
class AugMix(TypedStep):
    """Blends the image with several copies, each of which has been through a chain of RandAugment's
    operations. Annotations and layers cannot follow that, and are refused."""

    step = "aug_mix"
    severity: int = 3
    """An operation's magnitude is drawn from below this, which runs from 1 to 10."""
    chains: int = 3
    depth: int = 0
    """A chain has this many operations, or with 0 from one to three."""
    alpha: float = 1
    """The shares of the blend are drawn from Dirichlet distributions with this parameter."""
    all_operations: bool = True
    """If False, brightness, color, contrast and sharpness are left out."""
    interpolation: Interpolation = "bilinear"
    fill: Fill = (0, 0, 0)


@dataclass(frozen=True)
class TimmAugment(TypedStep):
    """Applies timm's RandAugment or AutoAugment, with timm's operations and draws."""

    step = "timm_augment"
    policy: str = "rand-m9-mstd0.5-inc1"
    """The policy is written as for timm's `--aa`. It is "rand" with any of the parts m, n, p, mstd,
    mmax, inc and t, or one of "original", "originalr", "v0", "v0r" and "3a" with an optional mstd.
    """
    interpolation: Interpolation = "random"
    fill: Fill = (124, 116, 104)
    operations: Sequence[str] = ()
    """For "rand", these operations replace the policy's own. They have timm's names, as "ShearX".
    """
    weights: Sequence[float] = ()
    """If each of `operations` has a weight, they are drawn by it, and none twice for one sample.
    """


@dataclass(frozen=True)
class ThreeAugment(TypedStep):
    """Turns the image grey, solarizes it or blurs it, and then jitters its colours, as DeiT III
    does."""

    step = "three_augment"
    color_jitter: float = 0.3
    """Brightness, contrast and saturation change by up to this share."""


@dataclass(frozen=True)
class RandomErasing(TypedStep):
    """Paints over a random rectangle, whose share of the image's area is drawn from `scale`."""

    step = "random_erasing"
    probability: float = 0.5
    scale: Range = (0.02, 0.33)
    ratio: Range = (0.3, 3.3)
    """The rectangle's height over its width is drawn from this range."""
    fill: Fill = (124, 116, 104)
    """The default is ImageNet's mean, which normalises to 0."""
    mode: Literal["constant", "color", "pixel", "uniform"] = "constant"
    """Random colours are normally distributed around the fill, as in timm, and end at 0 and 255. An
    erased rectangle gets the fill, one random colour, or a random colour for each pixel. In the
    uniform mode, each of its values is drawn evenly from 0 to 255."""
    deviation: Sequence[float] = (58.395, 57.12, 57.375)
    """This is their standard deviation in red, green and blue. The default normalises to 1."""
    max_count: int = 1
    """From 1 to this many rectangles are painted, which share the area that `scale` gives."""


@dataclass(frozen=True)
class DropBoxes(TypedStep):
    """Clips the boxes, then removes some, each with its columns, keypoints and mask."""

    step = "drop_boxes"
    min_size: float = 1
    """A box with a smaller side or area is removed. Both count pixels at this point of the
    pipeline."""
    min_area: float = 1
    flags: Sequence[str] = ()
    """A box is also removed if its value in any of these columns is not 0. A dataset may lack
    "iscrowd" and "difficult", and then has no such boxes."""
    min_visible: float = 0
    """A box is removed if the steps so far have cut or covered it to less than this share of its
    area. A Custom step that changes the boxes starts that count again."""
    max_aspect: float = 0
    """A box is removed if one side is more than this many times the other. 0 sets no limit."""
    restart_visible: bool = False
    """If True, this step starts the count for `min_visible` again, too."""
    needs_boxes: bool = True
    """If False, a dataset without boxes is accepted."""


@dataclass(frozen=True)
class Maybe(TypedStep):
    """Applies all of its steps to some of the samples."""

    step = "maybe"
    steps: Sequence[Step]
    probability: float = 0.5
    until_epoch: int | None = None
    """From this epoch on, it applies them to none."""


@dataclass(frozen=True)
class OneOf(TypedStep):
    """Applies one of several lists of steps, drawn for each sample."""

    step = "one_of"
    choices: Sequence[Sequence[Step]]
    weights: Sequence[float] = ()
    """Holds a weight for each choice. If it is empty, all are equally likely."""


@dataclass(frozen=True)
class RandomOrder(TypedStep):
    """Applies several lists of steps, in an order that is drawn for each sample."""

    step = "random_order"
    choices: Sequence[Sequence[Step]]


@dataclass(frozen=True)
class Views(TypedStep):
    """Makes several views of each sample from one decode, each through steps of its own. Only
    Normalize may follow it. Annotations and placements are the first view's."""

    step = "views"
    views: Sequence[Sequence[Step]]


@dataclass(frozen=True)
class Normalize(TypedStep):
    """Computes (pixel / 255 - mean) / std, with one value per channel or one for all. The values
    are for red, green and blue even if the image is BGR, unless the mean is ImageNet's in BGR
    order. Samples of 16 bits are divided by 65535 instead, and floats by nothing. No other work on
    pixels may follow it. It is left out when the loader is asked for integers."""

    step = "normalize"
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class SeparateResizes(TypedStep):
    """Resamples once for each resize, as torchvision does. Otherwise bilinear resizes in a row fold
    into one, which is faster and a little sharper, unless an enlargement follows a shrink."""

    step = "separate_resizes"


@dataclass(frozen=True)
class MapSegmentation(TypedStep):
    """Gives the segmentation other values as it is read. A value that is to be ignored becomes
    FormatMasks.segmentation_fill. The two lists come before the scheme."""

    step = "map_segmentation"
    scheme: Literal["none", "reduce_zero_label", "cityscapes", "binary"] = "none"
    """None keeps the values. ReduceZeroLabel ignores 0 and 255 and lowers the others by one, as for
    ADE20K. Cityscapes turns its label ids into the 19 train ids. Binary makes 1 of all but 0."""
    ignore: Sequence[int] = ()
    """These stored values are to be ignored."""
    replace: Sequence[Sequence[int]] = ()
    """Each of these pairs is a stored value and the value to deliver for it."""


@dataclass(frozen=True)
class AngleColumn(TypedStep):
    """Declares a column to be the angle of a direction in the picture, which flips, rotations,
    shears and uneven resizes change. Half of `mirror` is the angle of a vertical direction."""

    step = "angle_column"
    column: str
    mirror: float = 0
    """A horizontal flip gives `mirror` minus the angle."""
    turn: float = 360
    """A whole clockwise turn adds this much: 360, -360 if the angle runs the other way, 2 pi, or 0.
    """
    wrap: Range = (0, 0)
    """The result is wrapped into this range, without its upper end. Equal ends turn that off."""


@dataclass(frozen=True)
class SwapColumn(TypedStep):
    """Declares values of a column that swap on a flip, such as {"Left", "Right"} or {"1", "2"}. For
    "label" and "box_labels" they may be class names."""

    step = "swap_column"
    column: str
    values: Sequence[str | float]
    """The first value swaps with the second, the third with the fourth, and so on."""


@dataclass(frozen=True)
class PlainColumn(TypedStep):
    """Declares that a column need not follow the steps, though it looks like coordinates, a picture
    or a value for each box. It then arrives as it is stored."""

    step = "plain_column"
    column: str


@dataclass(frozen=True)
class FormatLayer(TypedStep):
    """Sets how one layer follows the steps, and how it arrives in Batch.fields."""

    step = "format_layer"
    layer: str
    interpolation: Literal["auto", "image", "nearest", "bilinear", "bicubic", "lanczos"] = "auto"
    """Image is the filter that the image gets. Auto is that for a layer of 8 bits, and Nearest for
    wider samples, such as depths, which must not be blended across an edge."""
    fill: float | None = None
    """Its samples have this value wherever the image is filled or padded. If it is None, they are
    0, or the image's fill for a layer that takes colour steps."""
    color: bool = False
    """If True, the layer is treated as the image is: it gets the same colour steps, channels, type
    and Normalize. It must then be an 8-bit picture."""


@dataclass(frozen=True)
class FormatBoxes(TypedStep):
    """Sets how boxes arrive in Batch.fields. Batch.records keeps the stored conventions."""

    step = "format_boxes"
    format: Literal["xyxy", "xywh", "cxcywh"] = "xyxy"
    """A box is given by two corners, by its top left corner and size, or by its centre and size.
    """
    normalized: bool = False
    """If True, boxes and keypoints are given as shares of the sample's size."""
    label_offset: int = 0
    """This is added to each box's label. An offset of 1 frees 0 for the background."""
    flat: bool = False
    """If True, all samples' boxes come in one list, with "box_offsets". Otherwise they are padded,
    with "box_counts"."""
    clip: bool = True
    """If False, no step clips a box to the picture. Oriented boxes are never clipped."""
    oriented: Literal["corners", "cxcywha"] = "corners"
    """An oriented box is given by its four corners, or as the smallest rectangle around those: its
    centre, its longer side, its shorter side, and the longer one's clockwise angle in radians, from
    -pi/2 up to pi/2."""


@dataclass(frozen=True)
class FormatMasks(TypedStep):
    """Sets how masks arrive in Batch.fields."""

    step = "format_masks"
    instances: bool = True
    """If True, the batch has "masks", a uint8 picture per box."""
    segmentation_fill: int | None = None
    """"segmentation" has this value wherever the image is filled or padded. It is the value for a
    loss to ignore, and may be negative. If it is None, it is 255, and a step's own
    `segmentation_fill` holds."""


@dataclass(frozen=True)
class FormatKeypoints(TypedStep):
    """Sets what becomes of keypoints that leave the picture."""

    step = "format_keypoints"
    keep_outside: bool = True
    """If True, they keep their place and their visibility. Otherwise they become 0, 0, 0, as they
    do without this step, and always ahead of a perspective."""


@dataclass(frozen=True)
class FormatPadding(TypedStep):
    """Sets how the padding arrives that brings a batch's images to one size."""

    step = "format_padding"
    after_normalize: bool = True
    """If True, as without this step, padding is 0 after Normalize, and in uint8 the mean. Otherwise
    it is black."""
    pixel_mask: bool = False
    """If True, the batch has "pixel_mask", a bool [N, H, W] that is False on the padding."""


@dataclass(frozen=True)
class PadToStride(TypedStep):
    """Pads a batch's images to a multiple of `stride`."""

    step = "pad_to_stride"
    stride: int = 32


@dataclass(frozen=True)
class FormatPatches(TypedStep):
    """Delivers each image as its patches, whose number may differ among the images. The sides must
    be multiples of `patch` times `merge`. The batch gains "image_grid_thw", an int64 [N, 3] that
    holds 1 and the numbers of rows and columns. Masks, layers, views and mixing are refused."""

    step = "format_patches"
    patch: int = 16
    packed: bool = False
    """If False, the images are [N, length, values], as NaFlex takes them. A patch's values run over
    y, x and the channels. The batch has "patch_coord", an int64 [N, length, 2] of rows and columns,
    and the bool "patch_valid". All three are padded with 0. If True, the images are [all patches,
    values], as Qwen-VL takes them, and the values run over the channels, the frames, y and x."""
    lengths: Sequence[int] = ()
    """The length is the least of these that holds each image's patches, or else the most patches.
    """
    merge: int = 1
    """The patches come in squares with this many on a side, and both come in reading order."""
    frames: int = 1
    """A packed patch repeats the image for this many frames."""


@dataclass(frozen=True)
class Mix(TypedStep):
    """Applies MixUp or CutMix, one drawn for each batch. Each sample is mixed with the nearest
    before it that is not a copy of the same record. The labels become float32 [N, classes], as
    cross-entropy takes them. All images must have one size, and all records a label."""

    step = "mix"
    mixup_alpha: float = 0.2
    """The proportion of the mix is drawn from Beta(alpha, alpha). An alpha of 0 turns its method
    off."""
    cutmix_alpha: float = 1.0
    classes: int = 0
    """The labels have this many columns. 0 stands for as many classes as the dataset has."""
    probability: float = 1
    label_smoothing: float = 0
    """This share of each label is spread evenly over all classes."""
    switch_probability: float = 0.5
    """If both methods are on, this share of the mixes are CutMix."""
    until_epoch: int | None = None
    """From this epoch on nothing is mixed, and the labels are only smoothed."""
    per_sample: bool = False
    """If True, each sample has its own draws."""
    cut_sides: Range = (0, 0)
    """Unless both are 0, CutMix draws the share of each side from this range, and cuts wholly
    within the image."""
