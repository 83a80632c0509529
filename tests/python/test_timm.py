"""timm's augmentations and the presets of the papers, against their references."""

import collections
import random

import numpy as np
import pytest
from conftest import picture
from PIL import Image, ImageFilter, ImageOps

import stoker
from stoker import steps

torch = pytest.importorskip("torch")
timm_data = pytest.importorskip("timm.data")
auto_augment = pytest.importorskip("timm.data.auto_augment")
FILL = (124, 116, 104)
DRAWS = 3000


@pytest.fixture(scope="module")
def image():
    noise = np.random.default_rng(0).integers(-20, 21, (40, 48, 3))
    return Image.fromarray((np.asarray(picture(48, 40)) * 0.8 + noise).astype(np.uint8))


@pytest.fixture(scope="module")
def path(image, tmp_path_factory):
    path = tmp_path_factory.mktemp("timm") / "one.lmdb"
    with stoker.Writer(path, classes=list("abcd")) as writer:
        for label in range(4):
            writer.add(image=image, label=label)
    return path


def ours(path, recipe, count):
    loader = stoker.Loader(path, recipe, 4, iterations=count // 4, tensors="numpy")
    return np.concatenate([batch.images for batch in loader]).transpose(0, 2, 3, 1).astype(float)


def theirs(transform, image, count):
    random.seed(0), np.random.seed(0), torch.manual_seed(0)
    return np.stack([np.asarray(transform(image), float) for _ in range(count)])


def distance(first, second):
    """Kolmogorov and Smirnov's, but values within a grey level of each other count as equal."""
    first, second = np.sort(first), np.sort(second)
    return max(
        (
            np.searchsorted(a, a, "right") / len(a) - np.searchsorted(b, a + 1, "right") / len(b)
        ).max()
        for a, b in [(first, second), (second, first)]
    )


def assert_alike(first, second, image):
    measures = [
        lambda x: x.mean((1, 2, 3)),
        lambda x: x.std((1, 2, 3)),
        lambda x: x.std(3).mean((1, 2)),
        lambda x: np.abs(x - np.asarray(image)).mean((1, 2, 3)),
        lambda x: np.abs(np.diff(x, axis=1)).mean((1, 2, 3)),
        lambda x: (x == FILL).all(3).mean((1, 2)) * 100,
    ]
    assert max(distance(measure(first), measure(second)) for measure in measures) < 0.05


OPERATIONS = sorted(set(auto_augment.NAME_TO_OP) - {"TranslateX", "TranslateY", "GaussianBlurRand"})


@pytest.mark.parametrize("magnitude", [0, 3, 9, 10, 14])
@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_gives_timms_pixels(path, image, name, magnitude):
    settings = {"img_mean": FILL, "interpolation": Image.Resampling.BICUBIC, "magnitude_max": 15}
    wanted = np.unique(
        theirs(auto_augment.AugmentOp(name, 1, magnitude, settings), image, 20), axis=0
    )
    step = steps.TimmAugment(f"rand-m{magnitude}-n1-p1-mmax15", "bicubic", operations=[name])
    made = np.unique(ours(path, [step], 20), axis=0)
    inner = np.s_[..., 6:-6, 6:-6, :] if name == "GaussianBlur" else ...  # Pillow repeats the edge
    apart = np.abs(made[:, None] - wanted[None])[inner].max((2, 3, 4))
    assert apart.min(0).max() <= 2 and apart.min(1).max() <= 2


@pytest.mark.parametrize(
    "policy",
    [
        "rand-m9-mstd0.5-inc1",
        "rand-m7-n3-p0.8",
        "rand-m12-mmax20-mstd101-inc1",
        "rand-tweights",
        "rand-m6-t3aw",
        "rand-t3a-n1-p1",
        "original-mstd0.5",
        "originalr",
        "v0",
        "v0r",
        "3a",
    ],
)
def test_a_policy_draws_as_timms_does(path, image, policy):
    is_rand = policy.startswith("rand")
    make = auto_augment.rand_augment_transform if is_rand else auto_augment.auto_augment_transform
    settings = {"img_mean": FILL, "interpolation": Image.Resampling.BICUBIC}
    transform = make(policy, settings)
    wanted = theirs(transform, image, DRAWS)
    assert_alike(ours(path, [steps.TimmAugment(policy, "bicubic")], DRAWS), wanted, image)
    assert_alike(ours(path, transform, DRAWS), wanted, image)


def test_the_comparison_tells_policies_apart(path, image):
    first, second = (ours(path, [steps.TimmAugment(f"rand-m{m}-inc1")], DRAWS) for m in (7, 9))
    with pytest.raises(AssertionError):
        assert_alike(first, second, image)


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("augmix-m3", "'augmix' is not a policy"),
        ("rand-w0", "has no part 'w'"),
        ("rand-m9-m8", "'m' twice"),
        ("rand-m9x", "'9x' in the policy is not a number"),
        ("v0-m9", "has no part 'm'"),
        ("rand-p2", "p must be"),
        ("rand-tall", "t must be"),
        ("rand-n1.5", "whole number"),
        ("", "not a policy"),
        ("rand-", "no part ''"),
    ],
)
def test_a_policy_is_refused_by_its_part(policy, words):
    with pytest.raises(stoker.UsageError, match=words):
        stoker.Pipeline([steps.TimmAugment(policy)])


