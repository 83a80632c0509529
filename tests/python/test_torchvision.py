"""Each step against torchvision.transforms.v2 on uint8 tensors."""

import numpy as np
import pytest
from conftest import picture

import stoker
from stoker import step

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")
tv = pytest.importorskip("torchvision.tv_tensors")
F = v2.functional
BILINEAR = v2.InterpolationMode.BILINEAR
FILL = [200, 30, 90]


class Scene:
    """One picture with two boxes, as both libraries take it."""

    def __init__(self, folder, width, height):
        noise = np.random.default_rng(0).integers(-12, 13, (height, width, 3))
        pixels = (np.asarray(picture(width, height)) + noise).astype(np.uint8)
        boxes = np.array([[0.3, 0.35, 0.62, 0.7], [0.1, 0.1, 0.4, 0.3]]) * [
            width,
            height,
            width,
            height,
        ]
        masks = np.zeros((2, height, width), np.uint8)
        for mask, (x1, y1, x2, y2) in zip(masks, boxes.astype(int), strict=True):
            mask[y1:y2, x1:x2] = 1
        point = [0.45 * width, 0.52 * height]
        self.path = folder / "scene.lmdb"
        with stoker.Writer(self.path, classes=list("ab")) as writer:
            for label in range(2):
                writer.add(
                    image=pixels,
                    label=label,
                    boxes=boxes,
                    masks=masks,
                    keypoints=[[[*point, 2]]] * 2,
                )
        self.image = tv.Image(torch.from_numpy(pixels).permute(2, 0, 1))
        # The keypoint goes as a box of no size: torchvision's own count pixels' centres.
        self.boxes, self.point = (
            tv.BoundingBoxes(
                torch.tensor(values, dtype=torch.float32),
                format="XYXY",
                canvas_size=(height, width),
            )
            for values in (boxes, [point * 2])
        )
        self.masks = tv.Mask(torch.from_numpy(masks))

    def ours(self, steps, count=1, batch_size=1):
        return list(stoker.Loader(self.path, steps, batch_size, iterations=count))


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("scene"), 150, 110)


def difference(ours, theirs):
    assert ours.shape == theirs.shape
    return (ours.int() - theirs.int()).abs().float()


def fixed(value):
    return [value, value]


def padded(edges):
    return lambda x: F.pad(x, edges, 0 if isinstance(x, tv.Mask) else FILL)


def affine(**options):
    return lambda x: F.affine(
        x, 25, [15, -11], 1.2, [10, -5], fill=0 if isinstance(x, tv.Mask) else FILL, **options
    )


AFFINE = dict(
    degrees=fixed(25),
    translate_x=fixed(0.1),
    translate_y=fixed(-0.1),
    scale=fixed(1.2),
    shear_x=fixed(10),
    shear_y=fixed(-5),
    fill=FILL,
)
GEOMETRY = [
    ([step("resize", width=64, height=200)], lambda x: F.resize(x, [200, 64])),
    ([step("resize_short_side", size=70, max_size=80)], lambda x: F.resize(x, 70, max_size=80)),
    ([step("random_short_side", sizes=[70], max_size=90)], lambda x: F.resize(x, [66, 90])),
    (
        [step("scale_jitter", width=100, height=100, scale=fixed(0.8))],
        lambda x: F.resize(x, [58, 80]),
    ),
    (
        [step("letterbox", width=75, height=80, fill=FILL)],
        lambda x: padded([0, 12, 0, 13])(F.resize(x, [55, 75])),
    ),
    ([step("crop", x=40, y=-9, width=130, height=80)], lambda x: F.crop(x, -9, 40, 80, 130)),
    ([step("center_crop", width=61, height=134)], lambda x: F.center_crop(x, [134, 61])),
    ([step("pad", left=1, top=20, right=3, bottom=4, fill=FILL)], padded([1, 20, 3, 4])),
    (
        [step("pad", left=99, top=50, right=70, fill=FILL), step("resize", width=90, height=70)],
        lambda x: F.resize(padded([99, 50, 70, 0])(x), [70, 90]),
    ),
    ([step("horizontal_flip", probability=1)], F.horizontal_flip),
    ([step("vertical_flip", probability=1)], F.vertical_flip),
    ([step("random_affine", **AFFINE)], affine()),
    ([step("random_affine", interpolation="bilinear", **AFFINE)], affine(interpolation=BILINEAR)),
]


