"""Transforms of torchvision's and timm's, handed to a Loader."""

import pickle

import numpy as np
import pytest
from conftest import picture
from PIL import Image

import stoker
from stoker import steps

torch = pytest.importorskip("torch")
v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")
tv_tensors = pytest.importorskip("torchvision.tv_tensors")
MODE = v1.InterpolationMode
NORMALIZE = v1.Normalize([0.5, 0.4, 0.3], [0.25, 0.5, 0.3])
pytestmark = pytest.mark.filterwarnings("error:.*has no step")


@pytest.fixture(scope="module")
def image():
    noise = np.random.default_rng(0).integers(-9, 10, (70, 90, 3))
    return Image.fromarray((np.asarray(picture(90, 70)) * 0.8 + 25 + noise).astype(np.uint8))


@pytest.fixture(scope="module")
def path(image, tmp_path_factory):
    path = tmp_path_factory.mktemp("translation") / "one.lmdb"
    with stoker.Writer(path) as writer:
        writer.add(image=image, label=0)
    return path


def ours(path, transform, count=1, **options):
    return torch.cat(
        [batch.images for batch in stoker.Loader(path, transform, iterations=count, **options)]
    )


def assert_same(path, image, transform, levels=2, share=1.0):
    made, wanted = ours(path, transform)[0], transform(image)
    wanted = v1.functional.pil_to_tensor(wanted) if isinstance(wanted, Image.Image) else wanted
    assert (made.dtype, made.shape) == (wanted.dtype, wanted.shape)
    level = max(float(wanted.max()) - float(wanted.min()), 1e-3) / 150
    level = level if wanted.is_floating_point() else max(level, 1)
    assert ((made.float() - wanted.float()).abs() <= levels * level).float().mean() >= share


FIXED = {
    "resize": lambda t: [t.Resize((30, 50), MODE.BICUBIC)],
    "short side": lambda t: [t.Resize(40, MODE.LANCZOS, max_size=45), t.CenterCrop((20, 60))],
    "nearest": lambda t: [t.Resize([33], MODE.NEAREST)],
    "blurred": lambda t: [t.Resize(12), t.Resize(70)],
    "twice": lambda t: [t.Resize(60), t.Resize(55)],
    "whole crop": lambda t: [t.RandomResizedCrop((20, 30), (1, 1), (9 / 7, 9 / 7))],
    "padded crop": lambda t: [t.RandomCrop((76, 94), (1, 2, 3, 4), fill=(9, 99, 199))],
    "reflected crop": lambda t: [t.RandomCrop((78, 98), 4, padding_mode="reflect")],
    "pad": lambda t: [t.Pad((3, 7), padding_mode="edge"), t.Pad(2, 77)],
    "flips": lambda t: [t.RandomHorizontalFlip(1), t.RandomVerticalFlip(1)],
    "jitter": lambda t: [t.ColorJitter(contrast=(1.3, 1.3))],
    "grey": lambda t: [
        t.Resize(30),
        t.Grayscale(),
        t.PILToTensor(),
        t.ConvertImageDtype(torch.float32),
        t.Normalize([0.5], [0.5]),
    ],
    "three greys": lambda t: [t.Grayscale(3)],
    "blur": lambda t: [t.GaussianBlur(5, 1.5), t.RandomInvert(1), t.RandomGrayscale(1)],
    "solarize": lambda t: [v1.ToTensor(), t.RandomSolarize(0.4, 1)],
    "nested": lambda t: [
        t.RandomApply([t.Compose([t.RandomChoice([t.Resize(20), t.Resize(30)], [0, 1])])], 1)
    ],
    "after normalize": lambda t: [
        v1.ToTensor(),
        NORMALIZE,
        t.Pad(3, 0.5),
        t.RandomHorizontalFlip(1),
        t.Normalize([0.1] * 3, [2] * 3),
    ],
    "and back": lambda t: [t.PILToTensor(), t.ToPILImage(), t.CenterCrop(9)],
}


@pytest.mark.parametrize("library", [v1, v2])
@pytest.mark.parametrize("name", FIXED)
def test_the_steps_give_the_transforms_result(path, image, library, name):
    assert_same(path, image, library.Compose(FIXED[name](library)))


@pytest.mark.parametrize("library", [v1, v2])
def test_rotations_go_the_transforms_way(path, image, library):
    assert_same(path, image, library.RandomRotation((20, 20), MODE.BICUBIC, fill=9))
    assert_same(
        path, image, library.RandomAffine((20, 20), None, (1.2, 1.2), (5, 5, 9, 9), MODE.BICUBIC)
    )
    assert_same(path, image, library.RandomRotation((20, 20)), share=0.98)