def test_three_augment_draws_as_deit_does(path, image):
    from torchvision import transforms

    def blur(image):
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))

    choice = transforms.RandomChoice([transforms.Grayscale(3), ImageOps.solarize, blur])
    reference = transforms.Compose([choice, transforms.ColorJitter(0.3, 0.3, 0.3)])
    assert_alike(ours(path, [steps.ThreeAugment()], DRAWS), theirs(reference, image, DRAWS), image)


@pytest.mark.parametrize(("mode", "count"), [("pixel", 1), ("rand", 3), ("const", 2)])
def test_erasing_draws_as_timms_does(path, image, mode, count):
    from timm.data.random_erasing import RandomErasing
    from torchvision import transforms

    mean, std = np.array(timm_data.IMAGENET_DEFAULT_MEAN), np.array(timm_data.IMAGENET_DEFAULT_STD)
    erase = RandomErasing(0.7, mode=mode, max_count=count, device="cpu")
    recipe = transforms.Compose([transforms.ToTensor(), transforms.Normalize(mean, std), erase])
    wanted = theirs(recipe, image, DRAWS).transpose(0, 2, 3, 1)
    made, wanted = (
        np.rint((x * std + mean) * 255).clip(0, 255) for x in (ours(path, recipe, DRAWS), wanted)
    )
    assert_alike(made, wanted, image)


def test_mix_smooths_labels_as_timm_does(path):
    from timm.data.mixup import mixup_target

    loader = stoker.Loader(
        path, [steps.Mix(0.8, 1, label_smoothing=0.1, probability=0.7)], 4, iterations=30
    )
    for _, labels in loader:
        share = (labels[0, 0].item() - 0.025) / 0.9
        # timm pairs the two ends of a batch, and Stoker pairs neighbours.
        for row in range(4):
            wanted = mixup_target(torch.tensor([row, (row - 1) % 4]), 4, share, 0.1)[0]
            assert torch.allclose(labels[row], wanted, atol=1e-6)


def test_one_of_and_maybe_keep_their_shares(path):
    crops = [steps.CenterCrop(side, side) for side in (4, 5, 6)]
    recipe = [steps.Maybe([steps.OneOf(crops, weights=[1, 0, 3])], probability=0.8)]
    loader = stoker.Loader(path, recipe, 4, iterations=DRAWS // 4)
    sides = collections.Counter(one.height for batch in loader for one in batch.placements)
    assert {side: round(count / DRAWS, 1) for side, count in sides.items()} == {
        4: 0.2,
        6: 0.6,
        40: 0.2,
    }


def test_deit_train_is_what_timm_makes_for_deit():
    transform = timm_data.create_transform(
        160,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
    translated = stoker.Pipeline(transform).with_steps(steps.Mix(0.8, 1, label_smoothing=0.1)).steps
    for made, preset in zip(translated, stoker.Pipeline("deit-train", size=160).steps, strict=True):
        for name in set(preset) - {"policy", "operations"}:
            assert made[name] == pytest.approx(preset[name])


def test_the_presets_take_a_size(path):
    (batch,) = stoker.Loader(path, stoker.Pipeline("dinov2-train", size=112), 4)
    assert [view.shape[-1] for view in batch.views] == [112] * 2 + [49] * 8
    for name in ("clip-train", "clip-eval", "imagenet-eval"):
        assert next(iter(stoker.Loader(path, stoker.Pipeline(name, size=33)))).images.shape[2:] == (
            33,
            33,
        )
    with pytest.raises(stoker.UsageError, match="'decode' takes no size"):
        stoker.Pipeline("decode", size=3)
    with pytest.raises(stoker.UsageError, match="only a preset takes a 'size'"):
        stoker.Pipeline([], size=3)
