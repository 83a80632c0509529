"""A folder with a manifest gives what it gave without, and opens only the parts that are read."""

import codecs
import json
import os
import pickle
import shutil

import numpy as np
import pytest
from conftest import dump, run
from packing import records_of

import stoker
from storage import BLOCKS, batches, loader_of, wait_until

NAME = "stoker-manifest.json"


@pytest.fixture
def parts(noise, tmp_path):
    shutil.copytree(noise / "parts", tmp_path / "parts")
    run("stoker", "manifest", tmp_path / "parts")
    return tmp_path / "parts"


def write_part(path, labels, classes=("a", "b", "c")):
    fields = [stoker.Field(name, dtype="int64") for name in ("label", "number")]
    with stoker.Writer(path, fields, classes=list(classes), overwrite=True) as writer:
        for number, label in enumerate(labels):
            writer.add(f"{path.stem}/{number}", label=label, number=number)


def upload(store, folder, place):
    for file in folder.iterdir():
        store.put(f"{place}/{file.name}", file)


def parts_asked_for(store):
    return {request.path for request in store.requests if request.path.endswith(".lmdb")}


def test_the_records_the_orders_and_the_checkpoints_stay_the_same(noise, parts):
    assert dump(parts) == dump(parts / NAME) == dump(noise / "parts")
    assert run("stoker", "verify", parts).stdout.endswith("400 records, all sound\n")
    assert batches(parts, blocks=BLOCKS) == batches(noise / "parts", blocks=BLOCKS)
    loader_of(parts).load_state_dict(loader_of(noise / "parts").state_dict())
    dataset = pickle.loads(pickle.dumps(stoker.Dataset([parts, noise / "all.lmdb"])))
    assert dataset.targets[:400] == dataset.targets[400:]


def test_such_a_folder_is_a_source_too(noise, parts, out):
    assert records_of(stoker.pack(parts, out).output) == records_of(noise / "all.lmdb")


def test_classes_are_joined_by_name_and_a_clash_gets_no_manifest(tmp_path):
    write_part(tmp_path / "1.lmdb", [0, 1], ["a", "b"])
    write_part(tmp_path / "2.lmdb", [0, 1], ["c", "a"])
    stoker.write_manifest(tmp_path)
    dataset = stoker.Dataset(tmp_path)
    assert (dataset.classes, dataset.targets) == (["a", "b", "c"], [0, 1, 2, 0])
    assert dataset.record("2/1")["label"] == 0
    before = (tmp_path / NAME).read_text()
    stoker.pack([{"other": 1}], tmp_path / "3.lmdb", progress=False)
    with pytest.raises(stoker.DataError, match="3.lmdb: its schema clashes"):
        stoker.write_manifest(tmp_path)
    assert (tmp_path / NAME).read_text() == before


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_part_that_is_unlisted_missing_or_replaced_is_an_error(is_remote, empty_store, tmp_path):
    folder = tmp_path / "parts"
    for number in range(3):
        write_part(folder / f"{number}.lmdb", [0, 1, 2])
    stoker.write_manifest(folder)

    def opened():
        empty_store.files.clear()
        upload(empty_store, folder, "/bucket/parts")
        return stoker.Dataset("s3://bucket/parts" if is_remote else folder)

    write_part(folder / "3.lmdb", [0])
    with pytest.raises(stoker.DataError, match=r"3.lmdb: .* does not list it.*write_manifest"):
        opened()
    stoker.write_manifest(folder)
    assert len(opened()) == 10
    write_part(folder / "2.lmdb", [2, 1, 0])
    dataset = opened()
    assert dataset[3]["number"] == 0
    with pytest.raises(stoker.ReadError, match="2.lmdb.* not the file that the folder's manifest"):
        list(stoker.Loader(dataset, batch_size=2, on_error="skip", tensors="numpy"))
    (folder / "2.lmdb").unlink()
    with pytest.raises(stoker.DataError, match="2.lmdb: .* it is missing"):
        opened()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text[: len(text) // 2],
        lambda text: text.replace('"name":"part', '"name":"../part', 1),
        lambda text: text.replace('"schema":0', '"schema":1', 1),
        lambda text: text.replace('"records":100', '"records":-1', 1),
        lambda text: text.replace('"records":100', '"records":99', 1),
        lambda text: json.dumps({**json.loads(text), "parts": []}),
        lambda text: text.replace('"records":100', '"records":1e30', 1),
        lambda text: text.replace('"type":"image"', '"type":"picture"'),
        lambda text: "[]",
    ],
)
def test_a_damaged_manifest_is_refused_and_can_be_written_again(change, parts):
    (parts / NAME).write_text(change((parts / NAME).read_text()))
    assert "write the manifest again" in run("stoker", "info", parts, status=1).stderr
    run("stoker", "manifest", parts)
    assert len(stoker.Dataset(parts)) == 400


