"""Parquet and Arrow files, and the datasets library's objects, against what that library reads."""

import os
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from conftest import BIN, picture, run, save_pictures, saved
from packing import column, packed
from PIL import Image

import stoker

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

NAMES = ["zebra", "ant", "10", "2"]


@pytest.fixture
def hf():
    return pytest.importorskip("datasets")


def images(count):
    return [{"bytes": saved(picture(seed=i)), "path": f"{i}.jpg"} for i in range(count)]


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


@pytest.fixture
def classified(hf):
    features = hf.Features(image=hf.Image(), label=hf.ClassLabel(names=NAMES))
    return hf.Dataset.from_dict(
        {"image": images(150), "label": [i * 7 % 4 for i in range(150)]}, features
    )


def assert_same(hf, dataset, source, out, **options):
    records, classes, said = packed(source, out, **options)
    stored = dataset.cast_column("image", hf.Image(decode=False))
    assert [record["image"] for record in records] == [row["image"]["bytes"] for row in stored]
    assert column(records, "label") == list(dataset["label"])
    assert (classes, said) == (NAMES, "")


def test_every_way_of_saving_gives_what_the_library_reads(hf, classified, tmp_path, out):
    classified.to_parquet(tmp_path / "one.parquet", batch_size=40)
    assert_same(hf, classified, tmp_path / "one.parquet", out)
    classified.save_to_disk(tmp_path / "disk", num_shards=3)
    assert_same(hf, classified, tmp_path / "disk", out)
    assert_same(hf, classified, classified, out)
    assert_same(hf, classified, classified.to_iterable_dataset(), out)
    assert_same(hf, classified, classified.data.table, out)
    assert_same(hf, classified, classified.data.table.to_reader(7), out)
    some = classified.shuffle(seed=1).select(range(3, 120))
    assert_same(hf, some, some, out)
    assert_same(hf, some, some.with_format("numpy"), out)
    with pa.ipc.new_file(tmp_path / "file.feather", classified.data.schema) as writer:
        writer.write_table(classified.data.table.slice(5))
    assert_same(hf, classified.select(range(5, 150)), tmp_path / "file.feather", out)


def test_a_split_is_chosen_by_any_of_its_names(hf, classified, tmp_path, out):
    splits = hf.DatasetDict(train=classified.take(100), validation=classified.skip(100))
    splits.save_to_disk(tmp_path / "disk")
    hf.load_from_disk(tmp_path / "disk").map(lambda row: {"label": 0})  # it leaves cache files
    for name, table in (*splits.items(), ("train_extra", classified)):
        for i in range(2):
            table.shard(2, i).to_parquet(tmp_path / f"hub/data/{name}-0000{i}-of-00002.parquet")
    save_pictures(tmp_path / "hub", "assets/teaser.png")
    for source in (tmp_path / "disk", tmp_path / "hub", splits):
        assert_same(hf, splits["validation"], source, out, split="val")
        assert_same(hf, splits["train"], source, out, split="train")
        with pytest.raises(stoker.UsageError, match="train.*validation.*split="):
            stoker.pack(source, out, overwrite=True)
        with pytest.raises(stoker.UsageError, match="train.*validation"):
            stoker.pack(source, out, overwrite=True, split="test")
    summary = stoker.pack(tmp_path / "hub", out, overwrite=True, split="val")
    assert [(kind.extension, kind.count) for kind in summary.read] == [(".parquet", 2)]
    assert [str(kind.example) for kind in summary.unread] == ["assets/teaser.png"]


def test_two_configurations_and_a_missing_file_are_refused(tmp_path, out):
    for name in ("big/train-00000-of-00002", "small/train-00000-of-00001"):
        write(tmp_path / "hub" / f"{name}.parquet", {"image": images(2)})
    with pytest.raises(stoker.UsageError, match="big/train, small/train"):
        stoker.pack(tmp_path / "hub", out, split="train")
    with pytest.raises(stoker.DataError, match="1 of the 2 files of the table are missing"):
        stoker.pack(tmp_path / "hub" / "big", out)
    assert stoker.pack(tmp_path / "hub", out, split="small/train").records == 2


