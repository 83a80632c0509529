"""--fast, and images with more bits or bands than a picture has."""

import ctypes
import ctypes.util
import io
import json
import struct
import warnings

import lmdb
import numpy as np
import pytest
import tifffile
from conftest import ROOT, json_lines, picture, run, save_pictures, saved, tiff
from PIL import Image

import stoker
from stoker import steps


def samples(dtype, channels, width=300, height=200, seed=0):
    y, x, band = np.ogrid[:height, :width, :channels]
    noise = np.random.default_rng(seed).integers(0, 9, (height, width, channels))
    values = 3 * x * (band + 1) + 50 * y + noise
    return (values / 7 - 99 if dtype == "float32" else values).astype(dtype)


def only_image(path, pipeline="decode", **options):
    return next(iter(stoker.Loader(path, pipeline, seed=0, tensors="numpy", **options))).images[0]


def info(path):
    return json.loads(run("stoker", "info", path, "--json").stdout)


def write(path, *images, **options):
    with warnings.catch_warnings(action="ignore"), stoker.Writer(path, **options) as writer:
        for image in images:
            writer.add(image=image)
    return path


def turned(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(picture(260, 150), format, exif=exif)


PHOTO = picture(260, 150)
WITH_ALPHA = Image.merge("RGBA", [*PHOTO.split(), picture(260, 150, 1).convert("L")])
FILES = {
    "PNG": saved(PHOTO, "PNG"),
    "grey PNG": saved(PHOTO.convert("L"), "PNG"),
    "PNG with alpha": saved(WITH_ALPHA, "PNG"),
    "one-bit PNG": saved(PHOTO.convert("1"), "PNG"),
    "palette PNG": saved(PHOTO.quantize(12), "PNG", bits=4),
    "palette PNG with alpha": saved(WITH_ALPHA.quantize(40), "PNG"),
    "turned PNG": turned("PNG"),
    "16-bit PNG": saved(Image.fromarray(samples("uint16", 1)[..., 0]), "PNG"),
    "GIF": saved(PHOTO, "GIF"),
    "BMP": saved(PHOTO, "BMP"),
    "PPM": saved(PHOTO, "PPM"),
    "12-bit PGM": b"P5 300 200 4095 " + (samples("uint16", 1) % 4096).astype(">u2").tobytes(),
    "lossless WebP": saved(WITH_ALPHA, "WEBP", lossless=True, exact=True),
    "JPEG 2000": saved(WITH_ALPHA, "JPEG2000"),
    "CMYK TIFF": saved(PHOTO.convert("CMYK"), "TIFF"),
    "tiled TIFF": tiff(samples("uint16", 3), photometric="rgb", tile=(48, 32), compression="zlib"),
    "TIFF of planes": tiff(
        samples("uint16", 13).transpose(2, 0, 1), photometric="minisblack", planarconfig="separate"
    ),
    "progressive JPEG": saved(PHOTO, "JPEG", progressive=True),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_keeps_its_pixels_and_its_samples(kind, tmp_path):
    file = FILES[kind]
    plain, fast = write(tmp_path / "a", file), write(tmp_path / "b", file, fast=True)
    assert info(plain)["format_version"] == 1
    assert info(fast)["format_version"] > 1
    # A loader refuses these files, which are dim or have further bands, unless it is told more.
    is_unusual = kind in ("16-bit PNG", "tiled TIFF", "TIFF of planes")
    said = {"samples": "uint8"} if is_unusual else {}
    gray = {"color": "gray"}
    if kind == "TIFF of planes":
        said = gray = {"samples": "uint8", "channels": 3}
    for pipeline in (
        stoker.Pipeline("decode", **said),
        stoker.Pipeline("imagenet-train", **said),
        stoker.Pipeline([steps.RandomCrop(40, 30)], apply_exif=False, **said | gray),
        stoker.Pipeline([steps.Resize(90, 70, "bicubic")], **said | {"samples": "uint16"}),
    ):
        assert np.array_equal(only_image(fast, pipeline), only_image(plain, pipeline))
    stored = stoker.Dataset(fast).record(0)["image"]
    assert stored[:3] in (b"\x89PN", b"II*", b"\xff\xd8\xff")
    assert np.array_equal(stoker.decode_samples(stored), stoker.decode_samples(file))
    assert np.array_equal(stoker.decode_image(stored), stoker.decode_image(file))
    dataset = stoker.Dataset(fast, pipeline=stoker.Pipeline(**said) if is_unusual else None)
    assert np.array_equal(dataset[0][0], stoker.decode_image(file, channels=said.get("channels")))
    if "alpha" in kind or kind in ("lossless WebP", "JPEG 2000"):
        assert np.array_equal(
            Image.open(io.BytesIO(stored)), Image.open(io.BytesIO(file)).convert("RGBA")
        )


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("channels", [1, 2, 4, 13])
def test_any_samples_are_delivered_and_exported_as_they_were_given(dtype, channels, tmp_path, out):
    given = samples(dtype, channels)
    write(out, given, fast=True)
    crop = [steps.Crop(100, 120, 150, 40), steps.HorizontalFlip(1)]
    pipeline = stoker.Pipeline(crop, samples=dtype, channels=channels)
    for layout in ("channels_first", "channels_last"):
        image = only_image(out, pipeline, memory_format=layout)
        assert image.dtype == dtype
        assert np.array_equal(image.transpose(1, 2, 0), given[120:160, 100:250][:, ::-1])

    run("stoker", "export", out, tmp_path / "files")
    (line,) = json_lines((tmp_path / "files/metadata.jsonl").read_text())
    path = tmp_path / "files" / line["file_name"]
    assert path.suffix == (".tif" if dtype == "float32" or channels == 13 else ".png")
    if path.suffix == ".tif":
        assert np.array_equal(np.atleast_3d(tifffile.imread(path)), given)
    elif dtype == "uint8" or channels == 1:  # Pillow cuts other PNGs to 8 bits
        assert np.array_equal(np.atleast_3d(Image.open(path)), given)
    run("folder2lmdb", tmp_path / "files", tmp_path / "again", "--fast")
    assert info(tmp_path / "again")["fingerprint"] == info(out)["fingerprint"]


def test_bands_are_resized_and_normalised_each_by_itself(out):
    given = samples("uint16", 6)
    write(out, given)
    mean, std = np.arange(6) * 900.0, np.arange(6) + 50.0
    pipeline = stoker.Pipeline([steps.Resize(77, 51, "bicubic")], samples="float32", channels=6)
    image = only_image(out, pipeline.with_steps(steps.Normalize(mean, std)))
    for band in range(6):
        resized = Image.fromarray(given[..., band].astype(np.float32)).resize(
            (77, 51), Image.BICUBIC
        )
        assert np.allclose(image[band], (np.asarray(resized) - mean[band]) / std[band], atol=1e-3)
    wide = stoker.Pipeline([steps.Normalize([0.25], [0.5])], samples="uint16", channels=6)
    wanted = (given.transpose(2, 0, 1) / 65535 - 0.25) / 0.5
    assert np.allclose(only_image(out, wide), wanted, atol=1e-6)
    assert np.allclose(only_image(out, wide, dtype="float16"), wanted, atol=1e-3)
    assert np.array_equal(only_image(out, wide, dtype="uint16"), given.transpose(2, 0, 1))
    assert np.array_equal(
        stoker.Dataset(out, pipeline=stoker.Pipeline(samples="uint16", channels=6))[0][0], given
    )


def test_signed_samples_and_pictures_come_in_the_type_asked_for():
    heights = samples("uint16", 1).astype(np.int16)[..., 0] - 5000
    assert np.array_equal(stoker.decode_samples(tiff(heights))[..., 0], heights)
    for file in (FILES["PNG"], FILES["grey PNG"], saved(PHOTO, "JPEG")):
        pixels = stoker.decode_image(file)
        assert np.array_equal(stoker.decode_image(file, samples="uint16"), pixels * np.uint16(257))
        assert np.array_equal(stoker.decode_image(file, samples="float32"), pixels)


def test_samples_that_cannot_be_had_are_refused_by_name(out):
    with pytest.warns(match='floats.*samples="float32"'), stoker.Writer(out) as writer:
        writer.add("a.tif", image=samples("float32", 2))
    with pytest.raises(stoker.DataError, match=r'a\.tif.*floating.*samples="float32"'):
        only_image(out, stoker.Pipeline(channels=1))
    with pytest.raises(stoker.DataError, match="float32 in 2 channels, and 4 are asked for"):
        only_image(out, stoker.Pipeline(samples="float32", channels=4))
    with pytest.raises(stoker.DataError, match="in colour"):
        stoker.decode_image(FILES["PNG"], channels=1)
    with pytest.raises(stoker.UsageError, match=r"color_jitter: .*uint16 in 3 channels"):
        stoker.Loader(out, stoker.Pipeline([stoker.steps.ColorJitter()], samples="uint16"))
    with pytest.raises(stoker.UsageError, match="one value or 4"):
        stoker.Pipeline("imagenet-train", channels=4)
    with pytest.raises(stoker.UsageError, match="delivered as uint8"):
        stoker.Loader(out, stoker.Pipeline(samples="uint16", channels=2), dtype="uint8")


def test_the_summary_counts_slow_records_and_names_the_flag(tmp_path, out):
    source = save_pictures(tmp_path / "images", "a.jpg", "b.png", "c.png")
    (source / "d.jpg").write_bytes(FILES["progressive JPEG"])
    assert "slow     3 take about" in (said := run("folder2lmdb", source, out).stdout)
    assert "--fast" in said
    assert stoker.Dataset(out).record("b.png")["image"] == (source / "b.png").read_bytes()
    assert "  slow " not in run("folder2lmdb", source, out, "--fast", "--force").stdout
    assert info(out)["indexed"] == 2
    summary = stoker.pack(source, tmp_path / "again")
    assert (summary.slow, summary.slowdown > 2) == (3, True)
    (source / "e.webp").write_bytes(saved(PHOTO, "WEBP"))
    assert (
        "e.webp: it stays as it is" in run("folder2lmdb", source, out, "--fast", "--force").stderr
    )


def test_a_warning_that_many_records_share_is_counted(tmp_path, out):
    for number in range(25):
        tifffile.imwrite(
            tmp_path / f"{number}.tif", samples("uint8", 5, 9, 9), planarconfig="contig"
        )
    lines = run("folder2lmdb", tmp_path, out).stderr.splitlines()
    assert len(lines) == 11 and "15 more records" in lines[-1] and "5 bands" in lines[-1]


def test_records_in_pieces_are_shuffled_rescued_and_converted_whole(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (4, 320, 330, 3), np.uint8)
    for number, pixels in enumerate(noise):
        (tmp_path / f"images/{number}").mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / f"images/{number}/a.bmp")
    run("folder2lmdb", tmp_path / "images", tmp_path / "a", "--fast", "--shuffle")
    run("folder2lmdb", tmp_path / "a", tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    run("folder2lmdb", tmp_path / "a", tmp_path / "c", "--layout", "pickle")
    for name in "ac":
        assert all(
            np.array_equal(image, noise[label]) for image, label in stoker.Dataset(tmp_path / name)
        )
    run("stoker", "export", tmp_path / "a", tmp_path / "files")
    assert np.array_equal(Image.open(tmp_path / "files/2/a.png"), noise[2])


def test_a_large_image_is_shrunk_in_strips_to_the_same_pixels(out):
    small = samples("float32", 2, 512, 512)
    large = small.repeat(8, 0).repeat(8, 1)  # 128 MiB
    write(out, large, fast=True)
    pipeline = stoker.Pipeline(
        [steps.Resize(301, 307), steps.VerticalFlip(1)], samples="float32", channels=2
    )
    wanted = Image.fromarray(large[..., 1]).resize((301, 307), Image.BILINEAR)
    assert np.allclose(only_image(out, pipeline)[1, ::-1], wanted, rtol=1e-5, atol=1e-3)


def test_the_real_photos_keep_their_pixels_in_less_room(data, out):
    photos = sorted((data / "photos-png").glob("*.png"))
    stoker.pack(data / "photos-png", out, fast=True)
    assert out.stat().st_size < 0.95 * sum(photo.stat().st_size for photo in photos)
    for photo, (image, _) in zip(photos, stoker.Dataset(out), strict=True):
        assert np.array_equal(image, Image.open(photo).convert("RGB"))


def library(name):
    found = ctypes.util.find_library(name)
    if not found:
        pytest.skip(f"lib{name} is not installed")
    return ctypes.CDLL(found)


def test_the_manual_is_enough_to_read_a_record_in_pieces():
    xxh3, unpack = library("xxhash").XXH3_64bits_withSeed, library("zstd").ZSTD_decompress
    xxh3.restype, xxh3.argtypes = (
        ctypes.c_uint64,
        [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64],
    )
    unpack.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2
    path = ROOT / "tests/data/v2/layers.lmdb"
    with (
        lmdb.open(str(path), subdir=False, readonly=True, lock=False) as file,
        file.begin() as read,
    ):
        value = read.get(bytes(8))
    checksum, width, _, key_bytes = struct.unpack_from("<QIII", value)
    head, seed = struct.unpack_from("<IQ", value, 20 + key_bytes)
    assert width >> 31 and xxh3(value[8:head], head - 8, 0) == checksum
    body = b""
    for number, at in enumerate(range(head, len(value), 4104)):
        piece = value[at : at + 4104]
        assert xxh3(piece, len(piece) - 8, seed + number) == int.from_bytes(piece[-8:], "little")
        body += piece[:-8]
    field, rest, front = struct.unpack_from("<HII", value, 32 + key_bytes)
    tiles = value[42 + key_bytes :][:front] + body[:rest]
    _, width, height, side, _, bands, size, colors, _ = struct.unpack_from("<8sIIHHBBBB", tiles)
    assert (field, bands, size, colors) == (0, 3, 2, 3)

    ends = [0, *struct.unpack_from(f"<{(front - 24) // 4}I", tiles, 24)]
    image = np.empty((bands, height, width), np.uint16)
    corners = [(y, x) for y in range(0, height, side) for x in range(0, width, side)]
    for (y, x), begin, end in zip(corners, ends[:-1], ends[1:], strict=True):
        tile = image[:, y : y + side, x : x + side]
        plain = ctypes.create_string_buffer(tile.nbytes)
        assert (
            unpack(plain, tile.nbytes, tiles[front + begin : front + end], end - begin)
            == tile.nbytes
        )
        low, high = np.frombuffer(plain, np.uint8).reshape(2, *tile.shape).astype(int)
        folded = low + 256 * high
        residuals = np.where(folded % 2 == 0, folded // 2, -(folded + 1) // 2)
        residuals[[0, 2]] += residuals[1]
        tile[:] = residuals.cumsum(1).cumsum(2) % 65536
    wanted = stoker.decode_samples(stoker.Dataset(path).record(0)["image"])
    assert np.array_equal(image.transpose(1, 2, 0), wanted)


def test_a_jpeg_in_coefficient_tiles_is_its_own_file_by_every_way_out(tmp_path):
    file = saved(PHOTO, "JPEG", quality=95) + b"a trailer"
    path = tmp_path / "a.lmdb"
    with stoker.Writer(path) as writer:
        writer.add("a.jpg", image=file, label=0)
    assert (info(path)["format_version"], info(path)["indexed"]) == (3, 1)
    dataset = stoker.Dataset(path)
    assert np.array_equal(dataset[0][0], Image.open(io.BytesIO(file)))
    run("stoker", "export", path, tmp_path / "files")
    assert [one.read_bytes() for one in (tmp_path / "files").glob("*.jpg")] == [file]
    for number, flags in enumerate([[], ["--no-index"], ["--fast"], ["--layout", "pickle"]]):
        run("folder2lmdb", path, tmp_path / f"{number}.lmdb", *flags)
        assert stoker.Dataset(tmp_path / f"{number}.lmdb").record(0)["image"] == file
    assert info(tmp_path / "1.lmdb")["format_version"] == 1
    run("folder2lmdb", tmp_path / "1.lmdb", tmp_path / "converted.lmdb")
    assert (tmp_path / "converted.lmdb").read_bytes() == (tmp_path / "0.lmdb").read_bytes()
    for pipeline in ("imagenet-train", stoker.Pipeline("imagenet-eval", samples="float32")):
        tiled, plain = (
            next(iter(stoker.Loader(one, pipeline, 1, seed=0))).images
            for one in (path, tmp_path / "1.lmdb")
        )
        assert np.array_equal(tiled, plain)
