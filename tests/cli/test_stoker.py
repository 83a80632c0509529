import json

import numpy as np
import pytest
from conftest import BIN, dump, json_lines, run, save_pictures
from PIL import Image


def test_info_verify_and_bench(source, out):
    run("folder2lmdb", source, out)
    info = json.loads(run("stoker", "info", out, "--json").stdout)
    assert (info["records"], info["classes"], info["indexed"]) == (3, ["cat", "dog"], 2)
    assert "cat, dog" in run("stoker", "info", out).stdout
    assert "all sound" in run("stoker", "verify", out).stdout
    options = "--pipeline imagenet-eval --workers 2 --batch-size 2 --epochs 3 --cold --json"
    assert json.loads(run("stoker", "bench", out, *options.split()).stdout)["samples"] == 9
    assert "imagenet-train" in run("stoker", "bench", out, "--pipeline", "x", status=2).stderr


def test_every_command_names_a_damaged_record(source, out, tmp_path):
    run("folder2lmdb", source, out)
    content = bytearray(out.read_bytes())
    content[content.index(b"dog/1.jpg") + 500] ^= 1
    out.write_bytes(content)
    for command, *rest in (["verify"], ["dump"], ["bench"], ["export", tmp_path / "x"]):
        assert "dog/1.jpg" in run("stoker", command, out, *rest, status=1).stderr


def test_export_keeps_the_bytes_and_stays_in_its_folder(tmp_path, out):
    save_pictures(tmp_path, "a.jpg", "in/a.jpg")
    keys = ["a.jpg", "a.jpg", "../a.jpg", str(tmp_path / "a.jpg")]
    (tmp_path / "in/list.txt").write_text("\n".join(keys))
    run("folder2lmdb", tmp_path / "in/list.txt", out)
    folder = tmp_path / "deep/export"
    run("stoker", "export", out, folder)
    lines = json_lines((folder / "metadata.jsonl").read_text())
    assert [line["key"] for line in lines] == keys
    assert len(list(folder.rglob("*.jpg"))) == len(list(folder.parent.rglob("*.jpg"))) == 4
    for line in lines:
        assert (folder / line["file_name"]).read_bytes() == (
            tmp_path / "in" / line["key"]
        ).read_bytes()
    assert "not empty" in run("stoker", "export", out, folder, status=1).stderr


def test_exported_boxes_lie_on_their_pixels(tmp_path, out):
    image = Image.new("RGB", (200, 150))
    image.paste("white", (80, 50, 130, 100))
    image.save(tmp_path / "a.jpg", quality=95)
    (tmp_path / "list.txt").write_text("a.jpg 80 50 130 100\n" * 12)
    run("folder2lmdb", tmp_path / "list.txt", out, "--columns", "x1,y1,x2,y2", "--max-side", 160)
    assert dump(out)[0]["boxes"] == [[64, 40, 104, 80]]
    run("stoker", "export", out, tmp_path / "x", "--pipeline", "imagenet-train", "--seed", 1)
    lines = json_lines((tmp_path / "x/metadata.jsonl").read_text())
    assert {line["flipped"] for line in lines} == {True, False}
    for line in lines:
        bright = Image.open(tmp_path / "x" / line["file_name"]).point(lambda v: v > 127)
        assert np.allclose(bright.getbbox(), line["boxes"][0], atol=1.5)


def test_the_example_learns_the_drawn_shapes(tmp_path):
    if not (BIN / "train_classifier").exists():
        pytest.skip("it was built without LibTorch")
    run("draw_shapes", tmp_path)
    for split in ("train", "val"):
        run("folder2lmdb", "-f", tmp_path, "-s", split)
    options = "--val", tmp_path / "val.lmdb", "--size", 32, "--epochs", 5
    log = run("train_classifier", tmp_path / "train.lmdb", *options).stdout
    assert "data wait" in log
    assert float(log.split("val accuracy:")[-1].strip(" %\n")) > 80
