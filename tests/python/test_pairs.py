"""Layers: further images of a record, from each kind of source to the batch."""

import io
import json
import tarfile

import numpy as np
import pytest
import tifffile
import torch
from conftest import dump, picture, run, saved
from PIL import Image, ImageOps
from torchvision.transforms import v2

import stoker
from stoker import steps

NAMES = ["day/0001", "day/0002", "night/0001"]


def depth_of(number):
    y, x = np.ogrid[:48, :64]
    return (1000 * number + 64 * y + x).astype(np.uint16)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path)


@pytest.fixture
def scene(tmp_path):
    for number, name in enumerate(NAMES):
        save(tmp_path / f"rgb/{name}.jpg", picture(seed=number))
        save(tmp_path / f"depth/{name}.png", depth_of(number))
    return tmp_path


def first_batch(path, pipeline, size=3, **options):
    return next(iter(stoker.Loader(path, pipeline, size, tensors="numpy", **options)))


def check_depths(path):
    depth = first_batch(path, [steps.HorizontalFlip(1)])["depth"]
    assert depth.dtype == np.uint16
    assert np.array_equal(depth[:, 0], [depth_of(number)[:, ::-1] for number in range(3)])


@pytest.mark.parametrize("flags", [[], ["--fast"], ["--workers", "0", "--resume"]])
def test_a_folder_is_paired_by_name(scene, out, flags):
    done = run("folder2lmdb", scene / "rgb", out, "--layer", f"depth={scene}/depth", *flags)
    assert "depth (layer of 1 uint16)" in done.stdout and done.stderr == ""
    check_depths(out)
    assert ("version 3" if "--fast" in flags else "version 2") in run("stoker", "info", out).stdout
    assert dump(out)[2]["key"] == "night/0001.jpg"
    run("stoker", "verify", out)


def test_a_list_a_table_and_a_dataset_give_layers_too(scene, out):
    pairs = [(f"rgb/{name}.jpg", f"depth/{name}.png") for name in NAMES]
    (scene / "pairs.txt").write_text("".join(f"{a} {b}\n" for a, b in pairs))
    (scene / "pairs.csv").write_text("depth,left\n" + "".join(f"{b},{a}\n" for a, b in pairs))
    (scene / "in.jsonl").write_text(
        "".join(json.dumps({"image": f"rgb/{name}.jpg", "depth": name}) + "\n" for name in NAMES)
    )
    stoker.pack(scene / "depth", scene / "depth.lmdb", fast=True)
    stoker.pack(scene / "rgb", scene / "rgb.lmdb")
    for source, layers in [
        ("pairs.txt", ["depth"]),
        ("pairs.csv", {"depth": None}),
        ("in.jsonl", {"depth": scene / "depth"}),
        ("rgb.lmdb", {"depth": scene / "depth.lmdb"}),
    ]:
        stoker.pack(scene / source, out, layers=layers, overwrite=True)
        check_depths(out)


@pytest.mark.parametrize(
    ("file", "header", "line", "layer"),
    [
        ("a.txt", "", "{image} {depth}", "depth"),
        ("a.txt", "# image, depth\n", '{image}, "{depth}"', "depth"),
        ("a.txt", "", "{image}\t{depth}", "target"),
        ("a.csv", "Image,Depth\n", "{image},{depth}", "depth"),
        ("a.csv", "input,target\n", "{image},{depth}", "target"),
    ],
)
def test_a_named_partner_wins_over_one_of_the_same_name(scene, out, file, header, line, layer):
    for number, name in enumerate(NAMES):
        save(scene / f"depth/true depth {number}.png", depth_of(number + 5))
        header += line.format(image=f"rgb/{name}.jpg", depth=f"true depth {number}.png") + "\n"
    (scene / file).write_text(header)
    stoker.pack(scene / file, out, layers={layer: scene / "depth"})
    assert list(stoker.Dataset(out).fields) == ["image", layer]
    assert np.array_equal(first_batch(out, "decode")[layer][:, 0], [depth_of(n) for n in (5, 6, 7)])


