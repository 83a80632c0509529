"""A table's labels and captions, and lists that start with a number."""

import json

import numpy as np
import pytest
from PIL import Image
from source_files import JPEG, column

import stoker

IMAGES = {f"{number}.jpg": JPEG for number in range(4)}


def table_of(header, cells):
    return IMAGES | {
        "a.csv": f"image,{header}\n" + "".join(f"{i}.jpg,{cell}\n" for i, cell in enumerate(cells))
    }


def test_full_width_digits_are_digits_and_a_stray_cell_is_refused(pack_files):
    assert column(pack_files(table_of("label", ["10", "３", "2"]), "a.csv")[0], "label") == [
        10,
        3,
        2,
    ]
    assert "a.csv:3: '?'" in pack_files(table_of("label", ["10", "?", "2"]), "a.csv", status=1)[1]


def test_an_empty_label_is_none(pack_files):
    rows = '{"image": "0.jpg", "label": ""}\n{"image": "1.jpg", "label": "cat"}\n'
    assert column(pack_files(IMAGES | {"a.jsonl": rows}, "a.jsonl")[0], "label") == [None, 0]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Target", ["0 2", "1", "0 1 2", ""]),
        ("labels", ["ant|cat", "bee", "ant|bee|cat", ""]),
        ("labels", ["ant cat", "bee", "ant bee cat", ""]),
        ("labels", ["\"['ant', 'cat']\"", "['bee']", "\"['ant', 'bee', 'cat']\"", "[]"]),
        ("ant,bee,cat", ["1,0,1", "0,1,0", "1,1,1", "0,0,0"]),
    ],
)
def test_several_labels_are_a_multi_hot_target(pack_files, out, header, cells):
    pack_files(table_of(header, cells), "a.csv")
    ((_, target),) = stoker.Loader(out, batch_size=4, tensors="numpy")
    assert target.dtype == np.float32 and target.tolist() == [
        [1, 0, 1],
        [0, 1, 0],
        [1, 1, 1],
        [0, 0, 0],
    ]
    with pytest.raises(stoker.UsageError, match="multi_hot"):
        stoker.Dataset(out).with_classes(stoker.Dataset(out).classes[:2])


def test_names_with_spaces_are_one_label_each(pack_files, out):
    pack_files(table_of("label", ["red oak", "white oak", "red maple", "elm"]), "a.csv")
    assert stoker.Dataset(out).classes == ["elm", "red maple", "red oak", "white oak"]


@pytest.mark.parametrize(
    "text",
    [
        "image,caption\n0.jpg,A cat sits on a mat\n1.jpg,A dog runs in a park\n"
        "0.jpg,The cat is on its mat\n",
        "0.jpg#0\tA cat sits on a mat\n0.jpg#1\tThe cat is on its mat\n"
        "1.jpg#0\tA dog runs in a park\n",
    ],
)
def test_an_image_with_several_captions_is_stored_once(pack_files, text):
    records, _ = pack_files(IMAGES | {"captions.txt": text}, "captions.txt")
    assert column(records, "captions") == [
        ["A cat sits on a mat", "The cat is on its mat"],
        ["A dog runs in a park"],
    ]


@pytest.mark.parametrize("name", ["images", "image"])
@pytest.mark.parametrize("form", ["jsonl", "parquet", "rows"])
def test_a_rows_list_of_images_gives_cameras(tmp_path, out, form, name):
    shades = [[], [10], [20, 30, 40], [50, 60]]
    (tmp_path / "in" / "photos").mkdir(parents=True)

    def cell(shade):
        file = tmp_path / "in" / "photos" / f"{shade}.png"
        Image.new("RGB", (8 + shade, 9), (shade,) * 3).save(file)
        if form == "parquet":
            return {"bytes": file.read_bytes(), "path": None}
        return file.name if form == "jsonl" else Image.open(file)

    source = [{name: list(map(cell, row)), "text": "Which is larger?"} for row in shades]
    table = tmp_path / "in" / f"a.{form}"
    if form == "jsonl":
        table.write_text("\n".join(map(json.dumps, source)))
    elif form == "parquet":
        parquet = pytest.importorskip("pyarrow.parquet")
        parquet.write_table(pytest.importorskip("pyarrow").Table.from_pylist(source), table)
    stoker.pack(source if form == "rows" else table, out)
    [batch] = stoker.Loader(out, [stoker.steps.Resize(4, 4)], 4, dtype="uint8", tensors="numpy")
    for place in range(3):
        wanted = [row[place] if place < len(row) else 0 for row in shades]
        assert batch[f"{name}_{place}"][:, 0, 0, 0].tolist() == wanted
        assert batch[f"{name}_{place}_mask"].tolist() == list(map(bool, wanted))