@pytest.mark.parametrize(
    ("steps", "theirs"), GEOMETRY, ids=[case[0][0]["step"] for case in GEOMETRY]
)
def test_geometry_with_fixed_parameters(scene, steps, theirs):
    (batch,) = scene.ours([*steps, step("format_masks")])
    error = difference(batch.images[0], theirs(scene.image))
    if steps[0]["step"] == "random_affine":  # the picture's outline is blended another way
        assert error.quantile(0.98) <= 1
    else:
        assert error.max() <= 2
    assert torch.allclose(batch["boxes"][0], theirs(scene.boxes), atol=0.01)
    assert torch.allclose(batch["keypoints"][0, 0, 0, :2], theirs(scene.point)[0, :2], atol=0.01)
    # torchvision's nearest resize takes a pixel's corner, so an edge may move by one.
    masks = theirs(scene.masks).float()
    grown, shrunk = (
        sign * torch.nn.functional.max_pool2d(sign * masks, 3, 1, 1) for sign in (1, -1)
    )
    assert ((shrunk <= batch["masks"][0]) & (batch["masks"][0] <= grown)).all()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *(
            (
                step("color_jitter", **{name: fixed(value)}),
                lambda x, name=name, value=value: getattr(F, f"adjust_{name}")(x, value),
            )
            for name, values in dict(
                brightness=(0.4, 1.7),
                contrast=(0.4, 1.7),
                saturation=(0.3, 2.5),
                hue=(-0.5, -0.07, 0.31),
            ).items()
            for value in values
        ),
        (step("grayscale", probability=1), lambda x: F.rgb_to_grayscale(x, 3)),
        (step("solarize", threshold=100, probability=1), lambda x: F.solarize(x, 100)),
        (
            step("gaussian_blur", kernel_size=23, sigma=fixed(0.7)),
            lambda x: F.gaussian_blur(x, 23, 0.7),
        ),
        (
            step("gaussian_blur", kernel_size=5, sigma=fixed(3)),
            lambda x: F.gaussian_blur(x, 5, 3.0),
        ),
    ],
)
def test_colour_with_fixed_parameters(scene, ours, theirs):
    assert difference(scene.ours([ours])[0].images[0], theirs(scene.image)).max() <= 1


@pytest.mark.parametrize("name", list(v2.RandAugment._AUGMENTATION_SPACE))
@pytest.mark.parametrize("magnitude", [9, 26])
def test_each_operation_of_rand_augment(scene, name, magnitude):
    own_name = "".join(f"_{c.lower()}" if c.isupper() else c for c in name)[1:]
    ours = step(
        "rand_augment",
        count=1,
        magnitude=magnitude,
        operations=[own_name],
        interpolation="bilinear",
    )
    theirs = v2.RandAugment(1, magnitude, interpolation=BILINEAR)
    theirs._AUGMENTATION_SPACE = {name: theirs._AUGMENTATION_SPACE[name]}
    torch.manual_seed(0)
    both_signs = [theirs(scene.image) for _ in range(8)]
    share = 0.97 if name.startswith(("Shear", "Rotate")) else 1
    for batch in scene.ours([ours], 4):
        assert min(difference(batch.images[0], image).quantile(share) for image in both_signs) <= 1


