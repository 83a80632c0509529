"""Formats that Stoker knows but does not read."""

import struct

import pytest
from source_files import JPEG, column


@pytest.mark.parametrize(
    ("name", "content", "source", "words"),
    [
        ("training/label_2/0.txt", "Car" + " 0.5" * 14, "", "KITTI"),
        ("labelTxt/0.txt", "1 2 3 4 5 6 7 8 plane 0", "", "DOTA"),
        ("a.json", [{"result": [{"from_name": "a", "to_name": "b"}]}], "a.json", "Label Studio"),
        ("a.xml", "<annotations><track/></annotations>", "a.xml", "CVAT's tracks"),
        ("train-0-of-8", struct.pack("<QI", 900, 7), "", "TFRecord"),
        ("cifar-10-batches-py/data_batch_1", b"\x80\x02}q\x00", "", "CIFAR"),
    ],
)
def test_other_formats_are_refused_by_name(pack_files, name, content, source, words):
    assert words in pack_files({name: content}, source, status=1)[1]


def test_a_name_alone_does_not_make_another_format(pack_files, tmp_path, out):
    files = {"cifar-10/a.txt": "1.jpg 3\n".encode("utf-16"), "cifar-10/1.jpg": JPEG}
    pack_files(files, "cifar-10/a.txt")
    part = out.rename(tmp_path / "in/cifar-10/part-00000-of-00001.lmdb")
    assert column(pack_files({}, part)[0], "label") == [3]