@pytest.mark.parametrize("layout", ["lists", "structs"])
@pytest.mark.parametrize("name", ["objects", "faces"])
def test_boxes_in_both_layouts(hf, tmp_path, out, layout, name):
    parts = {
        "bbox": hf.List(hf.Value("float32"), length=4),
        "category": hf.ClassLabel(names=NAMES),
        "area": hf.Value("int32"),
    }
    rows = [[([30, 2, 8, 9.5], 3, 76), ([1, 1, 5, 5], 0, 25)], [], [([4, 20, 6, 7], 1, 42)]]
    if layout == "structs":
        feature = hf.List(parts)
        objects = [[dict(zip(parts, box, strict=True)) for box in row] for row in rows]
    else:
        feature = {key: hf.List(part) for key, part in parts.items()}
        objects = [{key: [box[i] for box in row] for i, key in enumerate(parts)} for row in rows]
    features = hf.Features({"image": hf.Image(), name: feature})
    dataset = hf.Dataset.from_dict({"image": images(3), name: objects}, features)
    dataset.to_parquet(tmp_path / "boxes.parquet")
    for source in (tmp_path / "boxes.parquet", dataset, dataset.to_iterable_dataset()):
        records, classes, said = packed(source, out)
        assert column(records, "boxes") == [
            [[30, 2, 38, 11.5], [1, 1, 6, 6]],
            [],
            [[4, 20, 10, 27]],
        ]
        assert column(records, "box_labels") == [[3, 0], [], [1]]
        assert column(records, "area") == [[76, 25], [], [42]]
        assert classes == NAMES and "is read as x, y, width, height" in said


def test_boxes_that_could_be_either_need_their_format(tmp_path, out):
    table = write(tmp_path / "a.parquet", {"image": images(1), "bbox": [[1, 2, 30, 40]]})
    with pytest.raises(stoker.DataError, match="box_format"):
        stoker.pack(table, out)
    assert column(packed(table, out, box_format="xywh")[0], "boxes") == [[[1, 2, 31, 42]]]


def test_masks_layers_and_other_pictures(hf, tmp_path, out):
    numbers = np.arange(48 * 64, dtype=np.uint8).reshape(48, 64) % 5
    mask = Image.fromarray(numbers, "P")
    mask.putpalette(list(range(255, 0, -1)))
    depth = np.arange(48 * 64, dtype=np.uint16).reshape(48, 64)
    columns = {
        "pixel_values": images(2),
        "label": [mask] * 2,
        "depth": [Image.fromarray(depth)] * 2,
    }
    dataset = hf.Dataset.from_dict(columns, hf.Features({name: hf.Image() for name in columns}))
    dataset.to_parquet(tmp_path / "a.parquet")
    records, _, said = packed(tmp_path / "a.parquet", out)
    assert np.array_equal(records[1]["segmentation"], numbers)
    assert said == ""
    batch = next(iter(stoker.Loader(out, [stoker.step("horizontal_flip", probability=1)], 2)))
    assert np.array_equal(np.asarray(batch["depth"])[0, 0], depth[:, ::-1])


def test_two_columns_of_images_need_a_choice(tmp_path, out):
    table = write(tmp_path / "a.parquet", {"left": images(2), "right": images(3)[1:]})
    with pytest.raises(stoker.DataError, match="both 'left' and 'right'"):
        stoker.pack(table, out)
    records, _, _ = packed(table, out, map={"image": "right"}, layers=["left"])
    assert records[0]["image"] == images(2)[1]["bytes"]


def test_labels_that_are_missing_or_in_several_columns(hf, tmp_path, out):
    features = hf.Features(
        img=hf.Image(), fine=hf.ClassLabel(names=NAMES), coarse=hf.ClassLabel(names=["a", "b"])
    )
    columns = {"img": images(3), "fine": [2, -1, None], "coarse": [1, 0, 1]}
    dataset = hf.Dataset.from_dict(columns, features)
    records, classes, said = packed(dataset, out)
    assert "label" not in records[0] and 'map={"label": "fine"}' in said
    records, classes, said = packed(dataset, out, map={"label": "fine"})
    assert [record.get("label") for record in records] == [2, -1, None] and classes == NAMES
    assert "1 records have no label" in said and "labels of -1" in said
    records, classes, _ = packed(dataset.remove_columns("fine"), out, classes=["b", "c", "a"])
    assert column(records, "label") == [0, 2, 0] and classes == ["b", "c", "a"]


def test_class_names_come_from_the_card_if_the_file_has_none(tmp_path, out):
    table = write(
        tmp_path / "hub/b/train-00000-of-00001.parquet", {"image": images(2), "label": [1, 0]}
    )
    card = "---\ndataset_info:\n" + "".join(
        f"- config_name: {name}\n  features:\n  - name: label\n    dtype:\n      class_label:\n"
        f"        names:\n          '0': {name}-no\n          '1': 'yes'\n"
        for name in "ab"
    )
    (tmp_path / "hub/README.md").write_text(card + "---\n# A: [card\n", "utf-8-sig", newline="\r\n")
    for source in (tmp_path / "hub", table):
        assert packed(source, out)[1:] == (["b-no", "yes"], "")


def test_names_as_labels_are_numbered_over_all_splits(tmp_path, out):
    write(tmp_path / "hub/train.parquet", {"jpg": [images(1)[0]["bytes"]] * 2, "label": ["a", "b"]})
    write(tmp_path / "hub/test.parquet", {"jpg": [images(1)[0]["bytes"]], "label": ["b"]})
    records, classes, _ = packed(tmp_path / "hub", out, split="test")
    assert (column(records, "label"), classes) == ([1], ["a", "b"])