def test_further_values_of_a_list_need_their_names(scene, out):
    (scene / "a.txt").write_text("".join(f"rgb/{n}.jpg depth/{n}.png 518.8\n" for n in NAMES))
    assert (
        "--columns" in run("folder2lmdb", scene / "a.txt", out, "--layer", "depth", status=1).stderr
    )
    stoker.pack(scene / "a.txt", out, layers=["depth"], columns=["depth", "focus"])
    check_depths(out)


def test_files_and_arrays_within_a_source_become_layers(scene, out):
    with (
        tarfile.open(scene / "a.tar", "w") as tar,
        stoker.Writer(
            scene / "a.lmdb", [stoker.Field("depth", dtype="uint16", shape=(48, 64))]
        ) as writer,
    ):
        for number, name in enumerate(NAMES):
            tar.add(scene / f"depth/{name}.png", f"{number}.depth.png")
            tar.add(scene / f"rgb/{name}.jpg", f"{number}.rgb.jpg")
            writer.add(image=picture(seed=number), depth=depth_of(number))
    for source in ("a.tar", "a.lmdb"):
        stoker.pack(scene / source, out, layers=["depth"], overwrite=True)
        check_depths(out)


def test_a_split_is_paired_with_its_own_part(scene, out):
    for kind in ("rgb", "depth"):
        (scene / f"{kind}s").mkdir()
        (scene / kind).rename(scene / f"{kind}s/val")
    stoker.pack(scene / "rgbs", out, split="val", layers={"depth": scene / "depths"})
    check_depths(out)


def test_partners_at_two_factors_are_not_chosen_between(scene, out):
    save(scene / "small/0001x2.png", depth_of(0)[::2, ::2])
    save(scene / "small/0001x4.png", depth_of(0)[::4, ::4])
    with pytest.raises(stoker.DataError, match=r"both .*0001x2\.png and 0001x4\.png"):
        stoker.pack(scene / "rgb/night", out, layers={"lr": scene / "small"})


@pytest.mark.filterwarnings("ignore:.*EXIF turns")
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_layer_that_copies_a_turned_image_is_resized_like_it(out, kind):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 2, (30, 42), np.uint8) * 255)
    with stoker.Writer(out, layers=["copy"]) as writer:
        for turn in range(1, 9):
            exif = Image.Exif()
            exif[274] = turn
            file = saved(noise.convert("RGB"), kind, exif=exif)
            writer.add(image=file, copy=stoker.decode_image(file))
    for name in ("bilinear", "bicubic", "lanczos"):
        batch = first_batch(out, [steps.Resize(51, 37, name)], 8)
        assert np.abs(batch.images.astype(int) - batch["copy"]).max() <= 2


def test_an_exif_turn_that_the_layer_lacks_is_named(scene, out):
    exif, layers = Image.Exif(), {"depth": scene / "depth"}
    exif[274] = 3
    picture().save(scene / "rgb/day/0002.jpg", exif=exif)
    with pytest.raises(stoker.DataError, match=r'0002\.jpg: EXIF turns it.*annotated="upright"'):
        stoker.pack(scene / "rgb", out, layers=layers)
    stoker.pack(scene / "rgb", out, layers=layers, annotated="upright")
    check_depths(out)
    exif[274] = 6
    picture().save(scene / "rgb/day/0002.jpg", exif=exif)
    with pytest.raises(stoker.DataError, match="turn it as the image's EXIF tag"):
        stoker.pack(scene / "rgb", scene / "b", layers=layers)