def assert_same_distribution(ours, theirs):
    """Two-sample Kolmogorov-Smirnov on each column, at about one in 100,000."""
    ours, theirs = np.array(ours, float), np.array(theirs, float)
    for column in range(ours.shape[1]):
        a, b = np.sort(ours[:, column]), np.sort(theirs[:, column])
        points = np.concatenate([a, b])
        # Values that differ by rounding alone count as equal.
        gap = max(
            (np.searchsorted(x, points - 0.02) - np.searchsorted(y, points + 0.02)).max()
            for x, y in ((a, b), (b, a))
        )
        assert gap / len(a) < 2.5 * np.sqrt(2 / len(a)), f"column {column}"


SSD = v2.Compose([v2.RandomIoUCrop(), v2.SanitizeBoundingBoxes(labels_getter=None)])
RANDOM = [
    (step("random_resized_crop", width=20, height=20), v2.RandomResizedCrop(20)),
    (
        step("random_crop", width=50, height=20, padding=3),
        v2.RandomCrop((20, 50), 3, pad_if_needed=True),
    ),
    (
        step("random_short_side", sizes=[10, 20, 30], max_size=35),
        v2.RandomShortestSize([10, 20, 30], 35),
    ),
    (step("scale_jitter", width=40, height=40), v2.ScaleJitter((40, 40))),
    (step("zoom_out"), v2.RandomZoomOut()),
    (step("iou_crop"), SSD),
    (step("horizontal_flip", probability=0.3), v2.RandomHorizontalFlip(0.3)),
    (step("vertical_flip"), v2.RandomVerticalFlip()),
    (
        step(
            "random_affine",
            degrees=[-30, 10],
            translate_x=[-0.2, 0.2],
            translate_y=[-0.1, 0.1],
            scale=[0.7, 1.1],
            shear_x=[-9, 9],
        ),
        v2.RandomAffine([-30, 10], (0.2, 0.1), (0.7, 1.1), 9),
    ),
    (
        step(
            "color_jitter",
            brightness=[0.6, 1.4],
            contrast=[0.6, 1.4],
            saturation=[0.6, 1.4],
            hue=[-0.1, 0.1],
        ),
        v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
    ),
    (step("photometric_distort"), v2.RandomPhotometricDistort()),
    (step("grayscale"), v2.RandomGrayscale()),
    (step("gaussian_blur", kernel_size=9), v2.GaussianBlur(9)),
    (step("rand_augment"), v2.RandAugment()),
    (step("trivial_augment_wide"), v2.TrivialAugmentWide()),
    (step("random_erasing", fill=[0, 0, 0]), v2.RandomErasing()),
]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("small"), 40, 30)


@pytest.mark.parametrize(("ours", "theirs"), RANDOM, ids=[case[0]["step"] for case in RANDOM])
def test_random_parameters_follow_the_same_distribution(small, ours, theirs):
    moves = RANDOM.index((ours, theirs)) < 9

    def features(image, boxes):
        if moves:
            return [*image.shape[1:], len(boxes), *boxes[0].tolist()]
        pixels = np.asarray(image) / 25
        return [
            *pixels.mean((1, 2)),
            pixels.std(),
            pixels[:, :15].mean(),
            pixels[:, :, :20].mean(),
            np.abs(np.diff(pixels)).mean() * 5,
        ]

    torch.manual_seed(0)
    wanted = [
        theirs(small.image, small.boxes) if moves else (theirs(small.image), None)
        for _ in range(1500)
    ]
    got = [(batch.images[0], batch["boxes"][0]) for batch in small.ours([ours], 1500)]
    assert_same_distribution(
        [features(*pair) for pair in got], [features(*pair) for pair in wanted]
    )


def test_mixing_follows_the_same_distribution(small):
    theirs = v2.RandomChoice(
        [v2.MixUp(alpha=0.2, num_classes=2), v2.CutMix(alpha=1.0, num_classes=2)]
    )
    torch.manual_seed(0)
    wanted = [theirs(torch.zeros(2, 3, 30, 40), torch.arange(2))[1][0] for _ in range(3000)]
    got = [batch.labels[0] for batch in small.ours([step("mix")], 3000, batch_size=2)]
    assert_same_distribution(torch.stack(got).numpy() * 20, torch.stack(wanted).numpy() * 20)
