"""Albumentations, Hugging Face's processors and torchvision's rarer transforms, as steps."""

import os
import random
import warnings

import numpy as np
import pytest
from PIL import Image

import stoker

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
torch = pytest.importorskip("torch")
A = pytest.importorskip("albumentations")
transformers = pytest.importorskip("transformers")
from albumentations.pytorch import ToTensorV2  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402
from torchvision import transforms as v1  # noqa: E402
from torchvision import tv_tensors  # noqa: E402
from torchvision.transforms import v2  # noqa: E402

BOXES = np.array([[10, 8, 50, 40], [60, 30, 110, 80], [0, 70, 14, 88]], np.float32)


def picture(width, height, seed=0):
    coarse = np.random.default_rng(seed).integers(20, 236, (height // 6, width // 6, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((width, height), Image.BICUBIC))


IMAGE = picture(121, 90)
CLASSES = np.zeros((90, 121), np.uint8)
for number, (left, top, right, bottom) in enumerate(BOXES.astype(int), 1):
    CLASSES[top:bottom, left:right] = number
SHAPES = [picture(*size) for size in ((121, 90), (64, 203), (333, 250), (30, 31))]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    points = np.array([[[30, 24, 2]], [[85, 55, 2]], [[7, 79, 2]]], np.float32)
    boxes = {"boxes": BOXES, "box_labels": [0, 1, 2], "keypoints": points}
    sets = {
        "plain": [{"image": IMAGE, "label": 0}],
        "boxes": [
            {
                "image": IMAGE,
                "boxes": BOXES,
                "box_labels": [0, 1, 2],
                "segmentation": Image.fromarray(CLASSES),
            }
        ],
        "points": [{"image": IMAGE, **boxes}],
        "shapes": [{"image": image, "label": 0} for image in SHAPES],
    }
    for name, records in sets.items():
        stoker.pack(records, folder / f"{name}.lmdb")
    return {name: folder / f"{name}.lmdb" for name in sets}


def native(path, transform, count=1, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*runs in Python")
        loader = stoker.Loader(path, transform, count, samples=count, seed=1, workers=0, **options)
    return next(iter(loader))


def pixels_of(batch):
    return batch.images.permute(0, 2, 3, 1).numpy().astype(float)


def assert_near(ours, theirs, mean, share_beyond_4=0.0):
    assert ours.shape == theirs.shape
    gaps = np.abs(np.asarray(ours, float) - np.asarray(theirs, float))
    assert gaps.mean() <= mean and (gaps > 4).mean() <= share_beyond_4


def twice(value):
    return (value, value)


def quietly(make, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return make(**options)


GEOMETRY = {
    "shrink": A.Resize(33, 47),
    "enlarge": A.Resize(130, 200),
    "cubic": A.Resize(40, 50, interpolation=2),
    "longest": A.LongestMaxSize(70),
    "smallest": A.SmallestMaxSize(max_size_hw=(50, 40)),
    "scale": A.RandomScale(twice(-0.35), p=1),
    "resized crop": A.RandomResizedCrop((30, 40), scale=(1, 1), ratio=twice(121 / 90)),
    "center": A.CenterCrop(51, 66),
    "padded center": A.CenterCrop(101, 66, pad_if_needed=True, fill=(9, 99, 199), fill_mask=7),
    "padded crop": A.RandomCrop(99, 130, pad_if_needed=True, pad_position="bottom_right"),
    "pad": A.PadIfNeeded(131, 100, fill=50, border_mode=1),
    "pad to multiples": A.PadIfNeeded(None, None, 32, 50, position="top_left", fill_mask=255),
    "flips": A.Sequential([A.HorizontalFlip(p=1), A.VerticalFlip(p=1)], p=1),
    "transpose": A.OneOf([A.Transpose(p=0.1)], p=1),
    "rotate": A.Rotate(twice(25), fill=90, fill_mask=9, p=1),
    "affine": A.Affine(twice(1.25), {"x": twice(0.1), "y": twice(-0.2)}, rotate=twice(-40), p=1),
}


@pytest.mark.parametrize("name", GEOMETRY)
def test_albumentations_geometry_moves_pixels_boxes_and_masks_alike(paths, name):
    limits = A.BboxParams("pascal_voc", ["labels"], min_visibility=0.3)
    compose = A.Compose([GEOMETRY[name]], bbox_params=limits)
    theirs = compose(image=IMAGE, mask=CLASSES, bboxes=BOXES, labels=[0, 1, 2])
    batch = native(paths["boxes"], compose)
    image, target = stoker.Dataset(paths["boxes"], compose, target=["boxes", "segmentation"])[0]
    assert np.array_equal(image, pixels_of(batch)[0])
    assert_near(image, theirs["image"], 0.5, 0.01 if name in ("cubic", "rotate", "affine") else 0)
    assert batch["box_labels"][0].tolist() == list(theirs["labels"])
    for boxes in (batch["boxes"][0], target["boxes"]):
        assert np.allclose(boxes, theirs["bboxes"], atol=0.01)
    assert np.array_equal(batch["segmentation"][0], target["segmentation"])
    assert (target["segmentation"] != theirs["mask"]).mean() < 0.05


@pytest.mark.parametrize("keeps_outside", [False, True])
def test_albumentations_keypoints_follow(paths, keeps_outside):
    limits = A.KeypointParams("xy", remove_invisible=not keeps_outside)
    moves = [A.Rotate(twice(10), p=1), A.CenterCrop(70, 90), A.HorizontalFlip(p=1)]
    compose = A.Compose(moves, keypoint_params=limits)
    theirs = compose(image=IMAGE, keypoints=np.array([[30, 24], [85, 55], [7, 79]]) - 0.5)
    ours = native(paths["points"], compose)["keypoints"][0, :, 0]
    assert len(theirs["keypoints"]) == 2 + keeps_outside
    assert np.allclose(ours[ours[:, 2] > 0, :2] - 0.5, theirs["keypoints"], atol=0.01)


def test_albumentations_counts_visibility_for_each_transform(paths):
    crops = [A.CenterCrop(90, 85), A.CenterCrop(90, 65)]
    compose = A.Compose(crops, bbox_params=A.BboxParams("pascal_voc", min_visibility=0.67))
    theirs = compose(image=IMAGE, bboxes=BOXES)["bboxes"]
    assert len(theirs) == 2
    assert np.allclose(native(paths["boxes"], compose)["boxes"][0], theirs, atol=0.01)
    assert native(paths["plain"], compose).images.shape == (1, 3, 90, 65)


COLORS = {
    "levels": (A.RandomBrightnessContrast(twice(-0.1), twice(0.3), p=1), 0.5),
    "gamma": (A.RandomGamma(twice(70), p=1), 0.1),
    "shift": (A.RGBShift(twice(30), twice(30), twice(30), p=1), 1),
    "hsv": (A.HueSaturationValue(twice(15), twice(-25), twice(20), p=1), 1.2),
    "jitter": (A.ColorJitter(twice(1), twice(1), twice(1.4), twice(0), p=1), 1),
    "grey": (A.ToGray(p=1), 0.7),
    "invert": (A.InvertImg(p=1), 0),
    "blur": (A.GaussianBlur(sigma_limit=twice(1.7), p=1), 0.3),
    "small blur": (A.GaussianBlur(twice(3), twice(2), p=1), 0.3),
}


@pytest.mark.parametrize("name", COLORS)
def test_albumentations_colours_agree(paths, name):
    transform, mean = COLORS[name]
    theirs = transform(image=IMAGE)["image"]
    assert_near(pixels_of(native(paths["plain"], transform))[0], theirs, mean, 0.002)


def assert_same_distribution(ours, theirs):
    """Compares how much each quarter of each channel differs from image to image, and its mean."""

    def features(images):
        images = np.asarray(images, float)
        parts = [np.array_split(half, 2, 2) for half in np.array_split(images, 2, 1)]
        means = [part.mean((1, 2)) for pair in parts for part in pair]
        return np.column_stack(
            [*means, np.abs(images - images.mean(0)).mean((1, 2, 3)), images.std((1, 2, 3))]
        )

    ours, theirs = features(ours), features(theirs)
    for moment in (1, 2):
        first, second = (np.abs(one - theirs.mean(0) * (moment - 1)) for one in (ours, theirs))
        error = np.sqrt((first.var(0) + second.var(0)) / len(ours))
        assert (np.abs(first.mean(0) - second.mean(0)) <= 4.5 * error + 0.8).all()


def drawn_by_albumentations():
    return {
        "crops": [A.RandomResizedCrop((40, 40)), A.HorizontalFlip(), A.RandomRotate90(p=0.6)],
        "scales": [
            A.RandomScale(0.5),
            A.PadIfNeeded(99, 99, position="random"),
            A.RandomCrop(70, 99),
        ],
        "symmetry": [A.LongestMaxSize([40, 60]), A.CenterCrop(29, 29), A.D4()],
        "warps": [quietly(A.ShiftScaleRotate, scale_limit=0.4), A.Rotate(30)],
        "colours": [
            A.OneOf([A.RandomGamma(p=0.1), A.RGBShift(p=0.3), A.InvertImg(p=0.1)], p=0.8),
            A.RandomBrightnessContrast(),
            A.HueSaturationValue(),
        ],
    }


@pytest.mark.parametrize("name", drawn_by_albumentations())
def test_albumentations_draws_agree_in_distribution(paths, name):
    compose = A.Compose(drawn_by_albumentations()[name], seed=0)
    theirs = [compose(image=IMAGE)["image"] for _ in range(600)]
    assert_same_distribution(pixels_of(native(paths["plain"], compose, 600)), theirs)


def test_albumentations_runs_in_python_only_where_it_must(paths):
    median = A.MedianBlur((5, 5), p=0.25)
    compose = A.Compose([A.CenterCrop(40, 40), median, A.VerticalFlip(p=1), ToTensorV2()])
    with pytest.warns(UserWarning, match="MedianBlur has no step"):
        pipeline = stoker.Pipeline(compose)
    assert [step["step"] for step in pipeline.steps] == ["aligned_crop", "maybe", "vertical_flip"]
    images = native(paths["plain"], pipeline, 200).images
    median.p = 1
    blurred = (images == compose(image=IMAGE)["image"]).all((1, 2, 3))
    assert 30 < blurred.sum() < 70 and len(images.unique(dim=0)) == 2


@pytest.mark.parametrize("ending", [[], [A.Normalize()], [A.Normalize(), ToTensorV2()]])
def test_a_function_around_albumentations_is_seen_through(paths, ending):
    compose = A.Compose([A.Resize(30, 40), *ending])

    def transform(image):
        return compose(image=np.array(image))["image"]

    theirs = transform(Image.fromarray(IMAGE))
    ours = stoker.Dataset(paths["plain"], transform)[0][0]
    assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
    assert_near(ours, theirs, 0.02 if ending else 0.5)
    images, _ = native(paths["plain"], transform)
    assert np.array_equal(images[0] if ending else images[0].permute(1, 2, 0), ours)


PROCESSORS = {
    "CLIPImageProcessor": {},
    "CLIPImageProcessorPil": {"size": {"shortest_edge": 41}, "crop_size": 38},
    "ViTImageProcessor": {"size": {"height": 40, "width": 50}, "do_normalize": False},
    "SiglipImageProcessor": {},
    "BitImageProcessor": {"size": {"shortest_edge": 256}},
    "DeiTImageProcessor": {},
    "BeitImageProcessor": {},
    "BlipImageProcessor": {},
    "DINOv3ViTImageProcessor": {},
    "MobileNetV2ImageProcessor": {},
    "SegformerImageProcessor": {},
    "ConvNextImageProcessor": {"size": {"shortest_edge": 63}},
    "ConvNextImageProcessorPil": {},
    "Qwen2VLImageProcessor": {"size": {"shortest_edge": 3136, "longest_edge": 40000}},
    "Siglip2ImageProcessor": {"max_num_patches": 50},
}


@pytest.mark.parametrize("name", PROCESSORS)
def test_a_processor_gives_its_own_result(paths, name):
    processor = getattr(transformers, name)(**PROCESSORS[name])
    images = list(map(Image.fromarray, SHAPES))
    theirs = processor(images, return_tensors="pt")
    batch = native(paths["shapes"], processor, 4)
    ours, _ = batch
    assert list(ours) == list(theirs) and batch["pixel_values"] is ours["pixel_values"]
    for key, values in theirs.items():
        assert (ours[key].shape, ours[key].dtype) == (values.shape, values.dtype)
        gaps = (ours[key] - values).abs().float()
        assert gaps.max() <= 0.08 and gaps.mean() < 0.007, key
    one, expected = stoker.Dataset(paths["shapes"], processor)[2][0], processor(images[2])
    assert type(one) is type(expected)
    assert_near(one["pixel_values"][0], expected["pixel_values"][0], 0.007)


def test_a_function_around_a_processor_is_seen_through(paths):
    processor = transformers.CLIPImageProcessor()
    for transform in (
        lambda image: processor(image, return_tensors="pt")["pixel_values"][0],
        lambda image: processor(images=image, return_tensors="pt").pixel_values.squeeze(0),
    ):
        theirs = transform(Image.fromarray(IMAGE))
        assert_near(native(paths["plain"], transform)[0][0], theirs, 0.007)
        assert_near(stoker.Dataset(paths["plain"], transform)[0][0], theirs, 0.007)


def test_a_processor_without_steps_runs_in_python(paths):
    processor = transformers.DetrImageProcessor(size={"height": 32, "width": 48})
    with pytest.warns(UserWarning, match="DetrImageProcessor has no step"):
        ours, _ = next(iter(stoker.Loader(paths["shapes"], processor, 4, dtype="float32")))
    theirs = processor(list(map(Image.fromarray, SHAPES)), return_tensors="pt")
    assert set(ours) == set(theirs) and all(ours[key].dtype == theirs[key].dtype for key in theirs)
    assert all(torch.equal(ours[key], theirs[key]) for key in theirs)


def test_a_processor_reduces_a_segmentations_labels(paths):
    processor = transformers.SegformerImageProcessor(size=IMAGE.shape[:2], do_reduce_labels=True)
    theirs = processor(IMAGE, CLASSES, return_tensors="pt")["labels"]
    assert torch.equal(native(paths["boxes"], processor).target, theirs)


def test_timms_naflex_gives_its_collators_batch(paths):
    timm = pytest.importorskip("timm.data")
    transform = timm.create_transform(naflex=True, patchify=True, max_seq_len=40, patch_size=8)
    collate = timm.naflex_dataset.NaFlexCollator(40)
    theirs, _ = collate([(transform(Image.fromarray(image)), 0) for image in SHAPES])
    ours, _ = native(paths["shapes"], transform, 4)
    assert_near(ours["patches"], theirs["patches"], 0.007)
    assert all(torch.equal(ours[key], theirs[key]) for key in ("patch_coord", "patch_valid"))


def test_the_budgets_give_the_processors_sizes(out):
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize
    from transformers.models.siglip2 import image_processing_siglip2 as siglip

    rng = random.Random(0)
    sizes = [(rng.randint(9, 400), rng.randint(9, 400)) for _ in range(200)] + [(42, 70), (500, 2)]
    stoker.pack([{"image": np.zeros((*size, 3), np.uint8)} for size in sizes], out)

    def sizes_after(step, count):
        dataset = stoker.Dataset(out, pipeline=[step])
        return [dataset[index][0].size[::-1] for index in range(count)]

    pixels = stoker.steps.ResizeToPixels(min_pixels=3136, max_pixels=30000)
    assert sizes_after(pixels, 201) == [smart_resize(*size, 28, 3136, 30000) for size in sizes[:-1]]
    expected = [siglip.get_image_size_for_max_num_patches(*size, 16, 64) for size in sizes]
    assert sizes_after(stoker.steps.ResizeToPatches([64]), 202) == expected
    with pytest.raises(stoker.DataError, match="over 200 times"):
        sizes_after(pixels, 202)


def test_patches_have_one_length_in_a_batch_and_refuse_what_has_none(paths):
    steps = [
        stoker.steps.ResizeToPatches([9, 30], 4),
        stoker.steps.FormatPatches(4, lengths=[9, 30]),
    ]
    loader = stoker.Loader(paths["shapes"], steps, 2, samples=40, seed=0)
    assert {tuple(images.shape) for images, _ in loader} == {(2, 9, 48), (2, 30, 48)}
    assert stoker.Dataset(paths["shapes"])._repr_png_() and next(iter(loader))._repr_png_() is None
    with pytest.raises(stoker.UsageError, match="multiples of 4"):
        next(iter(stoker.Loader(paths["shapes"], steps[1:])))
    with pytest.raises(stoker.UsageError, match="segmentation"):
        stoker.Loader(paths["boxes"], steps)


FIXED = {
    "posterize": lambda m: m.RandomPosterize(3, 1),
    "sharpness": lambda m: m.RandomAdjustSharpness(2.5, 1),
    "autocontrast": lambda m: m.RandomAutocontrast(1),
    "equalize": lambda m: m.RandomEqualize(1),
    "jpeg": lambda m: v2.JPEG(40),
    "aliased": lambda m: m.Resize((31, 40), antialias=False),
    "aliased cubic": lambda m: m.Resize((31, 40), v2.InterpolationMode.BICUBIC, antialias=False),
    "order": lambda m: m.RandomOrder([m.RandomInvert(1), m.RandomVerticalFlip(1)]),
}


@pytest.mark.parametrize("version", [v1, v2])
@pytest.mark.parametrize("name", FIXED)
def test_torchvisions_rarer_transforms_agree(paths, name, version):
    transform = v2.Compose([v2.PILToTensor(), FIXED[name](version)])
    assert_near(
        native(paths["plain"], transform).images[0], transform(Image.fromarray(IMAGE)), 0.4, 0.002
    )


DRAWN = {
    "imagenet": lambda: v1.AutoAugment(),
    "cifar": lambda: v2.AutoAugment(v2.AutoAugmentPolicy.CIFAR10, fill=100),
    "svhn": lambda: v2.AutoAugment(v2.AutoAugmentPolicy.SVHN),
    "augmix": lambda: v2.AugMix(severity=9),
    "short augmix": lambda: v1.AugMix(5, 2, 1, 0.4, all_ops=False),
    "perspective": lambda: v1.RandomPerspective(0.7, 0.8, fill=200),
    "elastic": lambda: v2.ElasticTransform(70.0, 2.0),
    "order": lambda: v2.RandomOrder([v2.RandomSolarize(99, 1), v2.ColorJitter((0.3, 0.6))]),
}


@pytest.mark.parametrize("name", DRAWN)
def test_torchvisions_rarer_draws_agree_in_distribution(paths, name):
    torch.manual_seed(0)
    transform = v2.Compose([v2.CenterCrop((40, 48)), DRAWN[name]()])
    theirs = [np.asarray(transform(Image.fromarray(IMAGE))) for _ in range(600)]
    assert_same_distribution(pixels_of(native(paths["plain"], transform, 600)), theirs)


@pytest.mark.parametrize("move", [v2.RandomPerspective(0.6, 1), v2.ElasticTransform(90.0)])
def test_annotations_stay_on_their_pixels_through_a_distortion(out, move):
    image = np.repeat(CLASSES[..., None] * 80, 3, 2)
    points = np.array([[[30, 24, 2]], [[85, 55, 2]], [[7, 79, 2]]], np.float32)
    masks = [number == CLASSES for number in (1, 2, 3)]
    fields = {
        "boxes": BOXES,
        "keypoints": points,
        "masks": masks,
        "segmentation": Image.fromarray(CLASSES),
    }
    stoker.pack([{"image": image, **fields}], out)
    batch = native(out, stoker.Pipeline(move).with_steps(stoker.steps.FormatMasks()), 20)
    assert (batch["boxes"] - torch.tensor(BOXES)).abs().mean() > 0.5
    for row, classes in enumerate(batch["segmentation"]):
        assert ((batch.images[row, 0] / 80).round() != classes).float().mean() < 0.02
        for number, (x, y, _) in enumerate(batch["keypoints"][row, :2, 0].int(), 1):
            assert classes[y, x] == number and torch.equal(
                batch["masks"][row, number - 1].bool(), classes == number
            )
            left, top, right, bottom = batch["boxes"][row, number - 1].round().int()
            assert (classes[top:bottom, left:right] == number).sum() > 0.85 * (
                classes == number
            ).sum()
    with pytest.raises(stoker.UsageError, match="cannot follow a blend"):
        stoker.Loader(out, v2.AugMix())


@pytest.mark.parametrize("crop", [v1.FiveCrop(30), v1.TenCrop((31, 40)), v2.TenCrop(9, True)])
def test_five_and_ten_crops_agree(paths, crop):
    normalize = v1.Normalize([0.5] * 3, [0.25] * 3)
    stacks = [
        v1.Lambda(lambda crops: torch.stack([v1.ToTensor()(one) for one in crops])),
        lambda crops: torch.stack([normalize(one) for one in crops]),
    ]
    stacked = v1.Compose([crop, *stacks])
    assert_near(native(paths["plain"], stacked).images[0], stacked(Image.fromarray(IMAGE)), 1e-5)
    views, _ = native(paths["plain"], crop)
    for ours, theirs in zip(views, crop(Image.fromarray(IMAGE)), strict=True):
        assert np.array_equal(ours[0].permute(1, 2, 0), theirs)


class Preset:
    def __init__(self, *transforms):
        self.transforms = v2.Compose(transforms)

    def __call__(self, image, target):
        return self.transforms(image, target)


class CropTop(v2.Transform):
    def transform(self, value, params):
        return v2.functional.crop(value, 0, 0, 20, 100)


def test_a_preset_of_an_image_and_its_target_is_seen_through(paths):
    preset = Preset(v2.ToImage(), v2.RandomHorizontalFlip(1), CropTop())
    image, mask = preset(Image.fromarray(IMAGE), tv_tensors.Mask(CLASSES))
    with pytest.warns(UserWarning, match="CropTop has no step"):
        loader = stoker.Loader(paths["boxes"], preset)
    assert loader.pipeline.steps[0]["step"] == "horizontal_flip"
    for source in (loader, DataLoader(stoker.Dataset(paths["boxes"], preset))):
        images, masks = next(iter(source))
        assert torch.equal(images[0], image) and np.array_equal(masks[0], mask)
    with pytest.raises(stoker.UsageError, match="does not take an image alone"):
        stoker.Loader(paths["boxes"], Preset(lambda image, target: (image.rotate(9), target)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("wrap", [lambda step: step, stoker.photometric])
def test_a_lambda_of_albumentations_changes_the_mask_if_it_has_a_function(tmp_path, wrap):
    with stoker.Writer(tmp_path / "a.lmdb") as writer:
        writer.add(image=IMAGE, segmentation=CLASSES)
    for function, wanted in ((None, CLASSES), (lambda mask, **_: mask + 7, CLASSES + 7)):
        compose = A.Compose([wrap(A.Lambda(mask=function)), A.HorizontalFlip(p=1)])
        [batch] = stoker.Loader(tmp_path / "a.lmdb", compose, workers=0)
        assert np.array_equal(batch.target[0], wanted[:, ::-1])
        assert np.array_equal(stoker.Dataset(tmp_path / "a.lmdb", compose)[0][1], wanted[:, ::-1])
    with pytest.raises(stoker.UsageError, match="list of steps"):
        stoker.Dataset(tmp_path / "a.lmdb", compose, pipeline=[stoker.steps.HorizontalFlip()])[0]