def test_a_grey_matte_may_be_saved_in_colour(scene, out):
    matte = Image.fromarray(depth_of(0).astype(np.uint8))
    for name in NAMES:
        save(scene / f"matte/{name}.png", matte.convert("RGB" if "night" in name else "L"))
    stoker.pack(scene / "rgb", out, layers={"matte": scene / "matte"})
    assert np.array_equal(first_batch(out, "decode")["matte"][:, 0], [matte] * 3)
    save(scene / "matte/night/0001.png", picture())
    with pytest.raises(stoker.DataError, match="in 3 channels"):
        stoker.pack(scene / "rgb", scene / "b", layers={"matte": scene / "matte"})


@pytest.mark.parametrize("dtype", ["float64", "float16", "int16", "int64", "bool"])
def test_an_array_of_another_type_keeps_its_values(scene, out, dtype):
    values = (depth_of(0) % 100 - 50.0).astype(dtype)
    np.save(scene / "rgb/night/0001.npy", values)
    stoker.pack(scene / "rgb/night", out, layers={"depth": scene / "rgb/night"})
    assert np.array_equal(first_batch(out, "decode", 1)["depth"][0, 0], values)


@pytest.mark.filterwarnings("ignore:.*runs in Python")
@pytest.mark.parametrize(
    "transforms",
    [
        [ImageOps.mirror],
        [v2.Lambda(v2.functional.vflip)],
        [lambda image: ImageOps.flip(image) if np.random.random() < 0.5 else image],
        [v2.ToImage(), v2.ToDtype(torch.float32), lambda x: x * 2, lambda x: x.roll(99, 2)],
    ],
)
def test_a_transform_that_hides_its_move_is_refused(scene, out, transforms):
    stoker.pack(scene / "rgb", out, layers={"depth": scene / "depth"})
    with pytest.raises(stoker.UsageError, match="'depth' would not follow"):
        first_batch(out, v2.Compose(transforms))


@pytest.mark.filterwarnings("ignore:.*runs in Python")
def test_colours_in_python_leave_a_layer_alone_or_are_refused(scene, out):
    stoker.pack(scene / "rgb", out, layers={"depth": scene / "depth"})
    colors = v2.Compose([v2.RandomEqualize(1), v2.JPEG(30), stoker.photometric(ImageOps.invert)])
    assert np.array_equal(first_batch(out, colors)["depth"][0, 0], depth_of(0))
    with pytest.raises(stoker.UsageError, match="would not get the colours of"):
        stoker.Pipeline(colors).with_steps(stoker.step("format_layer", layer="a", color=True))


@pytest.mark.filterwarnings("ignore:.*runs in Python")
def test_a_transform_may_only_move_wide_samples(out):
    with stoker.Writer(out) as writer:
        writer.add(image=depth_of(5))
    moves = v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(1), v2.Pad(1)])
    images = first_batch(out, stoker.Pipeline(moves, samples="uint16"), 1).images
    assert np.array_equal(images[0, 0], np.pad(depth_of(5)[:, ::-1], 1))
    aliased = v2.Compose([v2.ToImage(), v2.Resize((8, 8), antialias=False)])
    images = first_batch(out, stoker.Pipeline(aliased, samples="uint16"), 1).images
    wanted = aliased(depth_of(5).astype(np.float32))
    assert np.abs(np.asarray(images[0]) - wanted.numpy()).max() <= 1
    for other in (v2.ToDtype(torch.float32), v2.Pad(1, 100), abs):
        with pytest.raises(stoker.UsageError, match="only for 8-bit RGB or grey"):
            stoker.Pipeline(v2.Compose([v2.ToImage(), other]), samples="uint16")


@pytest.mark.filterwarnings("ignore:.*floats")
def test_floats_are_shown_without_a_pipeline(tmp_path, out):
    with stoker.Writer(out) as writer:
        writer.add(image=depth_of(0).astype(np.float32))
    cell = np.asarray(Image.open(io.BytesIO(stoker.Dataset(out)._repr_png_())))[60:250, 50:250]
    assert cell[-1].mean() > cell[0].mean() + 150