def test_v2_and_a_models_own_transform(path, image):
    from torchvision.models import ResNet50_Weights

    for scale in (True, False):
        assert_same(
            path,
            image,
            v2.Compose(
                [
                    v2.RGB(),
                    v2.ToImage(),
                    v2.Resize(30),
                    v2.ToDtype(torch.float32, scale),
                    v2.ToPureTensor(),
                ]
            ),
        )
    assert_same(path, image, v2.ScaleJitter((40, 50), (1, 1)))
    assert_same(path, image, v2.RandomShortestSize(40, 48))
    assert_same(path, image, torch.nn.Sequential(v2.CenterCrop(30), torch.nn.Identity()))
    assert_same(path, image, ResNet50_Weights.DEFAULT.transforms())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"crop_mode": "squash"},
        {"crop_mode": "border"},
        {"input_size": (3, 32, 48)},
        {"normalize": False},
        {"is_training": True, "no_aug": True},
    ],
)
def test_timms_fixed_transforms(path, image, options):
    create = pytest.importorskip("timm.data").create_transform
    assert_same(
        path,
        image,
        create(**{"input_size": 48, "interpolation": "bicubic", "crop_pct": 0.9, **options}),
    )


def test_the_random_transforms_keep_their_parameters():
    recipe = v2.Compose(
        [
            v2.RandomPhotometricDistort(p=0.3),
            v2.RandomZoomOut(9, (1, 2), 0.4),
            v2.RandomIoUCrop(0.4, trials=7),
            v2.SanitizeBoundingBoxes(3),
            v2.RandAugment(3, 5, 11),
            v2.TrivialAugmentWide(7),
            v2.RandomAffine(0, (0.1, 0.2)),
            v2.ToImage(),
            v2.ToDtype(torch.float32, True),
            NORMALIZE,
            v2.RandomErasing(0.2, value="random"),
            v2.ConvertBoundingBoxFormat("CXCYWH"),
        ]
    )
    shown = str(stoker.Pipeline(recipe)).splitlines()
    wanted = [
        "probability=0.3",
        "scale=[1.0, 2.0], fill=[9, 9, 9], probability=0.4",
        "trials=7",
        "min_size=3.0",
        "count=3, magnitude=5, bins=11",
        "bins=7",
        "translate_x=[-0.1, 0.1], translate_y=[-0.2, 0.2]",
        "mode='pixel', deviation=[63.75, 127.5, 76.5]",
        "format='cxcywh'",
        "normalize(mean=[0.5,",
    ]
    assert [words for words, line in zip(wanted, shown, strict=True) if words not in line] == []


def test_a_random_crop_pads_only_if_the_transform_would(path):
    assert ours(path, v1.RandomCrop(80, pad_if_needed=True)).shape[2:] == (80, 80)
    with pytest.raises(stoker.DataError, match="90x70 it is too small"):
        ours(path, v1.RandomCrop(80))


class Mirror(v1.CenterCrop):
    def forward(self, image):
        return super().forward(image).transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def with_more(transform):
    transform.novelty = 1
    return transform


IN_PYTHON = {
    "equalize has no step, so": [
        v1.CenterCrop(40),
        v1.functional.equalize,
        v1.CenterCrop(20),
        v1.ToTensor(),
    ],
    "Mirror has no step": [Mirror(30)],
    "its interpolation is hamming": [v1.Resize(30, MODE.HAMMING)],
    "NEAREST on a tensor": [v1.PILToTensor(), v1.Resize(20, MODE.NEAREST), v1.CenterCrop(9)],
    "its expand is True": [v2.RandomRotation((30, 30), expand=True)],
    "its center is": [v1.RandomAffine((9, 9), center=(1, 1))],
    "kernel_size is not square": [v1.GaussianBlur((3, 9), 2)],
    "each side must be": [v1.Pad(-4)],
    "its parameter novelty": [with_more(v1.CenterCrop(9))],
    "after the values are rescaled": [v1.ToTensor(), NORMALIZE, v1.ColorJitter((2, 2))],
    "its dtype is torch.float16": [v2.ToImage(), v2.ToDtype(torch.float16, True)],
    "what follows it: Normalize": [
        v1.CenterCrop(9),
        v1.ToTensor(),
        v1.Lambda(torch.sqrt),
        NORMALIZE,
    ],
    "number of channels": [v1.RandomSolarize(99, 1), v1.Grayscale(), v1.ToTensor()],
    "copy has no step": [np.copy, v1.ToTensor()],
    "invert has no step": [v1.RandomApply([v1.functional.invert], 1), v1.ToTensor()],
}


