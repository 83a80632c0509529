import json

import numpy as np
from conftest import dump, json_lines, run, save_pictures, shimmed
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
    for command, *rest in (["verify"], ["dump"], ["stats"], ["bench"], ["export", tmp_path / "x"]):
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
    for i in range(12):
        image.save(tmp_path / f"{i}.jpg", quality=95)
    (tmp_path / "list.txt").write_text("".join(f"{i}.jpg 80 50 130 100\n" for i in range(12)))
    run("folder2lmdb", tmp_path / "list.txt", out, "--columns", "x1,y1,x2,y2", "--max-side", 160)
    assert dump(out)[0]["boxes"] == [[64, 40, 104, 80]]
    run("stoker", "export", out, tmp_path / "x", "--pipeline", "imagenet-train", "--seed", 1)
    lines = json_lines((tmp_path / "x/metadata.jsonl").read_text())
    assert {line["flipped"] for line in lines} == {True, False}
    for line in lines:
        bright = Image.open(tmp_path / "x" / line["file_name"]).point(lambda v: v > 127)
        assert np.allclose(bright.getbbox(), line["boxes"][0], atol=1.5)


def test_order_prints_each_ranks_batches(source, out):
    (source / "list.txt").write_text(
        "cat/1.jpg 0\ncat/1.jpg 0\ncat/1.jpg 0\ndog/1.jpg 1\n" * 2 + "dog/1.jpg 1"
    )
    run("folder2lmdb", source / "list.txt", out)

    def order(options):
        return run("stoker", "order", out, "--batch-size", *options.split()).stdout

    assert order("2 --order sequential --rank 1 --world-size 2") == "1 3\n5\n7\n"
    assert order("2 --order sequential --start 4 --tail pad") == "4 5\n6 7\n8 0\n"
    for kind in ("full", "blocks --lanes 2"):
        assert sorted(order(f"4 --order {kind} --epoch 3").split()) == list("012345678")
    drawn = order("1000 --balance --samples 1000").split()
    assert 430 < sum(index in "378" for index in drawn) < 570
    (source / "indices.txt").write_text("8\r\n2 2\n")
    assert order(f"5 --order sequential --indices {source / 'indices.txt'}") == "8 2 2\n"
    assert "rank" in run("stoker", "order", out, "--rank", 1, status=2).stderr


def test_the_trace_is_a_list_of_chrome_events(source, out, tmp_path):
    run("folder2lmdb", source, out)
    run("stoker", "bench", out, "--batch-size", 1, "--workers", 2, "--trace", tmp_path / "t.json")
    spans = [event for event in json.loads((tmp_path / "t.json").read_text()) if event["ph"] == "X"]
    assert sum(span["name"] == "wait" for span in spans) == 3
    assert sum(span["args"]["decode_us"] > 0 for span in spans if span["name"] == "samples") == 3
    assert all(span["ts"] >= 0 and span["dur"] >= 0 for span in spans)


def calls_of_an_epoch(dataset, *options, workers=0):
    """Each read and read-ahead as (name, offset, length), after those of opening."""
    log = dataset.with_name("calls.log")
    unheld = shimmed(dataset, log=log) | {"STOKER_MEMORY_CACHE_BYTES": "0"}
    run("stoker", "bench", dataset, "--workers", workers, *options, env=unheld)
    calls = [line.split() for line in log.read_text().splitlines()]
    calls = [(call[0], int(call[-2]), int(call[-1])) for call in calls]
    return calls[[name for name, *_ in calls].index("prefetch") :]


def test_a_small_record_is_asked_for_ahead_and_read_once(tmp_path, out):
    (tmp_path / "rows.csv").write_text("label\n" + "1\n" * 5000)
    run("folder2lmdb", tmp_path / "rows.csv", out, "--format", "table")
    asked, reads = set(), 0
    for name, offset, _ in calls_of_an_epoch(out):
        if name == "prefetch":
            asked.add(offset)
        else:
            assert offset in asked
            reads += 1
    assert reads == 5000


def test_a_blocks_leaf_pages_are_asked_for_before_its_records(tmp_path, out):
    (tmp_path / "rows.csv").write_text("text\n" + f"{'a' * 5000}\n" * 400)
    run("folder2lmdb", tmp_path / "rows.csv", out, "--format", "table")
    calls = calls_of_an_epoch(out, "--order", "blocks", "--lanes", 1, "--block-records", 400)
    first_record = next(i for i, (*_, length) in enumerate(calls) if length > 4096)
    leaves = {offset for _, offset, length in calls if length == 4096}
    assert len(leaves) > 1 and leaves == {offset for _, offset, _ in calls[:first_record]}


def test_no_worker_overtakes_the_request_for_a_block(tmp_path, out):
    (tmp_path / "rows.csv").write_text("text\n" + f"{'a' * 5000}\n" * 8000)
    run("folder2lmdb", tmp_path / "rows.csv", out, "--format", "table")
    order = "--order", "blocks", "--lanes", 2, "--block-records", 500
    asked, early = bytearray(out.stat().st_size // 4096 + 1), 0
    for name, offset, length in calls_of_an_epoch(out, *order, workers=4):
        pages = range(offset // 4096, (offset + length - 1) // 4096 + 1)
        if name == "prefetch":
            asked[pages.start : pages.stop] = b"\1" * len(pages)
        elif length > 4096:
            early += not asked[pages.start]
    # A worker whose samples come first may be passed by another as the loader starts.
    assert early < 80