def test_layers_are_exported_shown_and_packed_again(scene, out):
    stoker.pack(scene / "rgb", out, layers={"depth": scene / "depth"}, fast=True)
    run("stoker", "export", out, scene / "files")
    assert np.array_equal(Image.open(scene / "files/depth/day/0002.png"), depth_of(1))
    for source in (scene / "files", out):
        stoker.pack(source, scene / "again", fast=True, overwrite=True)
        assert (scene / "again").read_bytes() == out.read_bytes()
    (scene / "flip.json").write_text('[{"step": "vertical_flip", "probability": 1}]')
    run("stoker", "export", out, scene / "flipped", "--pipeline", scene / "flip.json")
    assert np.array_equal(Image.open(scene / "flipped/depth/1.png"), depth_of(1)[::-1])
    run("stoker", "show", out, scene / "sheet.png", "--count", 1, "--pipeline", "decode")
    cell = np.asarray(Image.open(scene / "sheet.png"))[30:250, 340:640].astype(int)
    assert cell[-1].mean() > cell[0].mean() + 150  # the depth rises towards the bottom


def test_a_changed_layer_is_packed_again_on_resuming(scene, out):
    layers = {"depth": scene / "depth"}
    save(scene / "depth/night/0001.png", depth_of(2)[:-1])
    with pytest.raises(stoker.DataError):
        stoker.pack(scene / "rgb", out, layers=layers, resume=True)
    save(scene / "depth/night/0001.png", depth_of(2))
    save(scene / "depth/day/0002.png", depth_of(1))
    with pytest.warns(match="1 records had changed"):
        assert stoker.pack(scene / "rgb", out, layers=layers, resume=True).resumed == 1
    check_depths(out)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("day/0002.png", None, ["no file in", "has its name"]),
        ("day/0002.png", depth_of(1)[:, :60], ["depth/day/0002.png", "60x48", "64x48"]),
        ("day/0002.png", depth_of(1)[::2, ::2], ["at 1/2 of the image's size"]),
        ("day/0002.png", depth_of(1).astype(np.uint8), ["uint8 in 1 channel", "layer is uint16"]),
        ("day/0002.tif", depth_of(1), ["0002.png and 0002.tif"]),
    ],
)
def test_a_partner_that_does_not_fit_is_named(scene, out, name, content, words):
    if content is None:
        (scene / "depth" / name).unlink()
    else:
        save(scene / "depth" / name, content)
    command = ["folder2lmdb", scene / "rgb", out, "--layer", f"depth={scene}/depth"]
    error = run(*command, status=1).stderr
    assert all(word in error for word in ["rgb/day/0002.jpg", "layer 'depth'", *words]), error
    assert "skipped  1" in run(*command, "--on-error", "skip").stdout


def test_no_partner_serves_twice_or_goes_unused_in_silence(scene, out):
    for name in ("0001", "0002", "0003"):
        save(scene / f"flat/{name}.png", depth_of(0))
    for on_error in ("fail", "skip"):
        with pytest.raises(stoker.DataError, match=r"both day/0001\.jpg and night/0001\.jpg"):
            stoker.pack(scene / "rgb", out, layers={"depth": scene / "flat"}, on_error=on_error)
    with pytest.warns(match=r"1 of its files belong to no image.*0003\.png"):
        stoker.pack(scene / "rgb/day", out, layers={"depth": scene / "flat"})
    with pytest.raises(stoker.UsageError, match="no such column"):
        stoker.pack(scene / "rgb", scene / "b", layers=["depth"])
    with pytest.raises(stoker.UsageError, match="does not go with layers"):
        stoker.pack(scene / "rgb", scene / "b", layers={"depth": scene / "depth"}, max_side=32)


