"""The image that a Dataset gives to code of the user's, against Pillow's own of the same file."""

import copy
import io
import pickle
import random

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageOps

import stoker
from stoker import _core
from stoker._data.lazy_image import _pillows_way_to_resize

NAMES = ["0.jpg", "1.png", "2.webp", "3.jpg"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lazy") / "images"
    (folder / "a").mkdir(parents=True)
    for number, name in enumerate(NAMES):
        noise = np.random.default_rng(number).integers(0, 256, (60, 75, 3), np.uint8)
        image = Image.fromarray(noise).resize((301, 240), Image.BICUBIC)
        (image.convert("L") if number == 3 else image).save(folder / "a" / name)
    stoker.pack(folder, folder.with_suffix(".lmdb"))
    return folder


def pair(folder, index=0):
    ours = stoker.Dataset(folder.with_suffix(".lmdb"))[index][0]
    return ours, Image.fromarray(np.asarray(Image.open(folder / "a" / NAMES[index]).convert("RGB")))


@pytest.fixture
def draws(monkeypatch):
    _pillows_way_to_resize()
    shapes, draw = [], _core.draw_image

    def noting(file, moves):
        pixels = draw(file, moves)
        shapes.append(pixels.shape)
        return pixels

    monkeypatch.setattr(_core, "draw_image", noting)
    return shapes


def random_move(rng, size):
    left, top = (rng.randint(-9, side - 1) for side in size)
    box = (left, top, rng.randint(left + 1, size[0] + 9), rng.uniform(top + 1, size[1] + 9))
    new_size, shape = (rng.randint(1, 330), rng.randint(1, 330)), rng.choice([None, 0, 1, 2, 3, 4])
    method = rng.choice([0, 1, 0, 1, 2])
    return rng.choice(
        [
            lambda image: image.crop(box),
            lambda image: image.resize(new_size, shape),
            lambda image: image.transpose(method),
            lambda image: image.convert("RGB"),
        ]
    )


@pytest.mark.parametrize("index", range(len(NAMES)))
def test_any_crops_resizes_and_flips_give_pillows_very_bytes(folder, index):
    for seed in range(150):
        rng = random.Random(seed)
        images = pair(folder, index)
        for _ in range(2):  # both come from one image
            ours, theirs = images
            for _ in range(rng.randint(1, 5)):
                move = random_move(rng, theirs.size)
                ours, theirs = move(ours), move(theirs)
            assert np.array_equal(ours, theirs), seed


def test_only_what_is_used_is_drawn(folder, draws):
    image = pair(folder)[0]
    small = ImageOps.mirror(image.convert("RGB").crop((8, 8, 108, 58)).resize((20, 10)))
    assert (small.size, small.mode, draws) == ((20, 10), "RGB", [])
    small.getpixel((0, 0)), small.tobytes()
    assert draws == [(10, 20, 3)]
    assert type(small) is Image.Image


def test_a_file_without_tiles_is_not_decoded_for_each_crop(folder, draws):
    image = pair(folder, 2)[0]
    for left in range(9):
        image.crop((left, 0, 50, 50)).load()
    assert len(draws) == 2


def changed(change):
    return lambda image: (change(image), image)[1]


def saved(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return Image.open(file)


USES = {
    "pickle": lambda image: pickle.loads(pickle.dumps(image)),
    "deepcopy": copy.deepcopy,
    "copy": copy.copy,
    "array": lambda image: Image.fromarray(np.array(image)[::-1]),
    "grey": lambda image: image.convert("L"),
    "filter": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    "enhance": lambda image: ImageEnhance.Contrast(image).enhance(1.5),
    "chops": lambda image: ImageChops.add(image.copy(), image.copy()),
    "fit": lambda image: ImageOps.fit(image, (40, 40)),
    "pad": lambda image: ImageOps.pad(image, (40, 40)),
    "exif": ImageOps.exif_transpose,
    "rotate": lambda image: image.rotate(20).crop((1, 1, 9, 9)),
    "box": lambda image: image.resize((9, 9), box=(1.5, 2, 70, 80)),
    "empty": lambda image: image.crop((5, 5, 5, 9)),
    "thumbnail": changed(lambda image: image.thumbnail((30, 30), reducing_gap=None)),
    "draw": changed(lambda image: ImageDraw.Draw(image).line((0, 0, 99, 99), "red")),
    "paste": changed(lambda image: image.paste(image.crop((0, 0, 50, 50)), (20, 20))),
    "alpha": changed(lambda image: image.putalpha(9)),
    "core": lambda image: image._new(image.im.copy()),
    "save": saved,
}


@pytest.mark.parametrize("name", USES)
def test_it_behaves_as_an_image(folder, name):
    ours, theirs = (USES[name](image).crop() for image in pair(folder))
    assert (ours.mode, ours.size, ours.tobytes()) == (theirs.mode, theirs.size, theirs.tobytes())


def test_it_compares_as_an_image_and_keeps_apart_from_its_crops(folder):
    ours, theirs = pair(folder)
    assert isinstance(ours, Image.Image) and {Image.Image: 1}.get(type(ours)) == 1
    assert ours.copy() == theirs and theirs == ours.copy() and ours.copy() == ours.copy()
    assert ours.copy() != ImageOps.mirror(theirs)
    assert not np.asarray(ours).flags.writeable and np.array(ours).flags.writeable
    part = ours.crop((0, 0, 9, 9))
    ours.paste("red", (0, 0, 9, 9))
    assert part == theirs.crop((0, 0, 9, 9)) and np.asarray(ours)[0, 0].tolist() == [255, 0, 0]
    assert b"stoker" not in pickle.dumps(pair(folder)[0])
    for wrong in (lambda image: image.crop((9, 0, 1, 5)), lambda image: image.resize((0, -5))):
        with pytest.raises(ValueError):
            wrong(pair(folder)[0])
