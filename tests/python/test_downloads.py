"""Small copies of the layouts of well-known downloads. Each packs right, or is refused."""

import itertools
import json

import numpy as np
import pytest
from conftest import picture, run
from source_files import JPEG, column, encoded

import stoker

SHAPE = np.zeros((48, 64), np.uint8)
SHAPE[10:20, 5:30] = 1
MASK = encoded(SHAPE, "PNG")
BOX = "<bndbox><xmin>5</xmin><ymin>6</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>"
XML = f"<annotation><object><name>cat</name>{BOX}</object></annotation>"


def each(pattern, *choices, content=JPEG):
    """A file for each way to fill the pattern."""
    lists = [one.split() if isinstance(one, str) else one for one in choices]
    return {pattern.format(*values): content for values in itertools.product(*lists)}


def lines(*rows):
    return "\n".join(rows) + "\n"


def photos(pattern, seed=0):
    return {pattern.format(i): encoded(picture(seed=seed + i), "JPEG") for i in range(4)}


REFUSED = {
    "chest X-rays, with a second copy within": (
        each("{}{}/{}/1.jpg", ["", "chest_xray/"], "train test", "NORMAL PNEUMONIA"),
        ["--split", "train"],
        "chest_xray/train OUTPUT",
    ),
    "Market-1501": (
        photos("bounding_box_train/0002_c1s1_{}.jpg")
        | photos("bounding_box_test/0001_c1s1_{}.jpg")
        | each("{}/0003_c2s1_1.jpg", "query gt_bbox")
        | {"gt_query/0003_c2s1_1_good.mat": b"MATLAB 5.0"},
        [],
        "bounding_box_train OUTPUT",
    ),
    "Office-Home": (
        each("{}/{}/1.jpg", "Art Clipart", "Bed Bike Fan"),
        [],
        "Art OUTPUT",
    ),
    "LOL": (photos("low/{}.jpg") | photos("high/{}.jpg", 9), [], "--layer target="),
    "GoPro": (each("{}/{}/1.jpg", "GOPR1 GOPR2", "blur sharp"), [], "holds 'blur'"),
    "DIV2K": (
        photos("DIV2K_train_HR/000{}.jpg")
        | photos("DIV2K_train_LR_bicubic/X2/000{}x2.jpg", 9)
        | photos("DIV2K_valid_HR/080{}.jpg"),
        ["--split", "train"],
        "--layer target=",
    ),
    "Flowers 102": (
        each("jpg/image_{}.jpg", range(4)) | {"imagelabels.mat": "\0" * 9},
        [],
        "imagelabels.mat: it is not read",
    ),
    "FiftyOne's detections": (
        each("data/{}.jpg", "a b")
        | {"labels.json": {"classes": ["cat"], "labels": {"a": [{"bounding_box": [0, 0, 1, 1]}]}}},
        [],
        "labels.json: it is not read",
    ),
    "FiftyOne's own": (
        each("data/{}.jpg", "a")
        | {
            "samples.json": {
                "samples": [
                    {
                        "filepath": "data/a.jpg",
                        "truth": {"detections": [{"label": "cat", "bounding_box": [0, 0, 1, 1]}]},
                    }
                ]
            }
        },
        [],
        "'truth' holds shapes",
    ),
    "Datumaro's own": (
        each("images/default/{}.jpg", "a")
        | {
            "annotations/default.json": {
                "categories": {"label": {"labels": [{"name": "cat"}]}},
                "items": [
                    {
                        "id": "a",
                        "annotations": [{"type": "bbox", "label_id": 0, "bbox": [1, 2, 3, 4]}],
                        "image": {"path": "a.jpg"},
                    }
                ],
            }
        },
        [],
        "Datumaro's own JSON",
    ),
    "DRIVE": (
        each("images/{}_training.jpg", "21 22")
        | each("mask/{}_training_mask.png", "21 22", content=MASK)
        | each("1st_manual/{}_manual1.png", "21 22", content=MASK),
        [],
        "1st_manual",
    ),
    "two years of VOC": (
        each("VOC{0}/JPEGImages/{0}.jpg", "2007 2012")
        | each("VOC{0}/Annotations/{0}.xml", "2007 2012", content=XML)
        | {f"VOC{year}/ImageSets/Main/train.txt": year for year in ("2007", "2012")},
        ["--split", "train"],
        "VOC2012 OUTPUT --split train",
    ),
    "Kaggle's ImageNet, which has boxes for some images": (
        each("Data/CLS-LOC/train/{0}/{0}_{1}.JPEG", "n01 n02", range(5))
        | each("Annotations/CLS-LOC/train/{0}/{0}_{1}.xml", "n01 n02", range(3), content=XML),
        ["--split", "train"],
        "only 6 of 10 images",
    ),
    "Stanford Dogs, whose splits are MATLAB's files": (
        each("Images/{0}/{0}_1.jpg", "pug collie")
        | each("lists/{}_list.mat", "train test", content="\0" * 9),
        ["--split", "train"],
        "write the names of its images into train.txt",
    ),
    "Airbus ships": (
        each("train_v2/{}.jpg", "a b")
        | {"train.csv": lines("ImageId,EncodedPixels", "a.jpg,1 3 50 2", "a.jpg,70 2", "b.jpg,")},
        [],
        "'EncodedPixels' holds shapes",
    ),
    "Label Studio's choices": (
        each("{}.jpg", "a b")
        | {"x.csv": lines("image,label", "a.jpg,cat", 'b.jpg,"{""choices"":[""cat"",""dog""]}"')},
        [],
        "is a dictionary",
    ),
    "FGVC Aircraft": (
        each("data/images/10{}.jpg", range(20))
        | {"data/images_box.txt": lines(*(f"10{i} 3 4 30 40" for i in range(20)))},
        [],
        "write them as a CSV file",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_download_that_has_no_sure_reading_is_refused(pack_files, name):
    files, options, message = REFUSED[name]
    assert message in pack_files(files, "", *options, status=1)[1]


def test_the_folders_of_a_split_are_classes_however_deep_it_lies(pack_files):
    files = each("ILSVRC/Data/{}/{}/1.jpg", "train val", "n01 n02")
    records, _ = pack_files(files, "", "--split", "train", "--format", "folder")
    assert column(records, "class") == ["n01", "n02"]


def test_one_of_many_numbered_splits_is_chosen_by_its_name(pack_files):
    files = each("images/{0}/{0}_{1}.jpg", "banded dotted", range(12))
    for split, fold in itertools.product(("train", "val", "test"), range(1, 11)):
        files[f"labels/{split}{fold}.txt"] = f"banded/banded_{fold}.jpg\ndotted/dotted_0.jpg\n"
    assert "holds the splits" in pack_files(files, status=2)[1]
    assert "--split train1" in pack_files({}, "", "--split", "train", status=1)[1]
    records, _ = pack_files({}, "", "--split", "train7")
    assert column(records, "key") == ["banded/banded_7.jpg", "dotted/dotted_0.jpg"]


def test_splits_in_an_unknown_form_are_not_mixed(pack_files):
    files = REFUSED["Stanford Dogs, whose splits are MATLAB's files"][0]
    assert "holds the splits test, train" in pack_files(files, status=2)[1]
    assert len(pack_files({}, "", "--split", "all")[0]) == 2


def test_cityscapes_has_its_masks_in_several_forms(pack_files, out):
    files = each("leftImg8bit/{}/ulm/ulm_{}_leftImg8bit.png", "train val", range(3))
    for kind, value in (("labelIds", 7), ("instanceIds", 9), ("color", 11)):
        mask = encoded(SHAPE * value, "PNG")
        files |= each(
            "gtFine/{}/ulm/ulm_{}_gtFine_{}.png", "train val", range(3), kind, content=mask
        )
    assert len(pack_files(files, "", "--split", "val")[0]) == 3
    assert np.array_equal(stoker.Dataset(out).record(0)["segmentation"], SHAPE * 7)


def test_the_masks_of_one_class_do_not_serve_another(pack_files):
    files = each("{}/00{}.jpg", "train/good test/good test/broken", range(3))
    files |= each("ground_truth/broken/00{}_mask.png", range(3), content=MASK)
    records, _ = pack_files(files, "", "--split", "train")
    assert column(records, "class") == ["good"] * 3 and "segmentation" not in records[0]


def test_counts_of_pixels_are_no_colours(pack_files, out):
    files = each("images/{}.jpg", "a b") | each("annotations/{}.png", "a b", content=MASK)
    files["objectInfo150.txt"] = lines(
        "Idx\tRatio\tTrain\tVal\tName", "1\t0.15\t11664\t1172\twall", "2\t0.1\t60\t6\tsky"
    )
    pack_files(files)
    assert np.array_equal(stoker.Dataset(out).record(0)["segmentation"], SHAPE)
    assert not stoker.Dataset(out).classes


def test_splits_agree_though_their_names_start_differently(pack_files, out):
    header = "image,label,xmin,ymin,xmax,ymax"
    files = each("{}.jpg", "a b") | {
        "oidv6-train-annotations-bbox.csv": lines(header, "a.jpg,ant,1,2,9,9", "a.jpg,dog,1,2,9,9"),
        "validation-annotations-bbox.csv": lines(header, "b.jpg,dog,1,2,9,9"),
    }
    pack_files(files, "validation-annotations-bbox.csv")
    assert stoker.Dataset(out).record(0)["box_labels"].tolist() == [1]


def test_images_may_lie_in_numbered_folders(pack_files):
    files = {f"images_00{1 + i // 80}/images/{i}.jpg": JPEG for i in range(100)}
    files["Data_Entry.csv"] = lines("Image Index,Age", *(f"{i}.jpg,{i}" for i in range(100)))
    assert column(pack_files(files)[0], "Age") == list(range(100))


def test_tags_that_never_stand_alone_are_several_labels(pack_files, out):
    words = ["clear", "haze", "road", "water"]
    tags = [" ".join(one) for size in (2, 3) for one in itertools.combinations(words, size)] * 2
    rows = (f"{i}.jpg,{one}" for i, one in enumerate(tags))
    pack_files(each("{}.jpg", range(20)) | {"x.csv": lines("image_name,tags", *rows)})
    assert stoker.Dataset(out).classes == words
    assert stoker.Dataset(out).record(1)["multi_hot"].tolist() == [1, 0, 1, 0]


def test_where_an_image_comes_from_is_no_label(pack_files):
    rows = (f'{name},64,48,"[40, 2, 9, 9]",{name}_lab' for name in "aabb")
    files = each("train/{}.jpg", "a b")
    records, _ = pack_files(
        files | {"train.csv": lines("image_id,width,height,bbox,source", *rows)},
        "",
        "--box-format",
        "xywh",
    )
    assert "box_labels" not in records[0] and len(records) == 2


@pytest.mark.parametrize("source", ["", "dataset_coco.json"])
def test_karpathys_splits_have_captions_and_no_label(pack_files, source):
    images = [
        {
            "filepath": "val2014" if i < 6 else "train2014",
            "filename": f"{i}.jpg",
            "imgid": i,
            "split": ["val", "test", "restval", "train"][i // 2],
            "sentences": [{"tokens": ["a", "cat"], "raw": f"A cat {i}.", "sentid": i}],
        }
        for i in range(8)
    ]
    files = {f"{one['filepath']}/{one['filename']}": JPEG for one in images}
    files["dataset_coco.json"] = json.dumps({"images": images, "dataset": "coco"})
    records, _ = pack_files(files, source, "--split", "test")
    assert column(records, "captions") == [["A cat 2."], ["A cat 3."]]
    assert "label" not in records[0]


def test_a_table_that_names_none_of_the_images_does_not_stand_for_them(pack_files):
    files = each("{0}/{0}{1}_01.jpg", "train test", "a b")
    files["metadata.csv"] = lines("id,year,make", "testa,2014,Acura", "traina,2015,Audi")
    records, said = pack_files(files, "", "--split", "test")
    assert column(records, "key") == ["testa_01.jpg", "testb_01.jpg"]
    assert "metadata.csv is not read" in said


def test_a_column_of_image_ids_needs_its_images(pack_files):
    files = {"x.csv": lines("ImageId,PredictionString", "val_1,n01 1 2 3 4")}
    assert "no image was found for its 'ImageId'" in pack_files(files, "x.csv", status=1)[1]


def test_a_split_without_labels_packs_beside_one_with_them(pack_files):
    files = each("train/{}.jpg", "a b c d") | each("test/{}.jpg", "e f")
    files["labels.csv"] = lines("id,breed", "a,pug", "b,pug", "c,dingo", "d,dingo")
    assert column(pack_files(files, "", "--split", "train")[0], "label") == [1, 1, 0, 0]
    assert column(pack_files({}, "", "--split", "test")[0], "key") == ["e.jpg", "f.jpg"]


def test_a_header_may_have_one_column(pack_files):
    files = each("images/Test_{}.jpg", "0 1") | {"test.csv": lines("image_id", "Test_0", "Test_1")}
    assert column(pack_files(files, "test.csv")[0], "width") == [64, 64]


def test_a_command_in_a_message_can_be_pasted(pack_files):
    rows = (f"{i}.jpg,a{i % 2},b{i % 2}" for i in range(4))
    files = each("{}.jpg", range(4)) | {"x.csv": lines("image,Main Finding,View", *rows)}
    assert "--map 'label=Main Finding'" in pack_files(files, status=1)[1]
    files = each("it's here/{}/a/1.jpg", "train val")
    assert r"it'\''s here' OUTPUT" in pack_files(files, "it's here", status=2)[1]


def test_the_summary_names_the_classes(tmp_path, out):
    for name in "abcdefgh":
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "1.jpg").write_bytes(JPEG)
    assert "classes  8: a, b, c, d, e, ...\n" in run("folder2lmdb", tmp_path / "in", out).stdout
