"""Videos and LeRobot's episodes as sources. benchmarks/sequences.py compares with LeRobot."""

import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import run

import stoker

av = pytest.importorskip("av")
parquet = pytest.importorskip("pyarrow.parquet")
CAMERA = "observation.images.cam_high"


def write_video(path, levels, size=(48, 32)):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 10)
        stream.width, stream.height = size
        for level in levels:
            pixels = np.full((*size[::-1], 3), level, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


def levels_of(path):
    dataset = stoker.Dataset(path)
    levels = [round(np.mean(image) / 20) * 20 for image, _ in dataset]
    return [levels[one.start : one.stop] for one in dataset.sequences]


@pytest.fixture
def videos(tmp_path):
    write_video(tmp_path / "set/train/jump/a b.mp4", [20, 40, 60])
    write_video(tmp_path / "set/train/walk/b.avi", [80, 100])
    write_video(tmp_path / "set/val/walk/c.mkv", [120, 140])
    return tmp_path / "set"


def test_class_folders_of_videos_are_packed_by_the_program(videos, out):
    found = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert "--split" in run("folder2lmdb", videos, out, status=2, env=found).stderr
    run("folder2lmdb", videos, out, "--split", "train", env=found)
    dataset = stoker.Dataset(out)
    assert levels_of(out) == [[20, 40, 60], [80, 100]] and dataset.targets == [0, 0, 0, 1, 1]
    assert dataset.keys[1] == "jump/a b.mp4/000001"
    assert np.allclose(dataset.column("timestamp"), [0, 0.1, 0.2, 0, 0.1])
    stoker.pack(videos / "val", out, overwrite=True)
    assert stoker.Dataset(out).classes == ["jump", "walk"] and stoker.Dataset(out).targets == [1, 1]


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_a_list_names_videos_and_a_bad_one_is_named(videos, out, separator):
    (videos / "bad.mp4").write_bytes(b"no video" * 100)
    rows = [("val/walk/c.mkv", "3"), ("bad.mp4", "0"), ("train/jump/a b.mp4", "1")]
    (videos / "list.csv").write_text("".join(separator.join(row) + "\r\n" for row in rows))
    with pytest.raises(stoker.DataError, match="bad.mp4: it cannot be read"):
        stoker.pack(videos / "list.csv", out)
    with pytest.warns(UserWarning, match="bad.mp4"):
        stoker.pack(videos / "list.csv", out, on_error="skip", quality=90, max_side=24)
    assert levels_of(out) == [[120, 140], [20, 40, 60]] and stoker.Dataset(out).targets == [
        3,
        3,
        1,
        1,
        1,
    ]
    assert stoker.Dataset(out)[0][0].size == (24, 16)


def test_a_video_that_is_cut_off_is_an_error(tmp_path, out):
    path = tmp_path / "cut.mkv"
    write_video(path, np.arange(2000) % 250)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(stoker.DataError, match="cut.mkv: it ends after"):
        stoker.pack(path, out)


def test_a_pack_that_cannot_fit_is_refused_at_once(tmp_path, out):
    write_video(tmp_path / "set/videos/a.mp4", [0, 0])
    features = {"top": {"dtype": "video", "shape": [32, 48, 3]}}
    info = {"codebase_version": "v2.1", "fps": 10, "chunks_size": 1, "features": features}
    info.update(data_path="none", video_path="videos/a.mp4")
    info["features"]["episode_index"] = {"dtype": "int64", "shape": [1]}
    (meta := tmp_path / "set/meta").mkdir()
    (meta / "info.json").write_text(json.dumps(info))
    (meta / "episodes.jsonl").write_text(json.dumps({"episode_index": 0, "length": 10**13}))
    (meta / "tasks.jsonl").write_text("")
    with pytest.raises(stoker.UsageError, match="will take about .* free"):
        stoker.pack(tmp_path / "set", out)
    assert not out.exists()


@pytest.mark.parametrize("version", ["robot-v2", "robot-v3"])
def test_lerobots_episodes_keep_their_tables_and_frames(data, out, version, torch):
    from stoker import lerobot

    stoker.pack(data / version, out, max_side=64)
    table = parquet.read_table(data / "robot-v3/data/chunk-000/file-000.parquet").to_pydict()
    [batch] = stoker.Loader(out, "decode", 778, tensors="numpy")
    for name, values in table.items():
        assert np.array_equal(batch[name], np.array(values, batch[name].dtype)), name
    assert set(batch["task"]) == {"Pick up the yellow bottle on the table."}
    with av.open(data / f"robot-v2/videos/chunk-000/{CAMERA}/episode_000001.mp4") as container:
        first = next(container.decode(video=0)).to_image().resize((64, 48), 2)
    errors = np.abs(batch[CAMERA].transpose(0, 2, 3, 1) - np.asarray(first, int)).mean((1, 2, 3))
    assert errors.argmin() == 221 and errors.min() < 0.5

    offsets = {"action": [n / 30 for n in range(50)], CAMERA: [0]}
    dataset = lerobot.Dataset(out, episodes=[1], delta_timestamps=offsets)
    sample = pickle.loads(pickle.dumps(dataset))[len(dataset) - 3]
    assert (
        len(dataset) == 277 and sample["index"] == 495 and sample["task"] == dataset.meta.tasks[0]
    )
    assert sample["action_is_pad"].tolist() == [False] * 3 + [True] * 47
    assert np.allclose(sample[CAMERA] * 255, batch[CAMERA][495], atol=1e-3)
    assert np.allclose(dataset.meta.stats["action"]["std"], batch["action"].std(0), atol=1e-3)
    collated = next(iter(torch.utils.data.DataLoader(dataset, 4, num_workers=1)))
    assert collated["action"].shape == (4, 50, 26)


def test_a_missing_or_short_video_names_its_episode(data, tmp_path, out):
    root = shutil.copytree(data / "robot-v2", tmp_path / "robot", copy_function=shutil.copyfile)
    folder = root / "videos/chunk-000" / CAMERA
    folder.chmod(0o755)
    shutil.copyfile(folder / "episode_000000.mp4", folder / "episode_000001.mp4")
    (folder / "episode_000000.mp4").unlink()
    with pytest.raises(
        stoker.DataError, match="episode 0: .*episode_000000.mp4: it cannot be read"
    ):
        stoker.pack(root, out, max_side=32)
    with pytest.warns(UserWarning) as warnings:
        stoker.pack(root, out, max_side=32, on_error="skip")
    assert any(
        "episode 1" in str(one.message) and "no frame at" in str(one.message) for one in warnings
    )
    assert set(stoker.Dataset(out).column("episode_index")) == {2}


def test_every_codec_packs(data, out):
    for path in sorted((data / "videos/codecs").iterdir()):
        summary = stoker.pack(path, out, max_side=32, overwrite=True)
        with av.open(path) as container:
            stream = container.streams.best("video")
            assert summary.records == sum(1 for _ in container.decode(stream))
        width, height = stoker.Dataset(out)[0][0].size
        assert (height > width) == (("rotated" in path.name) != (stream.height > stream.width))