def test_arrays_and_float_tiffs_are_partners(scene, out):
    (scene / "metres").mkdir()
    metres = depth_of(0) / np.float32(1000)
    metres[5, 7] = np.nan
    np.save(scene / "metres/0001.npy", metres)
    tifffile.imwrite(scene / "metres/0002_depth.tif", metres)
    stoker.pack(scene / "rgb/day", out, layers={"depth": scene / "metres"}, fast=True)
    batch = first_batch(out, [steps.Resize(128, 96)], 2)
    wanted = metres.repeat(2, 0).repeat(2, 1)  # depths are not blended
    assert np.array_equal(batch["depth"][:, 0], [wanted, wanted], equal_nan=True)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_super_resolution_pairs_stay_exactly_aligned(tmp_path, out, scale):
    low = np.random.default_rng(0).integers(0, 256, (110, 130, 3), np.uint8)
    save(tmp_path / "HR/0001.png", low.repeat(scale, 0).repeat(scale, 1))
    save(tmp_path / f"LR/0001x{scale}.png", low)
    run("folder2lmdb", tmp_path / "HR", out, "--fast", "--layer", f"lr={tmp_path}/LR")
    batch = first_batch(out, "super-resolution-train", 96, shuffle=True, samples=96)
    assert batch.images.shape == (96, 3, 192, 192) and batch.images.dtype == np.uint8
    assert np.array_equal(batch["lr"].repeat(scale, 2).repeat(scale, 3), batch.images)
    turns = {tuple(np.array(one.transform)[:2, :2].flat) for one in batch.placements}
    assert len(turns) == 8
    for image, placement in zip(batch.images, batch.placements, strict=True):
        x, y = np.array(placement.to_source([0, 0, 1, 1])[:2], int) // scale
        assert np.array_equal(image[:, 0, 0], low[y, x])


def test_the_writer_and_the_dataset_have_layers_as_arrays(out):
    with stoker.Writer(
        out, [stoker.Field("soft", "layer", "uint8", (1,), scale=0.5)], layers=["depth"]
    ) as writer:
        soft = np.arange(24 * 32, dtype=np.uint8).reshape(24, 32)
        writer.add(image=picture(), depth=Image.fromarray(depth_of(0)), soft=soft)
        with pytest.raises(stoker.DataError, match=r"'depth'.*missing"):
            writer.add(image=picture(), soft=soft)
        with pytest.raises(stoker.DataError, match=r"'depth'.*float32.*the layer is uint16"):
            writer.add(image=picture(), depth=depth_of(0) / 2, soft=soft)
    _, target = stoker.Dataset(out)[0]
    assert np.array_equal(target["depth"][..., 0], depth_of(0))
    _, target = stoker.Dataset(out, pipeline=[steps.Crop(8, 4, 16, 12)])[0]
    assert np.array_equal(target["soft"][..., 0], soft[2:8, 4:12])


def test_a_python_step_sees_the_layers_and_cannot_leave_them_behind(scene, out):
    stoker.pack(scene / "rgb", out, layers={"depth": scene / "depth"})

    def upside_down(image, record, rng):
        record["depth"] = record["depth"][::-1]
        return image[::-1]

    batch = first_batch(out, [stoker.custom(upside_down), steps.Crop(0, 0, 8, 8)])
    assert np.array_equal(batch["depth"][1, 0], depth_of(1)[::-1][:8, :8])
    with pytest.raises(stoker.UsageError, match=r"layer 'depth' must be uint16 \[10, 64, 1\]"):
        first_batch(out, [stoker.custom(lambda image, record, rng: image[:10])])
    albumentations = pytest.importorskip("albumentations")
    with pytest.raises(stoker.UsageError, match="layer 'depth' would not follow"):
        first_batch(out, [stoker.custom(albumentations.HorizontalFlip(p=1))])
    v2 = pytest.importorskip("torchvision.transforms.v2")
    with pytest.warns(), pytest.raises(stoker.UsageError, match="layer 'depth' would not follow"):
        first_batch(out, v2.Compose([v2.RandomRotation(9, center=(1, 1))]))
