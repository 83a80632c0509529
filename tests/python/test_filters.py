"""Each interpolation against Pillow's."""

import io

import numpy as np
import pytest
from conftest import picture
from PIL import Image, ImageDraw

import stoker
from stoker import steps

FILTERS = ["nearest", "bilinear", "bicubic", "lanczos"]


def textured(width, height):
    """It keeps away from black and white, where the order of the two passes would show."""
    noise = np.random.default_rng(1).integers(-25, 26, (height, width, 3))
    return Image.fromarray((np.asarray(picture(width, height)) // 2 + 64 + noise).astype(np.uint8))


def coloured_text():
    image = Image.new("RGB", (320, 200), (0, 0, 255))
    for y in range(0, 200, 12):
        ImageDraw.Draw(image).text((2, y), "Stoker keeps a GPU fed. " * 3, (255, 0, 0))
    return image


def stored(path, image, kind="PNG", **options):
    """Returns the image as Pillow reads it back."""
    file = io.BytesIO()
    image.save(file, kind, **options)
    with stoker.Writer(path) as writer:
        writer.add(image=file.getvalue())
    return Image.open(file)


def ours(path, recipe, count=1, **options):
    loader = stoker.Loader(
        path, stoker.Pipeline(recipe, **options), iterations=count, tensors="numpy"
    )
    return [batch.images[0].transpose(1, 2, 0).astype(int) for batch in loader]


def resized(image, size, name):
    return image.resize(size, Image.Resampling[name.upper()])


def psnr(first, second):
    return 10 * np.log10(255**2 / max(np.mean((first - np.asarray(second)) ** 2), 1e-9))


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("size", [(97, 61), (401, 333), (23, 200), (320, 11)])
def test_a_resize_is_within_two_levels_of_pillows(out, name, size):
    image = stored(out, textured(320, 200))
    (pixels,) = ours(out, [steps.Resize(*size, interpolation=name)])
    assert np.abs(pixels - resized(image, size, name)).max() <= 2


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("size", [(97, 61), (401, 333), (250, 110), (250, 111), (300, 170)])
def test_exact_gives_pillows_bytes_on_coloured_text(out, name, size):
    pytest.importorskip("PIL", minversion="13")  # Earlier ones always filter the rows first.
    image = stored(out, coloured_text(), "JPEG", subsampling="4:2:0")
    recipe = [steps.Crop(7, 9, 281, 173), steps.Resize(*size, name), steps.HorizontalFlip(1)]
    wanted = np.asarray(resized(image.crop((7, 9, 288, 182)), size, name))[:, ::-1]
    assert np.array_equal(ours(out, recipe, exact=True)[0], wanted)


@pytest.mark.parametrize("name", ["bicubic", "lanczos"])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_a_jpeg_is_close_to_pillows(out, name, subsampling):
    image = stored(out, textured(321, 203), "JPEG", subsampling=subsampling)
    for size in [(97, 61), (401, 333)]:
        assert psnr(ours(out, [steps.Resize(*size, name)])[0], resized(image, size, name)) > 48


def test_a_random_interpolation_is_bilinear_or_bicubic(out):
    stored(out, textured(90, 70))
    drawn = [one.tobytes() for one in ours(out, [steps.Resize(50, 40, "random")], 200)]
    plain = [ours(out, [steps.Resize(50, 40, name)])[0].tobytes() for name in FILTERS[1:3]]
    assert set(drawn) == set(plain)
    assert 75 < drawn.count(plain[0]) < 125


@pytest.mark.parametrize("first", FILTERS)
@pytest.mark.parametrize("second", FILTERS)
def test_a_shrink_and_an_enlargement_stay_blurred(out, first, second):
    image = stored(out, textured(160, 120))
    (pixels,) = ours(out, [steps.Resize(33, 25, first), steps.Resize(160, 120, second)])
    assert np.abs(pixels - resized(resized(image, (33, 25), first), (160, 120), second)).max() <= 3


def test_two_shrinks_fold_unless_they_are_kept_apart(out):
    image = stored(out, textured(160, 120))
    both = [steps.Resize(100, 80), steps.Resize(90, 70)]
    twice = resized(resized(image, (100, 80), "bilinear"), (90, 70), "bilinear")
    assert np.abs(ours(out, [steps.SeparateResizes(), *both])[0] - twice).max() <= 2
    assert np.abs(ours(out, both)[0] - twice).max() > 2


@pytest.mark.parametrize("name", FILTERS)
def test_a_resize_after_padding_blends_the_fill_as_pillow_does(out, name):
    padded = Image.new("RGB", (100, 90), (200, 60, 60))
    padded.paste(stored(out, textured(80, 60)), (20, 30))
    recipe = [steps.Pad(20, 30, fill=(200, 60, 60)), steps.Resize(61, 47, name)]
    assert np.abs(ours(out, recipe)[0] - resized(padded, (61, 47), name)).max() <= 2


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
def test_padding_extends_the_image_and_the_segmentation_as_numpy_does(out, mode):
    pixels = np.asarray(textured(13, 9))
    classes = np.arange(13 * 9).reshape(9, 13) % 7
    with stoker.Writer(out) as writer:
        writer.add(image=pixels, segmentation=classes, boxes=[[0, 0, 13, 9]], masks=[classes >= 0])
    recipe = [steps.Pad(30, 2, 3, 20, padding_mode=mode), steps.FormatMasks()]
    (batch,) = stoker.Loader(out, recipe, tensors="numpy")
    sides = [(2, 20), (30, 3)]
    assert np.array_equal(
        batch.images[0].transpose(1, 2, 0), np.pad(pixels, [*sides, (0, 0)], mode)
    )
    assert np.array_equal(batch["segmentation"][0], np.pad(classes, sides, mode))
    assert np.array_equal(batch["masks"][0, 0], np.pad(classes >= 0, sides))
    assert batch["boxes"].tolist() == [[[30, 2, 43, 11]]]


def test_a_warp_refuses_lanczos():
    with pytest.raises(stoker.UsageError, match="random_affine: only resizes take .* lanczos"):
        stoker.Pipeline([steps.RandomAffine(interpolation="lanczos")])
