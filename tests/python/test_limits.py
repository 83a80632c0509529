"""Inputs past each limit, under a cap on memory and on CPU time."""

import bz2
import json
import pickle
import resource
import struct
import subprocess
import sys
import tarfile
import zlib

import lmdb
import numpy as np
import pyarrow.ipc
import pyarrow.parquet
import pytest
from conftest import picture, run, saved
from source_files import tar_of

import stoker


def encoded(format, **options):
    return saved(picture(), format, **options)


def image_folder(folder, name, content):
    (folder / name).write_bytes(content)
    return folder


def jpeg_pixels(folder):
    file = encoded("JPEG", progressive=True)
    at = file.index(b"\xff\xc2") + 5
    return image_folder(
        folder, "a.jpg", file[:at] + struct.pack(">HH", 65000, 65000) + file[at + 4 :]
    )


def png_pixels(folder):
    file = encoded("PNG")
    header = b"IHDR" + struct.pack(">II", 100000, 100000) + file[24:29]
    return image_folder(
        folder, "a.png", file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]
    )


def gif_pixels(folder):
    file = encoded("GIF")
    return image_folder(folder, "a.gif", file[:6] + b"\xff" * 4 + file[10:])


def gif_within_the_limit_but_not_the_memory(folder):
    file = encoded("GIF")
    return image_folder(folder, "a.gif", file[:6] + struct.pack("<HH", 32000, 32000) + file[10:])


def scans(folder):
    file = encoded("JPEG", progressive=True)
    first = file.index(b"\xff\xda")
    return image_folder(
        folder,
        "a.jpg",
        file[:first] + file[first : file.index(b"\xff\xc4", first)] * 2000 + b"\xff\xd9",
    )


def record_size(folder):
    with (folder / "a.jpg").open("wb") as file:
        file.write(encoded("JPEG"))
        file.truncate(3 << 30)
    return folder


def text_file(name, text):
    def write(folder):
        (folder / name).write_text(text())
        return folder / name

    write.__name__ = name
    return write


def yaml_aliases():
    levels = "".join(f"l{i}: &l{i} [{f'*l{i - 1},' * 9}*l{i - 1}]\n" for i in range(1, 12))
    return f"l0: &l0 cat\n{levels}names: *l11\ntrain: .\n"


def keypoints():
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1], "keypoints": [0] * 210000}
    return json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [box]})


def pickled(folder, value):
    with (
        lmdb.open(str(folder / "old.lmdb"), subdir=False, lock=False) as env,
        env.begin(write=True) as txn,
    ):
        txn.put(b"0", value)
        txn.put(b"__keys__", pickle.dumps([b"0"]))
    return folder / "old.lmdb"


def pickle_nesting(folder):
    return pickled(folder, b"\x80\x04N" + b"\x85" * 100000 + b".")


def empty_rows(folder):
    return pickled(folder, pickle.dumps((encoded("JPEG"), np.zeros((1 << 31, 0)))))


def archive_expansion(folder):
    member = tarfile.TarInfo("0.txt")
    member.size = 1 << 30
    (folder / "a.tar.bz2").write_bytes(
        bz2.compress(member.tobuf()) + bz2.compress(bytes(1 << 22)) * 257
    )
    return folder / "a.tar.bz2"