def test_a_manifest_that_an_editor_has_saved_still_holds(parts):
    text = json.dumps(json.loads((parts / NAME).read_text()), indent=2, sort_keys=True)
    (parts / NAME).write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert len(stoker.Dataset(parts)) == 400


@pytest.mark.parametrize("place", ["/bucket/many", "/web/many"])
@pytest.mark.parametrize("records", [1, 6])
def test_a_rank_opens_only_the_parts_that_it_reads(place, records, empty_store, tmp_path):
    folder = tmp_path / "many"
    for number, labels in enumerate(np.random.default_rng(0).integers(0, 3, (200, records))):
        write_part(folder / f"{number:03}.lmdb", labels)
    stoker.write_manifest(folder)
    upload(empty_store, folder, place)
    url = f"s3:/{place}" if "bucket" in place else f"{empty_store.url}{place}/"
    options = {
        "batch_size": 2,
        "seed": 0,
        "epochs": 1,
        "tensors": "numpy",
        "rank": 3,
        "world_size": 8,
    }

    def keys_from(path):
        loader = stoker.Loader(
            path, blocks=stoker.BlockOrder(lanes=8), keep_records=True, **options
        )
        return [record["key"] for batch in loader for record in batch.records]

    dataset = stoker.Dataset(url)
    assert parts_asked_for(empty_store) == {f"{place}/000.lmdb"}
    keys = keys_from(dataset)
    assert keys == keys_from(folder)
    needed = {f"{place}/{key[:3]}.lmdb" for key in [*keys, "000"]}
    assert parts_asked_for(empty_store) == needed and len(needed) < 40
    assert dataset.targets == stoker.Dataset(folder).targets


def test_parts_that_are_sorted_by_class_are_known_without_opening_them(empty_store, tmp_path):
    for number in range(90):
        write_part(tmp_path / f"parts/{number:02}.lmdb", [number % 3] * 4)
    stoker.write_manifest(tmp_path / "parts")
    upload(empty_store, tmp_path / "parts", "/bucket/parts")
    with pytest.raises(stoker.UsageError, match="sorted by class"):
        stoker.Loader("s3://bucket/parts/", blocks=stoker.BlockOrder(lanes=4), tensors="numpy")
    assert len(parts_asked_for(empty_store)) == 1


def test_a_buckets_manifest_is_written_here_and_uploaded(store, noise, tmp_path):
    with pytest.raises(stoker.UsageError, match="name a local file"):
        stoker.write_manifest("s3://bucket/parts")
    run("stoker", "manifest", "s3://bucket/parts", tmp_path / "list.json")
    store.put(f"/bucket/parts/{NAME}", tmp_path / "list.json")
    dataset = stoker.Dataset("s3://bucket/parts/")
    if (child := os.fork()) == 0:
        os._exit(dataset.record(399)["label"] != 399 % 7)
    assert os.waitpid(child, 0)[1] == 0
    assert batches(dataset) == batches(noise / "parts")


def test_a_list_of_urls_is_opened_side_by_side(store):
    urls = [f"{store.url}/web/parts/part-0000{i}-of-00004.lmdb" for i in range(4)]
    store.intercept = lambda _: wait_until(lambda: len(parts_asked_for(store)) == 4)
    dataset = stoker.Dataset(urls)
    store.requests.clear()
    assert len(pickle.loads(pickle.dumps(dataset))) == 400


def test_one_of_many_nodes_fetches_little_but_its_own_records(store, noise):
    assert len(batches("s3://bucket/all.lmdb", rank=1, world_size=8)) == 5
    assert store.take_bytes_sent() < 0.25 * (noise / "all.lmdb").stat().st_size
