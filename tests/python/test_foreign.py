"""Other tools' databases, written here as those tools write them."""

import io
import json
import pickle
import struct
from fractions import Fraction

import lmdb
import msgpack
import numpy as np
import pytest
from conftest import dump, picture, run, saved
from PIL import Image


def encoded(width=24, kind="JPEG"):
    return saved(picture(width, 16), kind)


def write(path, entries, subdir=False):
    with (
        lmdb.open(str(path), subdir=subdir, lock=False, map_size=1 << 40) as env,
        env.begin(write=True) as txn,
    ):
        for key, value in entries.items():
            txn.put(key.encode(), value)
    return path


def listed(values, dumps=pickle.dumps, extra_keys=0):
    keys = [b"%d" % i for i in range(len(values) + extra_keys)]
    return {str(i): dumps(v) for i, v in enumerate(values)} | {
        "__keys__": dumps(keys),
        "__len__": dumps(len(keys)),
    }


def fields(dataset, *names):
    return [tuple(record[name] for name in names) for record in dump(dataset)]


SHAPES = {
    "pair": lambda image, label: (image, label),
    "collated": lambda image, label: ([image], np.array([label])),
    "arrays": lambda image, label: [np.frombuffer(image, np.uint8), np.int32(label)],
    "pixels": lambda image, label: (np.asarray(Image.open(io.BytesIO(image))), label),
    "dict": lambda image, label: {"target": label, "jpeg": bytearray(image)},
}


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("shape", SHAPES)
def test_pickles(out, shape, protocol):
    values = [SHAPES[shape](encoded(24 + i), 40000 * i - 1) for i in range(12)]
    write(out, listed(values, lambda value: pickle.dumps(value, protocol)))
    assert fields(out, "width", "label") == [(24 + i, 40000 * i - 1) for i in range(12)]


def test_tensorpack_converts_and_loads(out, tmp_path):
    image = encoded()
    array = {b"nd": True, b"type": "|u1", b"kind": b"", b"shape": [len(image)], b"data": image}
    label = {b"nd": False, b"type": "<i8", b"data": struct.pack("<q", 7)}
    write(
        out, {"00000000": msgpack.packb([array, label]), "__keys__": msgpack.packb([b"00000000"])}
    )
    assert json.loads(run("stoker", "bench", out, "--epochs", 3, "--json").stdout)["samples"] == 3
    run("folder2lmdb", out, tmp_path / "new.lmdb")
    assert fields(tmp_path / "new.lmdb", "key", "label") == [("00000000", 7)]


def test_one_key_too_many_and_columns(out, tmp_path):
    numbers = ["2", "3", "12", "14", "0", "-7.5"]
    write(out, listed([(encoded(), numbers * count) for count in range(3)], extra_keys=1))
    new = tmp_path / "new.lmdb"
    assert "__keys__" in run("folder2lmdb", out, new, "--columns", "x1,y1,x2,y2,label,angle").stderr
    assert fields(new, "boxes", "angle") == [([[2, 3, 12, 14]] * n, [-7.5] * n) for n in range(3)]


def test_an_interrupted_run_opens_in_numerical_order(out):
    write(out, {str(i): pickle.dumps((encoded(), i)) for i in range(12)})
    assert "__keys__" in run("stoker", "info", out).stderr
    assert fields(out, "label") == [(i,) for i in range(12)]


def nested(number, payload):
    assert len(payload) < 1 << 14
    return bytes([number << 3 | 2, len(payload) & 127 | 128, len(payload) >> 7]) + payload


def test_caffe(out, tmp_path):
    pixels = np.asarray(picture(5, 4))
    planes = pixels[..., ::-1].transpose(2, 0, 1).tobytes()
    write(
        out,
        {
            "00000000_a": b"\x08\x03\x10\x04\x18\x05"
            + nested(4, planes)
            + b"\x28"
            + b"\xff" * 9
            + b"\x01"
        },
    )
    assert fields(out, "label") == [(-1,)]
    run("stoker", "export", out, tmp_path / "x", "--pipeline", "decode")
    assert np.array_equal(Image.open(tmp_path / "x/0.png"), pixels)

    box = b"".join(
        struct.pack("<Bf", i << 3 | 5, v) for i, v in enumerate([0.25, 0.25, 0.5, 0.75], 1)
    )
    group = b"\x08\x0f" + nested(2, nested(2, box + b"\x30\x01"))
    ssd = write(
        tmp_path / "ssd", {"0": nested(1, nested(4, encoded()) + b"\x38\x01") + nested(3, group)}
    )
    assert fields(ssd, "boxes", "box_labels", "difficult") == [([[6, 4, 12, 12]], [15], [1])]


def test_layouts_of_bare_images(tmp_path):
    lsun = write(
        tmp_path / "lsun", {"b": encoded(25, "WEBP"), "a": encoded(24, "PNG")}, subdir=True
    )
    assert fields(lsun, "key", "width") == [("a", 24), ("b", 25)]
    (lsun / "meta_info.txt").write_text("b.png (16,25,3) 1\na.png (16,24,3) 1\n")
    assert fields(lsun, "key") == [("b",), ("a",)]
    ocr = {"num-samples": b"1", "image-000000001": encoded(), "label-000000001": "é".encode()}
    assert fields(write(tmp_path / "ocr", ocr), "width", "text") == [(24, "é")]
    sizes = write(
        tmp_path / "gan", {"length": b"1", "8-00000": encoded(8), "16-00000": encoded(16)}
    )
    assert fields(sizes, "width") == [(16,)]
    run("folder2lmdb", sizes, tmp_path / "small", "--split", 8)
    assert fields(tmp_path / "small", "width") == [(8,)]


def test_refusals(tmp_path):
    cut = write(tmp_path / "cut.lmdb", listed([(encoded(400), 0)] * 40))
    cut.write_bytes(cut.read_bytes()[:-9000])
    for path, cause in [
        (cut, "truncated"),
        (write(tmp_path / "a", listed([(encoded(), Fraction(1, 3))])), "fractions.Fraction"),
        (write(tmp_path / "b", {"x": b"hello"}), "unknown layout"),
    ]:
        message = run("stoker", "dump", path, status=1).stderr
        assert str(path) in message and cause in message


def test_the_pickle_layout_reads_in_python(source, out):
    run("folder2lmdb", source, out, "--layout", "pickle")
    with lmdb.open(str(out), subdir=False, readonly=True, lock=False) as env, env.begin() as txn:
        assert pickle.loads(txn.get(b"__len__")) == 3
        keys = pickle.loads(txn.get(b"__keys__"))
        assert pickle.loads(txn.get(keys[2])) == ((source / "dog/1.jpg").read_bytes(), 1)
    assert fields(out, "label") == [(0,), (0,), (1,)]