def files_in_a_sample(folder):
    with tarfile.open(folder / "a.tar", "w") as archive:
        for number in range(5000):
            archive.addfile(tarfile.TarInfo(f"frame.{number}.txt"))
    return folder / "a.tar"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (jpeg_pixels, "past the limit"),
        (png_pixels, "past the limit"),
        (gif_pixels, "past the limit"),
        (gif_within_the_limit_but_not_the_memory, "a.gif: there is not enough memory"),
        (scans, "scans"),
        (record_size, "2 GiB"),
        (text_file("long.txt", lambda: "a" * (70 << 20)), "64 MiB"),
        (text_file("long.csv", lambda: 'image,label\n"' + "a\n" * (40 << 20)), "never closed"),
        (text_file("deep.jsonl", lambda: '{"a":' + "[" * 100000 + "]" * 100000 + "}\n"), "nested"),
        (
            text_file("deep.yaml", lambda: "train: .\nnames: " + "[" * 100000 + "]" * 100000),
            "nested",
        ),
        (text_file("loop.yaml", lambda: "train: .\nnames: &a [*a]\n"), "aliases"),
        (text_file("aliases.yaml", yaml_aliases), "aliases"),
        (text_file("points.json", keypoints), "65,535 points"),
        (pickle_nesting, "nested"),
        (empty_rows, "past the limit"),
        (archive_expansion, "expands"),
        (files_in_a_sample, "files in a sample"),
    ],
)
def test_the_refusal_is_quick_and_clear(tmp_path, out, make, words):
    (tmp_path / "source").mkdir()
    source = make(tmp_path / "source")
    message = run("folder2lmdb", source, out, "--workers", 2, status=1, preexec_fn=cap).stderr
    assert words in message and str(source) in message
    assert not out.exists()


@pytest.mark.parametrize(("side", "tile", "bands"), [(128, 512, 65000), (16384, 32768, 16)])
def test_a_tiff_of_a_few_bytes_cannot_claim_a_tile_of_gigabytes(tmp_path, out, side, tile, bands):
    tags = {256: side, 257: side, 258: 8, 262: 1, 277: bands, 322: tile, 323: tile, 324: 8, 325: 4}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    file = struct.pack("<2sHIH", b"II", 42, 8, len(tags)) + entries + bytes(4)
    (tmp_path / "source").mkdir()
    source = image_folder(tmp_path / "source", "a.tif", file)
    message = run("folder2lmdb", source, out, "--fast", status=1, preexec_fn=cap).stderr
    assert "a.tif" in message and "far larger than the picture" in message


def packed_under_a_cap(source, out, status):
    """The peak of a process that packs it, in MiB, and what it says."""
    code = """
import resource, stoker, sys
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
stoker.pack(sys.argv[1], sys.argv[2], workers=1)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    done = subprocess.run([sys.executable, "-c", code, source, out], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return int(done.stdout or 0) >> 10, done.stderr


def test_a_long_list_of_numbers_takes_no_more_than_its_bytes(tmp_path, out):
    values = np.arange(20 << 20).astype(np.uint8)
    column = pyarrow.ListArray.from_arrays([0, 3, len(values)], values)
    pyarrow.parquet.write_table(pyarrow.table({"ids": column}), tmp_path / "a.parquet")
    assert packed_under_a_cap(tmp_path / "a.parquet", out, 0)[0] < 700
    assert np.array_equal(stoker.Dataset(out).record(1)["ids"], values[3:])


@pytest.mark.parametrize("is_one_list", [True, False])
def test_two_billion_nulls_are_refused_at_once(tmp_path, out, is_one_list):
    count = (1 << 31) - 1
    column = pyarrow.Array.from_buffers(pyarrow.null(), count, [None])
    column = pyarrow.ListArray.from_arrays([0, count], column) if is_one_list else column
    table = pyarrow.table({"a": column})
    with pyarrow.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write(table)
    said = packed_under_a_cap(tmp_path / "a.arrow", out, 1)[1]
    assert "a.arrow" in said and ("past the limit" if is_one_list else "hold no values") in said


@pytest.mark.parametrize("name", ["a.tar", "a.parquet"])
def test_large_files_are_held_a_few_at_a_time(tmp_path, out, name):
    image = encoded("JPEG") + bytes(24 << 20)
    if name == "a.tar":
        files = {
            f"{n}.{kind}": file for n in range(24) for kind, file in [("jpg", image), ("cls", "0")]
        }
        (tmp_path / name).write_bytes(tar_of(files))
    else:
        column = pyarrow.DictionaryArray.from_arrays([0] * 24, [image])
        pyarrow.parquet.write_table(
            pyarrow.table({"image": column}), tmp_path / name, store_schema=False
        )
    assert packed_under_a_cap(tmp_path / name, out, 0)[0] < (350 if name == "a.tar" else 700)
