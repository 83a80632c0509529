"""Zip and tar files as sources."""

import zipfile

import pytest
from conftest import picture
from source_files import JPEG, column, encoded, tar_of, zip_of

import stoker

CLASSES = {"set/train/oak/1.jpg": JPEG, "set/train/café/2.jpg": JPEG, "set/val/oak/3.jpg": JPEG}


@pytest.mark.parametrize("archive_of", [tar_of, zip_of])
def test_an_archive_of_class_folders(pack_files, out, archive_of):
    files = {"a": archive_of(CLASSES | {"__MACOSX/set/._1.jpg": "x", "set/boxes.csv": "x"})}
    records, said = pack_files(files, "a", "--split", "train")
    assert column(records, "class") == ["oak", "café"] and "set/boxes.csv is not read" in said
    assert stoker.Dataset(out).record("oak/1.jpg")["image"] == JPEG
    assert column(pack_files({}, "a", "--split", "val")[0], "label") == [1]
    assert "if they are splits" in pack_files({}, "a")[1]


def test_an_archive_of_archives(pack_files):
    inner = {f"{name}.tar": tar_of({"1.JPEG": JPEG, "2.JPEG": JPEG}) for name in ("n2", "n1")}
    records, _ = pack_files({"a.tar": tar_of(inner)}, "a.tar")
    assert column(records, "key") == ["n2/1.JPEG", "n2/2.JPEG", "n1/1.JPEG", "n1/2.JPEG"]
    assert column(records, "label") == [1, 1, 0, 0]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_damaged_zip_is_refused(pack_files, method):
    file = bytearray(zip_of({"1.bmp": encoded(picture(), "BMP")}, method))
    file[len(file) // 2] ^= 1
    assert "cannot read the archive" in pack_files({"a.zip": bytes(file)}, "a.zip", status=1)[1]


def test_dotted_names_in_a_tar_can_be_records(pack_files):
    files = {"a.tar": tar_of({"cat.0.jpg": JPEG, "cat.1.jpg": JPEG})}
    assert "--format archive" in pack_files(files, "a.tar")[1]
    assert len(pack_files({}, "a.tar", "--format", "archive")[0]) == 2