def test_a_path_is_followed_only_within_the_folder_that_was_given(tmp_path, out):
    photos = save_pictures(tmp_path / "photos", "a.jpg")
    for path in (str(photos / "a.jpg"), "../photos/a.jpg"):
        cell = pa.array(
            [{"bytes": None, "path": path}], pa.struct({"bytes": pa.binary(), "path": pa.string()})
        )
        table = write(tmp_path / "hub" / "a.parquet", {"image": cell})
        with pytest.raises(stoker.DataError, match="row 0.*leads out of.*images="):
            stoker.pack(table, out, overwrite=True)
        assert packed(table, out, images=photos)[0][0]["image"] == (photos / "a.jpg").read_bytes()


def test_a_table_that_names_its_images_is_read_as_a_csv_file_is(tmp_path, out):
    folder = save_pictures(tmp_path / "set", "a.jpg", "b.jpg")
    columns = {"file_name": ["a.jpg", "b.jpg", "a.jpg"], "class": ["y", "x", "x"]}
    columns |= {"xmin": [1, 2, 3], "ymin": [1, 1, 1], "xmax": [9, 9, 9], "ymax": [8, 8, 8]}
    for source in (write(folder / "boxes.parquet", columns), folder):
        write(folder / "metadata.parquet", columns)
        records, classes, _ = packed(source, out)
        assert column(records, "box_labels") == [[1, 0], [0]] and classes == ["x", "y"]


def test_each_arrow_type_keeps_its_values(out):
    columns = {
        "half": pa.array(np.array([0.5, 1.5, -2], np.float16)),
        "big": pa.array([0, 2**64 - 1, 3], pa.uint64()),
        "flag": [True, False, True],
        "money": [Decimal("1.25"), Decimal("-3.50"), Decimal("0.00")],
        "day": pa.array([1, 2, 3], pa.date32()),
        "word": pa.array(["a", "é", "a"]).dictionary_encode(),
        "view": pa.array(["", "short", "more than twelve bytes"], pa.string_view()),
        "large": pa.array(["x", "yy", ""], pa.large_string()),
        "tokens": pa.array([[1], [], [2, -3]], pa.large_list(pa.int16())),
        "pair": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        "tags": [["a"], ["b", "c"], []],
    }
    table = pa.table(columns).slice(1)
    records, _, _ = packed(table, out)
    for name in columns.keys() - {"day"}:
        assert column(records, name) == table[name].to_pylist(), name
    assert column(records, "day") == [2, 3]
    assert (records[1]["tokens"].dtype, records[1]["pair"].dtype) == (np.int16, np.float32)


def test_what_no_field_can_hold_is_refused_until_it_is_left_out(out):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    for odd in (union, [[b"\xff\x00"]]):
        table = pa.table({"image": images(1), "odd": odd})
        with pytest.raises(stoker.DataError, match='odd.*map={"_": "odd"}'):
            stoker.pack(table, out, overwrite=True)
        assert len(packed(table, out, map={"_": "odd"})[0]) == 1


def test_bad_rows_are_named_and_damaged_files_refused(tmp_path, out):
    cells = [*images(2), None, {"bytes": b"not an image", "path": None}]
    table = write(tmp_path / "a.parquet", {"image": cells}, write_page_checksum=True)
    records, _, said = packed(table, out, on_error="skip")
    assert len(records) == 2 and "a.parquet: row 2" in said and "a.parquet: row 3" in said
    whole = table.read_bytes()
    for bad in (whole[:-9], whole[:300] + b"x" + whole[301:], b"version https://git-lfs\n", b""):
        table.write_bytes(bad)
        with pytest.raises(stoker.DataError, match="a.parquet: it cannot be read.*git lfs pull"):
            stoker.pack(table, out, overwrite=True, on_error="skip")


def test_shards_and_a_shuffle_hold_the_same_records(tmp_path, out):
    table = write(tmp_path / "a.parquet", {"image": images(9)}, row_group_size=2)
    parts = [packed(table, out, shard=(i, 2), shuffle=True)[0] for i in range(2)]
    whole = column(packed(pq.read_table(table).to_reader(), out, shuffle=True)[0], "key")
    assert column(parts[0] + parts[1], "key") == whole != sorted(whole)


