"""`stoker stats` and stoker.stats()."""

import base64
import dataclasses
import io
import json
import pickle
import warnings
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest
from conftest import ROOT, dump, picture, run, save_pictures
from PIL import Image

import stoker


def figures(dataset, *options, status=0):
    return json.loads(run("stoker", "stats", dataset, "--json", *options, status=status).stdout)


def indices_by_kind(findings):
    return {one["kind"]: one["indices"] for one in findings}


def write(path, records, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with stoker.Writer(path, **options) as writer:
            for seed, record in enumerate(records):
                writer.add(**{"image": np.asarray(picture(seed=seed)), **record})
    return path


def test_a_clean_set_of_boxes_has_its_counts_and_no_problems(val):
    found, records = figures(val), dump(val)
    classes = stoker.Dataset(val).classes
    labels = [classes[label] for record in records for label in record.get("box_labels", [])]
    labels = labels or [classes[record["label"]] for record in records]
    assert found["class_counts"] == Counter(labels) and list(found["class_counts"]) == classes
    assert (found["records"], found["problems"]) == (len(records), [])
    assert found["image_sizes"] == Counter(f"{one['width']}x{one['height']}" for one in records)
    assert "No problems were found" in run("stoker", "stats", val).stdout


def test_the_figures_can_be_copied_without_their_page(val):
    found = stoker.stats(val)
    copy = pickle.loads(pickle.dumps(found))
    assert (copy, copy.text) == (found, found.text)
    assert dataclasses.asdict(found) == {**figures(val), "text": found.text}
    with pytest.raises(stoker.UsageError, match="a copy has no page"):
        print(copy.html)


def test_formats_unused_classes_and_slow_records(source, out):
    (source / "empty").mkdir()
    picture(seed=5).save(source / "dog/2.jpg", progressive=True)
    picture(100, 20).convert("RGBA").save(source / "dog/3.png")
    picture(seed=6).save(source / "dog/4.webp")
    run("folder2lmdb", source, out)
    found = figures(out)
    assert (found["boxes"], found["class_counts"]) == (0, {"cat": 2, "dog": 4, "empty": 0})
    assert found["image_formats"]["JPEG, uint8 in 3 channels"] == 2
    assert found["image_formats"]["PNG, uint8 in 4 channels"] == 1
    assert found["image_sides"] == [
        {"low": 16, "high": 32, "count": 1},
        {"low": 32, "high": 64, "count": 5},
    ]
    assert [note["indices"] for note in found["notes"]] == [[1, 4], [3], [5]]
    assert "--fast" in found["notes"][0]["message"]
    assert "fast=True" in stoker.stats(out).notes[0].message
    run("folder2lmdb", source, out, "--fast", "--force")
    assert indices_by_kind(figures(out)["notes"]) == {"slow": [5]}


def test_each_kind_of_bad_box_is_counted_and_named(out):
    boxes = {
        "sound": [[-1, 0, 65, 48], [1, 1, 5, 5]],
        "reversed_boxes": [[1, 1, 5, 5], [30, 5, 20, 9]],
        "boxes_outside": [[64, 5, 70, 9]],
        "fractional_boxes": [[0.1, 0.2, 0.5, 1]],
        "empty_boxes": [[5, 5, 5, 9]],
        "overhanging_boxes": [[50, 5, 70, 9]],
        "repeated_boxes": [[1, 1, 5, 5], [2, 2, 6, 6], [1, 1, 5, 5]],
        "none": [],
    }
    records = [{"boxes": one, "box_labels": [1] * len(one)} for one in boxes.values()]
    found = figures(write(out, records, classes=["a", "b"], fast=True))
    assert indices_by_kind(found["problems"]) == {list(boxes)[i]: [i] for i in range(1, 7)}
    assert indices_by_kind(found["notes"]) == {"without_objects": [7]}
    assert "[30, 5, 20, 9] in an image of 64x48" in found["problems"][0]["examples"][0]["detail"]
    assert found["problems"][0]["examples"][0]["box"] == 1
    assert (found["boxes"], found["class_counts"]) == (11, {"a": 0, "b": 11})
    assert [one["count"] for one in found["boxes_per_record"]] == [1, 4, 3]
    assert [one["count"] for one in found["box_sides"]] == [3, 0, 0, 6, 1, 0, 1]


def test_classes_that_share_a_name_have_none_or_are_numbers(tmp_path):
    twice = write(tmp_path / "a", [{"label": i} for i in range(3)], classes=["a", "b", "a"])
    assert figures(twice)["class_counts"] == {"a": 2, "b": 1}
    assert figures(write(tmp_path / "b", [{"label": 70}] * 2))["class_counts"] == {"70": 2}
    unnamed = write(tmp_path / "c", [{"boxes": [[1, 1, 5, 5]]}])
    assert figures(unnamed)["class_counts"] == {"(no class)": 1}
    found = stoker.stats(stoker.Dataset(twice).with_labels([1, -1, 1]))
    assert found.class_counts == {"a": 0, "b": 2}
    assert [note.indices for note in found.notes if note.kind == "without_label"] == [[1]]


def test_mask_values_are_counted_by_pixels_and_by_records(out):
    masks = np.zeros((3, 48, 64), np.uint8)
    masks[0, :2], masks[0, 2], masks[1, :, :3], masks[1, 0, 9] = 1, 255, 1, 7
    records = [{"segmentation": mask} for mask in masks]
    found = figures(write(out, records, classes=["ground", "road"], fast=True))
    assert found["mask_values"] == [
        {"value": v, "pixels": (masks == v).sum(), "records": (masks == v).any((1, 2)).sum()}
        for v in (0, 1, 7, 255)
    ]
    assert found["class_counts"] == {"ground": 3, "road": 2}
    assert indices_by_kind(found["problems"]) == {"unknown_mask_values": [1]}
    assert indices_by_kind(found["notes"]) == {"without_objects": [2]}


def test_duplicates_name_their_originals_and_labels_that_conflict(tmp_path, out):
    save_pictures(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    (tmp_path / "list.txt").write_text("b.jpg 0\na.jpg 0\nc.jpg 1\na.jpg 0\nb.jpg 1\na.jpg 0\n")
    run("folder2lmdb", tmp_path / "list.txt", out)
    found = stoker.stats(out)
    assert [(one.kind, one.indices, one.originals) for one in found.problems] == [
        ("duplicates", [3, 4, 5], [1, 0, 1]),
        ("conflicting_labels", [4], [0]),
    ]
    assert repr(found) == run("stoker", "stats", out).stdout.rstrip()


@pytest.mark.parametrize("fast", [(), ("--fast",)])
def test_a_leak_is_found_however_the_other_set_was_packed(tmp_path, fast):
    train = save_pictures(tmp_path / "train", "0.jpg", "1.png", "2.tif", "3.png")
    picture(seed=8).save(train / "4.jpg", progressive=True)
    picture(300, 200).convert("P").save(train / "5.png")
    Image.fromarray(np.arange(600, dtype=np.uint16).reshape(20, 30)).save(train / "6.png")
    (tmp_path / "val").mkdir()
    for name in ("0.jpg", "1.png", "2.tif", "4.jpg", "5.png", "6.png"):
        (tmp_path / "val" / f"copy{name}").write_bytes((train / name).read_bytes())
    nearly = picture(seed=3)
    nearly.putpixel((63, 47), (0, 0, 0))
    nearly.save(tmp_path / "val/a.png")
    run("folder2lmdb", train, tmp_path / "train.lmdb", *fast)
    run("folder2lmdb", tmp_path / "val", tmp_path / "val.lmdb")
    [leaks] = figures(tmp_path / "val.lmdb", "--against", tmp_path / "train.lmdb")["problems"]
    assert (leaks["indices"], leaks["originals"]) == ([1, 2, 3, 4, 5, 6], [0, 1, 2, 4, 5, 6])


def test_rows_without_images_are_compared_by_all_but_their_labels(tmp_path, out):
    (tmp_path / "rows.csv").write_text("text,n,label\nab,1,x\nab,2,x\nab,1,y\n")
    run("folder2lmdb", tmp_path / "rows.csv", out, "--format", "table")
    found = figures(out, "--html", tmp_path / "a.html")
    assert indices_by_kind(found["problems"]) == {"duplicates": [2], "conflicting_labels": [2]}


def test_another_tools_file_has_sizes_and_labels_too():
    path = ROOT / "tests/data/pyarrow-11.lmdb"
    found, records = figures(path), dump(path)
    assert found["class_counts"] == Counter(str(record["label"]) for record in records)
    assert sum(found["image_sizes"].values()) == len(records) and "0x0" not in found["image_sizes"]


def test_a_damaged_record_is_a_problem_and_the_rest_is_counted(source, out, tmp_path):
    run("folder2lmdb", source, out)
    content = bytearray(out.read_bytes())
    content[content.index(b"dog/1.jpg") + 500] ^= 1
    (tmp_path / "bad.lmdb").write_bytes(content)
    found = figures(tmp_path / "bad.lmdb", "--html", tmp_path / "a.html", status=1)
    assert indices_by_kind(found["problems"]) == {"damaged": [2]}
    assert found["class_counts"] == {"cat": 2, "dog": 0}
    with pytest.raises(stoker.DataError, match="bad.lmdb.*dog/1.jpg"):
        stoker.stats(out, against=tmp_path / "bad.lmdb")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pictures, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            data = dict(attributes)["src"].removeprefix("data:image/jpeg;base64,")
            self.pictures.append(Image.open(io.BytesIO(base64.b64decode(data))))

    def handle_data(self, data):
        self.text += data


def test_odd_names_stay_text_in_the_page_and_the_terminal(tmp_path, out):
    odd = '<script>alert("é & 猫")</script>'
    record = {"key": odd + "\x1b[2J\udcff", "boxes": [[30, 5, 20, 9]], "box_labels": [0]}
    write(out, [record], classes=[odd + "\n\u202e"])
    text = run("stoker", "stats", out, "--html", tmp_path / "a.html").stdout
    page = Page((tmp_path / "a.html").read_text())
    assert "script" not in page.tags and [one.size for one in page.pictures] == [(280, 210)]
    for shown in (text, page.text):
        assert odd + "\\u001b[2J\ufffd" in shown and odd + "\\u000a\\u202e" in shown
    assert figures(out)["class_counts"] == {odd + "\n\u202e": 1}
    assert Page(stoker.stats(out).html).pictures[0].size == (280, 210)
    assert "dataset" in run("stoker", "stats", out, "--html", out, status=2).stderr


@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 1), ("float32", 3), ("uint8", 9)])
def test_the_page_draws_images_of_any_samples(out, dtype, channels):
    ramp = np.broadcast_to(np.arange(200)[None, :, None], (400, 200, channels)).astype(dtype)
    pictures = Page(stoker.stats(write(out, [{"image": ramp}] * 2, fast=True)).html).pictures
    row = np.asarray(pictures[1].convert("L"))[100]
    assert len(pictures) == 2 and row[0] < 20 and row[-1] > 180


def test_a_long_list_of_classes_shows_its_commonest_and_its_rarest(out):
    classes = [f"class{i}" for i in range(500)]
    text = repr(stoker.stats(write(out, [{"label": 250}], classes=classes)))
    assert "499 unused" in text and "1  class250" in text and "(470 more)" in text