@pytest.mark.parametrize(
    ("cell", "message"),
    [(["0.jpg"] * 65, "limit of 64"), (["0.jpg", "gone.jpg"], "gone.jpg"), ("0.jpg", "no list")],
)
def test_a_bad_list_of_images_is_refused(pack_files, cell, message):
    rows = "\n".join(json.dumps({"images": one}) for one in (["0.jpg", "1.jpg"], cell))
    assert message in pack_files(IMAGES | {"a.jsonl": rows}, "a.jsonl", status=1)[1]


def test_im2recs_list(pack_files):
    records, _ = pack_files(IMAGES | {"a.lst": "7\t2.000000\t0.jpg\n3\t0.000000\t1.jpg\n"}, "a.lst")
    assert (column(records, "key"), column(records, "label")) == (["0.jpg", "1.jpg"], [2, 0])


def test_cubs_layout(pack_files):
    files = {
        "images.txt": "1 001.Jay/a.jpg\n2 002.Wren/b.jpg\n",
        "classes.txt": "1 001.Jay\n2 002.Wren\n",
        "image_class_labels.txt": "1 1\n2 2\n",
        "train_test_split.txt": "1 1\n2 0\n",
        "bounding_boxes.txt": "1 1.0 2.0 10.0 10.0\n2 5.0 6.0 20.0 10.0\n",
        "images/001.Jay/a.jpg": JPEG,
        "images/002.Wren/b.jpg": JPEG,
    }
    assert "--split test" in pack_files(files, status=2)[1]
    (record,), _ = pack_files({}, "", "--split", "test")
    assert (record["label"], record["class"], record["boxes"]) == (1, "002.Wren", [[5, 6, 25, 16]])


def test_lvis(pack_files):
    url = "http://images.cocodataset.org/train2017/0.jpg"
    lvis = {
        "images": [
            {"id": 9, "coco_url": url, "neg_category_ids": [4], "not_exhaustive_category_ids": []}
        ],
        "annotations": [
            {
                "image_id": 9,
                "category_id": 3,
                "bbox": [1, 2, 4, 4],
                "segmentation": [[1, 2, 5, 2, 5, 6]],
            }
        ],
        "categories": [
            {"id": 3, "name": "cup", "frequency": "f"},
            {"id": 4, "name": "fan", "frequency": "r"},
        ],
    }
    (record,), _ = pack_files(
        {"train2017/0.jpg": JPEG, "lvis_v1_val.json": lvis}, "lvis_v1_val.json"
    )
    assert (record["box_classes"], record["neg_category_ids"]) == (["cup"], [4])


def test_polygons_make_a_segmentation_with_small_objects_in_front(pack_files, out):
    shapes = [
        {"label": "lid", "points": [[10, 10], [20, 10], [20, 15], [10, 15]]},
        {"label": "mug", "points": [[5, 5], [40, 5], [40, 30], [5, 30]]},
    ]
    files = {"1.jpg": JPEG, "1.json": {"shapes": shapes, "imagePath": "1.jpg"}}
    pack_files(files, "", "--semantic")
    wanted = np.zeros((48, 64), int)
    wanted[5:30, 5:40] = 2
    wanted[10:15, 10:20] = 1
    dataset = stoker.Dataset(out)
    assert dataset.classes == ["background", "lid", "mug"] and list(dataset.fields) == [
        "image",
        "segmentation",
    ]
    assert np.array_equal(dataset.record(0)["segmentation"], wanted)
    assert "needs objects" in pack_files({}, "", "--semantic", "--format", "folder", status=2)[1]
