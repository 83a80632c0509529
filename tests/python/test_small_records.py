"""Columns that are read without their pictures, and records that are held in memory."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import run

import stoker
from stoker import steps


def work_of_reading(action):
    """The bytes that it reads, and its system calls for that."""

    def figures():
        return np.array(
            re.findall(r"(?:rchar|syscr): (\d+)", Path("/proc/self/io").read_text()), int
        )

    before = figures()
    action()
    return figures() - before


def damage(path, text, occurrence=0):
    content = path.read_bytes()
    with path.open("r+b") as file:
        file.seek([found.start() for found in re.finditer(text, content)][occurrence])
        file.write(b"#")


@pytest.fixture
def captioned(noise, out):
    fields = [stoker.Field("image", "image"), stoker.Field("caption", "text", optional=True)]
    with stoker.Writer(out, fields=[*fields, stoker.Field("score", dtype="float32")]) as writer:
        for n in range(300):
            caption = {"caption": f"caption {n}."} if n % 7 else {}
            writer.add(f"{n}.jpg", image=noise / f"{n % 20}.jpg", score=n / 2, **caption)
    return out


CAPTIONS = [f"caption {n}." if n % 7 else None for n in range(300)]


def test_columns_and_filters_read_no_pictures(captioned):
    dataset = stoker.Dataset(captioned)

    def read():
        assert dataset.column("caption") == CAPTIONS
        assert dataset.subset([299, 3, 257]).column("score").tolist() == [149.5, 1.5, 128.5]
        assert dataset.filter(lambda row: row["score"] > 148.9).keys == ["298.jpg", "299.jpg"]

    assert work_of_reading(read)[0] < 0.02 * captioned.stat().st_size


def test_a_damaged_column_gives_way_to_the_records_and_fails_verification(captioned):
    damage(captioned, rb"caption 8\.caption 9\.")
    assert stoker.Dataset(captioned).column("caption") == CAPTIONS
    assert "column" in run("stoker", "verify", captioned, status=1).stderr


@pytest.fixture
def rows(out):
    fields = [
        stoker.Field("ids", dtype="int32", shape=(64,)),
        stoker.Field("pair", dtype="int64", shape=(2, 2)),
    ]
    with stoker.Writer(out, fields=fields) as writer:
        for n in range(5000):
            writer.add(f"row {n}.", ids=np.arange(n, n + 64), pair=np.full((2, 2), n))
    return out


def epoch_of(loader):
    visited = []
    for batch in loader:
        assert np.array_equal(batch["ids"], np.add.outer(batch.indices, np.arange(64)))
        assert np.array_equal(batch["pair"][:, 1, 1], batch.indices)
        visited += list(batch.indices)
    return visited


@pytest.mark.parametrize("bound", [None, 100_000])
def test_small_records_cost_no_reads_once_they_are_held(rows, bound, monkeypatch):
    if bound:
        monkeypatch.setenv("STOKER_MEMORY_CACHE_BYTES", str(bound))
    loader = stoker.Loader(rows, batch_size=100, shuffle=True, tensors="numpy")
    assert sorted(epoch_of(loader)) == list(range(5000))
    calls = work_of_reading(lambda: epoch_of(loader))[1]
    assert calls > 4000 if bound else calls < 100


@pytest.mark.parametrize("shuffle", [False, True])
def test_damage_costs_only_its_own_record(rows, shuffle):
    damage(rows, rb"row 1234\.")
    options = {"batch_size": 100, "shuffle": shuffle, "tensors": "numpy"}
    with pytest.raises(stoker.DataError, match="1234"):
        epoch_of(stoker.Loader(rows, **options))
    with pytest.warns(UserWarning, match="1234"):
        visited = epoch_of(stoker.Loader(rows, on_error="skip", **options))
    assert set(range(5000)) - set(visited) == {1234}


def test_a_held_file_that_is_cut_short_gives_an_error(rows):
    loader = stoker.Loader(rows, batch_size=100, shuffle=True, tensors="numpy")
    epoch_of(loader)
    os.truncate(rows, 1 << 16)
    with pytest.raises(stoker.Error, match=rows.name):
        epoch_of(loader)


@pytest.mark.parametrize("side", [5, 8, 17, 28, 32, 33, 100])
@pytest.mark.parametrize("channels", [1, 3])
def test_small_arrays_keep_their_pixels_through_crops_and_flips(out, side, channels):
    images = np.random.default_rng(0).integers(0, 256, (40, side, side, channels), np.uint8)
    with stoker.Writer(out) as writer:
        for image in images:
            writer.add(image=image)
    assert images[0, :, :, 0].tobytes() in out.read_bytes()
    recipe = [steps.Pad(4, 4, 4, 4, fill=(9, 9, 9)), steps.RandomCrop(side, side)]
    recipe += [steps.HorizontalFlip(), steps.VerticalFlip(0.5)]
    [batch] = stoker.Loader(out, recipe, 40, tensors="numpy")
    padded = np.pad(images, [(0, 0), (4, 4), (4, 4), (0, 0)], constant_values=9)
    for made, image, placement in zip(batch.images, padded, batch.placements, strict=True):
        (a, _, c), (_, e, f), _ = placement.transform
        centres = np.arange(side) + 0.5
        columns, lines = (((centres - by) / sign + 4).astype(int) for sign, by in ((a, c), (e, f)))
        assert (made == image[lines][:, columns].transpose(2, 0, 1)).all()
