"""Each shard reads only its share of a source, and a finished one is left as it is."""

import gzip
import json
import re
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import run, save_pictures, saved
from packing import records_of
from PIL import Image
from source_files import tar_of

import stoker

RECORDS = 600
CLASSES = ["ant", "bee", "cat"]


def bytes_read():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


@pytest.fixture(scope="module")
def samples():
    """Each has a key, an image of about 20 KB, and a class. They are sorted by class."""
    pixels = np.random.default_rng(0).integers(0, 256, (RECORDS, 128, 128, 3), np.uint8)
    return [
        (f"{'x' * (i % 3 * 60)}{i:04}", saved(Image.fromarray(one), quality=95), CLASSES[i // 200])
        for i, one in enumerate(pixels)
    ]


def write_folder(folder, samples):
    for key, image, name in samples:
        (folder / name).mkdir(exist_ok=True)
        (folder / name / f"{key}.jpg").write_bytes(image)
        (folder / name / f"{key}.txt").write_text(f"A caption of {key}. " * 20)


def write_tars(folder, samples, files=2, compress=bytes, ending="tar"):
    for number in range(files):
        own = samples[number * len(samples) // files : (number + 1) * len(samples) // files]
        members = {}
        for key, image, name in own:
            members |= {f"{key}.cls": name, f"{key}.jpg": image}
        (folder / f"s-{number:03}.{ending}").write_bytes(compress(tar_of(members)))


def write_compressed_tars(folder, samples):
    write_tars(folder, samples, 30, gzip.compress, "tar.gz")


def write_parquet(folder, samples, **more):
    parquet = pytest.importorskip("pyarrow.parquet")
    table = pytest.importorskip("pyarrow").table(
        {"image": [one[1] for one in samples], "label": [one[2] for one in samples], **more}
    )
    for number, start in enumerate(range(0, len(table), 300)):
        parquet.write_table(table.slice(start, 300), folder / f"{number}.parquet", row_group_size=7)


def made(write, samples, tmp_path, **more):
    (tmp_path / "in").mkdir()
    write(tmp_path / "in", samples, **more)
    return tmp_path / "in"


def pack_shards(source, folder, count, **options):
    return [
        stoker.pack(source, f"{folder}/", shard=(i, count), workers=0, progress=False, **options)
        for i in range(count)
    ]


@pytest.mark.parametrize("write", [write_folder, write_tars, write_compressed_tars, write_parquet])
def test_the_shards_of_a_plan_read_the_source_once(write, samples, tmp_path, out):
    source = made(write, samples, tmp_path)
    plan = stoker.probe(source)
    before = bytes_read()
    summaries = pack_shards(plan, tmp_path / "parts", 20)
    read = bytes_read() - before
    assert read < 1.2 * sum(file.stat().st_size for file in source.rglob("*.*"))
    assert min(one.records for one in summaries) >= 20
    assert records_of(tmp_path / "parts") == records_of(stoker.pack(source, out).output)


@pytest.mark.parametrize("write", [write_tars, write_parquet])
@pytest.mark.parametrize(("shards", "is_planned"), [(3, True), (3, False), (45, True)])
def test_shuffled_shards_hold_each_record_once_and_mix_the_classes(
    write, shards, is_planned, samples, tmp_path, out
):
    source = made(write, samples, tmp_path)
    plan = stoker.probe(source)
    before = bytes_read()
    pack_shards(plan if is_planned else source, tmp_path / "parts", shards, shuffle=True)
    if is_planned and shards == 3:  # the shuffle reads each part's first file again
        assert bytes_read() - before < 2.8 * sum(len(one[1]) for one in samples)
    labels = stoker.Dataset(tmp_path / "parts").targets
    assert np.mean(np.diff(labels) == 0) < 0.45
    whole, parts = records_of(stoker.pack(source, out).output), records_of(tmp_path / "parts")
    assert sorted(parts, key=lambda one: one["key"]) == sorted(whole, key=lambda one: one["key"])


def test_a_shard_has_the_fields_and_the_split_of_the_whole_table(samples, tmp_path, out, recwarn):
    source = made(
        write_parquet,
        samples,
        tmp_path,
        split=["val" if i % 5 == 0 or i < 30 else "train" for i in range(RECORDS)],
        note=[None if i == 299 else "a" for i in range(RECORDS)],
    )
    plan = stoker.probe(source / "0.parquet", split="train")
    plan["classes"].reverse()
    pack_shards(plan, tmp_path / "parts", 7)
    assert not recwarn.list
    whole = stoker.pack(plan, out).output
    assert records_of(tmp_path / "parts") == records_of(whole)
    assert stoker.Dataset(tmp_path / "parts").schema == stoker.Dataset(whole).schema


def test_an_edited_plan_is_surveyed_anew_until_it_is_renewed(samples, tmp_path, out, recwarn):
    plan = stoker.probe(made(write_tars, samples[:40], tmp_path))
    del plan["files"][0]
    with pytest.warns(UserWarning, match="plan was edited"):
        pack_shards(plan, tmp_path / "old", 2)
    recwarn.clear()
    pack_shards(stoker.probe(plan), tmp_path / "new", 2)
    assert not recwarn.list
    expected = records_of(stoker.pack(plan, out).output)
    assert records_of(tmp_path / "old") == records_of(tmp_path / "new") == expected


@pytest.mark.parametrize("write", [write_tars, write_parquet])
def test_a_table_that_has_changed_since_its_plan_is_refused(write, samples, tmp_path):
    source = made(write, samples[:40], tmp_path)
    plan = stoker.probe(source)
    write(source, samples[39::-1])
    with pytest.raises(stoker.DataError, match="changed since the plan was made"):
        pack_shards(plan, tmp_path / "parts", 2)


def test_a_table_of_few_sections_says_that_some_shards_are_empty(samples, tmp_path):
    plan = stoker.probe(made(write_parquet, samples[:10], tmp_path))
    with pytest.warns(UserWarning, match="only 2 sections"):
        pack_shards(plan, tmp_path / "parts", 4)
    assert len(stoker.Dataset(tmp_path / "parts")) == 10


def test_a_list_is_cut_evenly_and_shards_of_two_orders_do_not_join(tmp_path):
    save_pictures(tmp_path, *(f"{i}.jpg" for i in range(9)))
    lines = [f"{i}.jpg {i % 2}\n" for i in range(9)]
    (tmp_path / "list.txt").write_text("".join(lines))
    plan = stoker.probe(tmp_path / "list.txt")
    assert [one.records for one in pack_shards(plan, tmp_path / "parts", 3)] == [3, 3, 3]
    (tmp_path / "list.txt").write_text("".join(reversed(lines)))
    stoker.pack(tmp_path / "list.txt", tmp_path / "parts", shard=(1, 3), overwrite=True)
    with pytest.raises(stoker.DataError, match="shard 1/3 is missing"):
        stoker.Dataset(tmp_path / "parts")


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_shard_of_a_programs_dataset_makes_few_other_items(shuffle, tmp_path, out):
    class Counted:
        calls = 0

        def __len__(self):
            return 1000

        def __getitem__(self, index):
            self.calls += 1
            return {"number": index}

    dataset = Counted()
    pack_shards(dataset, tmp_path / "parts", 10, shuffle=shuffle)
    assert dataset.calls == 1000 + 10 * 64
    whole = stoker.pack(dataset, out, shuffle=shuffle, workers=2, progress=False).output
    assert records_of(tmp_path / "parts") == records_of(whole)
    stoker.pack(
        dataset, tmp_path / "parts", shard=(4, 10), shuffle=shuffle, overwrite=True, workers=2
    )
    assert records_of(tmp_path / "parts") == records_of(whole)


@pytest.mark.parametrize("write", [write_folder, write_tars])
def test_a_finished_part_is_left_as_it_is_unless_it_would_differ(write, samples, tmp_path):
    source = made(write, samples[::50], tmp_path)
    plan = tmp_path / "plan.json"
    plan.write_text(run("folder2lmdb", source, "--plan").stdout)
    command = ["folder2lmdb", plan, f"{tmp_path}/parts/", "--shard", "0/2"]
    run(*command)
    [part] = (tmp_path / "parts").iterdir()
    before = part.stat()
    assert "resumed  6" in run(*command).stdout + run(*command, "--resume").stdout

    for other in ["--quality", "50"], ["--shuffle"], ["--keep-classes", "ant"]:
        assert "another source, plan or options" in run(*command, *other, status=1).stderr
    text = plan.read_text()
    plan.write_text(json.dumps({**json.loads(text), "classes": CLASSES[::-1]}))
    assert "another source, plan or options" in run(*command, status=1).stderr
    plan.write_text(text)
    time.sleep(0.02)
    changed = min([*source.glob("ant/*.txt"), *source.glob("*.tar")])
    changed.write_bytes(changed.read_bytes())
    assert f"{changed} has changed since" in run(*command, status=1).stderr
    assert list((tmp_path / "parts").iterdir()) == [part]
    assert (part.stat().st_ino, part.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