@pytest.mark.parametrize("words", IN_PYTHON)
def test_what_has_no_step_runs_in_python_with_one_warning(path, image, words):
    with pytest.warns(UserWarning, match=r"ms a sample") as caught:
        assert_same(path, image, v1.Compose(IN_PYTHON[words]))
    assert [words in str(one.message) for one in caught] == [True]
    assert caught[0].filename == __file__


BY_TYPE = {tv_tensors.Image: (123, 117, 104), Image.Image: 50, "others": 9}


@pytest.mark.parametrize(
    "before", [[], [v2.ToImage()], [v2.PILToTensor()], [v2.ToImage(), v2.ToPureTensor()]], ids=str
)
def test_a_parameter_that_differs_by_type_is_looked_up_as_torchvision_does(path, image, before):
    assert_same(path, image, v2.Compose([*before, v2.Pad(4, BY_TYPE)]))
    with pytest.warns(UserWarning, match="expand is True"):
        turn = v2.RandomRotation((45, 45), expand=True, fill=BY_TYPE)
        assert_same(path, image, v2.Compose([*before, turn]))


@pytest.mark.filterwarnings("ignore:scale was set")
def test_a_dtype_that_differs_by_type_has_a_step(path, image):
    to_floats = v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, scale=True)
    assert_same(path, image, v2.Compose([v2.ToImage(), to_floats, NORMALIZE]))
    assert_same(path, image, v2.Compose([v2.PILToTensor(), to_floats]))


@pytest.mark.parametrize(
    "transform",
    [
        v2.RandomRotation((45, 45)),
        v2.CenterCrop(30),
        v2.RandomCrop(28, 4, fill=7),
        v2.Compose([v2.Pad(2, {tv_tensors.Mask: 255, "others": 0}), v2.Pad(3)]),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_a_segmentation_is_filled_as_torchvision_fills_it(out, transform):
    ones = np.ones((20, 20), np.uint8)
    with stoker.Writer(out) as writer:
        writer.add(image=picture(20, 20), segmentation=ones)
    _, wanted = transform(picture(20, 20), tv_tensors.Mask(ones))
    for recipe in (transform, stoker.Pipeline(transform).with_steps(steps.FormatMasks())):
        (batch,) = stoker.Loader(out, recipe)
        assert torch.equal(batch["segmentation"][0], wanted.long())


def test_images_of_unequal_sizes_are_padded_only_if_asked_or_annotated(tmp_path):
    for name, fields in {"plain": {"label": 0}, "boxes": {"boxes": [[0, 0, 9, 9]]}}.items():
        with stoker.Writer(tmp_path / name) as writer:
            writer.add(image=picture(40, 20), **fields)
            writer.add(image=picture(20, 40), **fields)
    pipeline = pickle.loads(pickle.dumps(stoker.Pipeline(v2.Resize(10))))
    for recipe in (v2.Resize(10), pipeline.with_steps(steps.HorizontalFlip())):
        with pytest.raises(stoker.UsageError, match=r"plain: .*20x10 .* 10x20 .*FormatPadding"):
            list(stoker.Loader(tmp_path / "plain", recipe, 2))
    assert len(list(stoker.Loader(tmp_path / "plain", pipeline, 1))) == 2
    for name, recipe in [
        ("plain", pipeline.with_steps(steps.FormatPadding())),
        ("boxes", pipeline),
    ]:
        (batch,) = stoker.Loader(tmp_path / name, recipe, 2)
        assert batch.images.shape == (2, 3, 20, 20)


def test_a_change_to_the_transform_takes_effect_in_the_next_loop_or_is_refused(path):
    transform = v2.Compose([v2.CenterCrop(30)])
    loader = stoker.Loader(path, transform)
    of_pipeline = stoker.Loader(path, stoker.Pipeline(transform).with_steps(steps.VerticalFlip()))
    assert [batch.images.shape[2] for batch in [*loader, *of_pipeline]] == [30, 30]
    transform.transforms.append(v2.Resize(20))
    assert [batch.images.shape[2] for batch in loader] == [20]
    transform.transforms[1].size = [10]
    assert [batch.images.shape[2] for batch in loader] == [10]
    with pytest.raises(stoker.UsageError, match="has changed .* set_pipeline"):
        list(of_pipeline)


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ([v1.ToTensor()], "as one Compose"),
        (lambda image, record, rng: image, r"to stoker.custom\(\)"),
        (v1.Compose([v1.ToTensor]), "is a class"),
        (v2.Compose([v2.MixUp()]), "works on batches"),
    ],
)
def test_a_likely_mistake_is_named(recipe, words):
    with pytest.raises(stoker.UsageError, match=words):
        stoker.Pipeline(recipe)