def test_the_command_hands_over_to_python_or_says_what_to_install(tmp_path, out):
    table = write(tmp_path / "a.parquet", {"image": images(2), "label": [0, 1]})
    (tmp_path / "pyarrow.py").write_text("raise ImportError")
    path = {**os.environ, "PATH": os.path.dirname(sys.executable)}
    done = run("folder2lmdb", table, out, env=path, cwd=tmp_path)
    assert "Packed 2 records" in done.stdout and "parquet" in done.stdout
    without_pyarrow = {**path, "PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    for environment in (without_pyarrow, {**path, "PYTHONPATH": ""}, {"PATH": str(BIN)}):
        said = run("folder2lmdb", table, tmp_path / "b", env=environment, status=1).stderr
        assert "a.parquet" in said and "pip install pyarrow" in said
    assert not list(tmp_path.glob("*b.*")) and not (tmp_path / "b").exists()


def test_ctrl_c_within_the_reader_is_a_keyboard_interrupt(tmp_path):
    write(tmp_path / "a.parquet", {"image": images(2)})
    script = """if True:
        import signal, stoker, pyarrow.parquet as pq
        pq.ParquetFile.iter_batches = lambda *a, **k: signal.raise_signal(signal.SIGINT)
        try:
            stoker.pack("a.parquet", "out")
        except KeyboardInterrupt:
            print("stopped")"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"stopped\n"


@pytest.mark.parametrize("name", ["a.parquet", "./a.parquet"])
def test_a_file_in_the_working_folder(tmp_path, out, monkeypatch, name):
    write(tmp_path / "a.parquet", {"image": images(2), "label": [0, 1]})
    (tmp_path / "README.md").write_text("---\nlicense: mit\n---\n")
    monkeypatch.chdir(tmp_path)
    assert column(packed(name, out)[0], "label") == [0, 1]


def test_masks_of_wide_integers_and_the_classes_beside_them(hf, out):
    mask = np.arange(48 * 64, dtype=np.int32).reshape(48, 64) % 150
    features = hf.Features(
        image=hf.Image(), annotation=hf.Image(), scene=hf.ClassLabel(names=NAMES)
    )
    columns = {"image": images(1), "annotation": [Image.fromarray(mask)], "scene": [2]}
    dataset = hf.Dataset.from_dict(columns, features)
    [record], classes, said = packed(dataset, out)
    assert np.array_equal(record["segmentation"], mask)
    assert (record["scene"], classes) == (2, []) and 'map={"label": "scene"}' in said
    assert packed(dataset, out, map={"label": "scene"})[1:] == (NAMES, "")
    assert stoker.stats(out).problems == []


@pytest.mark.parametrize(("value", "said"), [(-1, "a mask holds -1"), (2**24 + 1, "would round")])
def test_a_mask_that_would_change_is_refused(out, value, said):
    mask = saved(Image.fromarray(np.full((48, 64), value, np.int32)), "TIFF")
    with pytest.raises(stoker.DataError, match=said):
        packed(pa.table({"image": images(1), "mask": [mask]}), out)


def test_a_column_that_is_the_label_only_by_its_classes_is_named(hf, out):
    features = hf.Features(image=hf.Image(), blur=hf.ClassLabel(names=NAMES))
    dataset = hf.Dataset.from_dict({"image": images(1), "blur": [2]}, features)
    assert 'map={"blur": "blur"}' in packed(dataset, out)[2]
    [record], classes, _ = packed(dataset, out, map={"blur": "blur"})
    assert (record["blur"], classes) == (2, [])


def test_four_columns_beside_an_embedded_image_are_its_box(out):
    columns = {"image": images(2), "xmin": [1, None], "ymin": [2, None], "xmax": [9, None]}
    records, _, said = packed(pa.table({**columns, "ymax": [8, None]}), out)
    assert (column(records, "boxes"), said) == ([[[1, 2, 9, 8]], []], "")


def test_a_column_in_the_names_of_folders_is_not_lost(tmp_path, out):
    pq.write_to_dataset(
        pa.table({"image": images(2), "label": ["a", "b"]}), tmp_path / "hive", ["label"]
    )
    with pytest.raises(stoker.DataError, match="column 'label'.*read_table"):
        packed(tmp_path / "hive", out, split="label=a")
    assert packed(pq.read_table(tmp_path / "hive"), out)[1] == ["a", "b"]


def test_rows_of_boxes_in_memory_are_joined_as_in_a_file(tmp_path, out, monkeypatch):
    monkeypatch.chdir(save_pictures(tmp_path, "a.jpg", "b.jpg"))
    rows = [
        {"path": path, "class": name, "xmin": x, "ymin": 1, "xmax": 9, "ymax": 8}
        for x, (path, name) in enumerate([("a.jpg", "y"), ("b.jpg", "x"), ("a.jpg", "x")])
    ]
    for source in (pa.Table.from_pylist(rows), rows, iter(rows)):
        records, _, said = packed(source, out)
        assert (column(records, "box_labels"), said) == ([[1, 0], [0]], "")
        assert column(records, "boxes")[0] == [[0, 1, 9, 8], [2, 1, 9, 8]]
