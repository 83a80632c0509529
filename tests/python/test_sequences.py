"""Windows, clips and cameras, on frames that show their own numbers."""

import pickle

import numpy as np
import pytest
from conftest import picture, run, save_pictures

import stoker
from stoker import steps

LENGTHS = [7, 1, 30, 300]
STARTS = np.cumsum([0, *LENGTHS])
SIZES = {"top": (40, 30), "wrist": (24, 32)}


def loader_of(path, recipe="decode", size=16, **options):
    return stoker.Loader(path, recipe, size, tensors="numpy", **{"seed": 1, **options})


def frames():
    for episode, length in enumerate(LENGTHS):
        for frame in range(length):
            yield STARTS[episode] + frame, episode, frame


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    path = tmp_path_factory.mktemp("robot") / "robot.lmdb"
    action = stoker.Field("action", dtype="float32", shape=(2,))
    with stoker.Writer(path, [action], cameras=list(SIZES), sequence="episode") as writer:
        for number, episode, frame in frames():
            cameras = {
                name: np.full((h, w, 3), number % 256, np.uint8) for name, (w, h) in SIZES.items()
            }
            row = {"action": [number, -number], "task": f"do {number}", "timestamp": frame / 20}
            # The blob makes the other fields small enough for columns.
            writer.add(episode=episode, blob=bytes(4000), **row, **cameras)
    return path


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    path = tmp_path_factory.mktemp("videos") / "videos.lmdb"
    scene = np.asarray(picture(96, 64))
    with stoker.Writer(path, sequence="video", classes=list("abcd")) as writer:
        for _, video, frame in frames():
            writer.add(
                image=scene, video=video, frame_index=frame, timestamp=frame / 30, label=video
            )
    return path


def window_of(indices, offsets):
    episodes = np.searchsorted(STARTS, indices, "right")[:, None]
    wanted = np.add.outer(indices, list(offsets))
    found = wanted.clip(STARTS[episodes - 1], STARTS[episodes] - 1)
    return found, found != wanted


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize(
    "order", [{}, {"shuffle": True}, {"shuffle": True, "blocks": stoker.BlockOrder()}]
)
def test_a_window_repeats_the_edge_and_never_enters_the_next_sequence(
    robot, order, held, monkeypatch
):
    monkeypatch.setenv("STOKER_MEMORY_CACHE_BYTES", "1000000000" if held else "0")
    window = {"action": range(50), "top": [-1, 0], "task": [0, 1]}
    seen = []
    for batch in loader_of(robot, window=window, target="action", **order):
        seen += batch.indices
        rows, is_pad = window_of(batch.indices, window["action"])
        assert np.array_equal(batch.target, np.stack([rows, -rows], 2))
        assert np.array_equal(batch["action_is_pad"], is_pad)
        rows, is_pad = window_of(batch.indices, window["top"])
        assert batch["top"].shape == (len(rows), 2, 3, 30, 40)
        assert (batch["top"] == rows[..., None, None, None] % 256).all()
        assert np.array_equal(batch["top_is_pad"], is_pad)
        assert batch["wrist"].shape == (len(rows), 3, 32, 24) and "wrist_is_pad" not in batch
        assert (rows[:, 1] % 256 == batch["wrist"].T).all()
        assert batch["task"] == [f"do {row}" for row in window_of(batch.indices, [0, 1])[0].ravel()]
        assert np.array_equal(batch["episode"], np.searchsorted(STARTS, batch.indices, "right") - 1)
    assert sorted(seen) == list(range(STARTS[-1]))


def test_only_the_cameras_that_are_asked_for_are_read(out):
    draws = np.random.default_rng(0)
    with stoker.Writer(out, cameras=["a", "b", "c"], fast=True) as writer:
        for number in range(8):
            writer.add(
                n=number,
                **{name: draws.integers(0, 256, (300, 300, 3), np.uint8) for name in "abc"},
            )
    for cameras, share in (["b"], 0.4), ([], 0.01):
        loader = loader_of(out, cameras=cameras, epochs=1)
        [batch] = loader
        assert set(batch.keys()) == {"n", *cameras}
        assert loader.stats().bytes_read < share * out.stat().st_size


def test_a_record_may_lack_a_camera(out):
    fields = [stoker.Field(name, "image", optional=True) for name in ("first", "second")]
    with stoker.Writer(out, fields) as writer:
        writer.add(text="two", first=picture(), second=picture(20, 30))
        writer.add(text="none")
        writer.add(text="one", first=picture(10, 10))
    for recipe in "decode", "imagenet-eval":
        [batch] = loader_of(out, recipe, dtype="uint8")
        assert batch["first_mask"].tolist() == [True, False, True]
        assert batch["second_mask"].tolist() == [True, False, False]
        assert batch["first"].any((1, 2, 3)).tolist() == [True, False, True]
    assert stoker.Dataset(out)[0]["second"].size == (20, 30)
    run("stoker", "verify", out)


def test_one_draw_covers_a_cameras_frames_and_each_camera_has_its_own(out):
    with stoker.Writer(out, cameras=["a", "b"], sequence="episode") as writer:
        for _ in range(8):
            writer.add(episode=0, a=picture(), b=picture())
    recipe = [steps.RandomResizedCrop(16, 16), steps.ColorJitter(brightness=(0.5, 1.5))]
    [batch] = loader_of(out, recipe, window={"a": [-1, 0, 1]})
    assert (batch["a"] == batch["a"][:, :1]).all()
    assert (batch["a"][:, 0] != batch["b"]).any((1, 2, 3)).all()


def test_an_epoch_has_a_clip_of_each_video(videos):
    loader = loader_of(videos, stoker.Pipeline("video-train", size=32), shuffle=True)
    starts = set()
    for _ in range(20):
        [batch] = loader
        assert batch.images.shape == (4, 16, 3, 32, 32)
        assert (batch.images == batch.images[:, :1]).all()
        assert sorted(batch.labels) == [0, 1, 2, 3] and np.array_equal(batch.labels, batch["video"])
        for video, own, is_pad in zip(
            batch.labels, batch["frame_index"], batch["image_is_pad"], strict=True
        ):
            wanted = own[0] + 4 * np.arange(16)
            assert np.array_equal(own, wanted.clip(0, LENGTHS[video] - 1))
            assert np.array_equal(is_pad, wanted >= LENGTHS[video]) and (
                video < 3 or not is_pad.any()
            )
            starts.add(own[0])
    assert len(starts) > 15


@pytest.mark.parametrize(
    ("clip", "wanted"),
    [
        (dict(length=3, stride=2), [[12, 14, 16]]),
        (dict(length=2, stride=9, count=3), [[0, 9], [10, 19], [20, 29]]),
        (dict(length=3, fps=4), [[7, 15, 22]]),
        (dict(length=3, stride=0), [[5, 15, 25]]),
        (dict(length=2, stride=27, count=0), [[0, 27], [1, 28], [2, 29]]),
    ],
)
def test_clips_for_evaluation_are_spread_evenly(videos, clip, wanted):
    dataset = stoker.Dataset(videos)
    [batch] = loader_of(dataset.subset(dataset.sequences[2]), [steps.Clip(**clip, random=False)])
    assert np.allclose(batch["frame_index"], wanted, atol=1 if "fps" in clip else 0)


def test_clips_are_mixed_whole(out):
    with stoker.Writer(out, sequence="label", classes=["dark", "light"]) as writer:
        for label in 0, 0, 0, 1, 1, 1:
            writer.add(image=np.full((8, 8, 3), 200 * label, np.uint8), label=label)
    [batch] = loader_of(
        out, [steps.Clip(3, 1), steps.Mix(cutmix_alpha=0, mixup_alpha=5, per_sample=True)]
    )
    assert batch.labels.shape == (2, 2) and batch.labels.min() > 0
    assert np.allclose(batch.images.mean((2, 3, 4)), 200 * batch.labels[:, 1:], atol=1)


def test_each_sequence_has_the_rate_of_its_timestamps(robot):
    dataset = stoker.Dataset(robot)
    rates = zip(dataset.fps, dataset.sequences, strict=True)
    assert {round(fps) for fps, records in rates if len(records) > 1} == {20}


def test_subsets_cut_sequences_and_splits_keep_them_whole(robot):
    dataset = stoker.Dataset(robot)
    assert dataset.sequences == [range(*ends) for ends in zip(STARTS, STARTS[1:], strict=False)]
    part = pickle.loads(pickle.dumps(dataset.subset([5, 6, 7, 8, 9, 11, 10])))
    assert list(map(len, part.sequences)) == [2, 1, 2, 1, 1]
    [batch] = loader_of(part, window={"action": [1]})
    assert batch["action"][:, 0, 0].tolist() == [6, 6, 7, 9, 9, 11, 10]
    halves = dataset.split([0.5, 0.5])
    assert sorted(len(one) for half in halves for one in half.sequences) == sorted(LENGTHS)
    assert list(map(len, stoker.Dataset([robot, robot]).sequences)) == LENGTHS * 2


def test_clips_resume_exactly_on_other_ranks(videos):
    recipe = [steps.Clip(4, 2, count=6), steps.RandomResizedCrop(8, 8)]

    def clips_of(batches):
        pairs = (
            pair for one in batches for pair in zip(one["frame_index"], one.images, strict=True)
        )
        return [numbers.tobytes() + pixels.tobytes() for numbers, pixels in pairs]

    whole = loader_of(videos, recipe, 6, shuffle=True)
    batches = iter(whole)
    next(batches), next(batches)
    state, rest = whole.state_dict(), []
    for rank in range(2):
        part = loader_of(videos, recipe, 3, shuffle=True, rank=rank, world_size=2, seed=9)
        part.load_state_dict(state)
        rest += clips_of(part)
    assert len(rest) == 12 and sorted(rest) == sorted(clips_of(batches))


def test_a_url_gives_the_same_windows(robot, empty_store):
    empty_store.put("/bucket/robot.lmdb", robot)
    options = {"window": {"action": range(5), "top": [-2, 0]}, "shuffle": True}
    pairs = zip(
        loader_of(robot, **options), loader_of("s3://bucket/robot.lmdb", **options), strict=True
    )
    for near, far in pairs:
        assert all(np.array_equal(value, far[name]) for name, value in near.items())


def test_a_damaged_frame_costs_the_samples_that_show_it(robot, out):
    content = robot.read_bytes()
    at = content.index(b"do 20")
    out.write_bytes(content[:at] + b"#" + content[at + 1 :])
    with pytest.raises(stoker.DataError, match="record 20"):
        list(loader_of(out, window={"top": [-1, 0]}))
    with pytest.warns(UserWarning, match="record 20"):
        batches = list(loader_of(out, window={"top": [-1, 0]}, on_error="skip"))
    assert batches[1].indices == [16, 17, 18, 19, *range(22, 32)]
    assert batches[1]["top"][:, 1, 0, 0, 0].tolist() == batches[1].indices
    assert batches[1]["action"][:, 0].tolist() == batches[1].indices


def test_what_cannot_work_is_refused(robot, videos, val):
    for path, recipe, options, message in [
        (val, "video-train", {}, "format"),
        (val, "decode", {"window": {"image": [0]}}, "no frames"),
        (robot, "decode", {"window": {"actions": [0]}}, "no field 'actions'"),
        (robot, "decode", {"window": {"action": [0.1]}}, "whole frames"),
        (robot, "decode", {"cameras": ["side"]}, "top, wrist"),
        (robot, [steps.Tiles(8, 8)], {}, "tiles"),
        (videos, [steps.Clip(), steps.Mosaic(8, 8)], {}, "mosaic"),
        (videos, [steps.HorizontalFlip(), steps.Clip()], {}, "first step"),
    ]:
        with pytest.raises(stoker.UsageError, match=message):
            loader_of(path, recipe, **options)


def test_the_programs_take_cameras_and_clips(robot, videos, tmp_path, out):
    assert "sequences    4" in run("stoker", "info", robot).stdout
    assert stoker.stats(robot).image_sizes
    run("stoker", "show", robot, tmp_path / "robot.png")
    run("stoker", "show", videos, tmp_path / "clips.png", "--pipeline", "video-train")
    run("stoker", "export", robot, tmp_path / "exported")
    for source in tmp_path / "exported", robot:
        run("folder2lmdb", source, out, "--force", "--max-side", 20, "--quality", 95)
        again = stoker.Dataset(out)
        assert again.sequences == stoker.Dataset(robot).sequences
        assert (
            again[100]["top"].size == (20, 15)
            and again[100]["wrist"].getpixel((0, 0)) == (100,) * 3
        )
    assert (
        "cut its sequences"
        in run("folder2lmdb", robot, out, "--force", "--shuffle", status=2).stderr
    )


def test_folders_and_lists_of_frames_are_sequences(tmp_path, out):
    names = [
        f"{kind}/{video}/img_{n}.jpg" for kind in "ab" for video in range(4) for n in range(8, 12)
    ]
    root = save_pictures(tmp_path / "frames", *names)
    for shard in 0, 1, 2:
        run(
            "folder2lmdb",
            root,
            f"{tmp_path}/parts/",
            "--format",
            "frames",
            "--shuffle",
            "--shard",
            f"{shard}/3",
        )
    dataset = stoker.Dataset(tmp_path / "parts")
    found = [dataset.keys[one.start : one.stop] for one in dataset.sequences]
    assert found != sorted(found) and sum(sorted(found), []) == names
    assert [dataset.classes[label] for label in dataset.targets] == [key[0] for key in dataset.keys]

    (root / "list.txt").write_text("b/1 4 7\na/0 1 2 5\n")
    run("folder2lmdb", root / "list.txt", out)
    dataset = stoker.Dataset(out)
    assert (
        dataset.keys[4:] == ["a/0/img_9.jpg", "a/0/img_10.jpg"]
        and dataset.targets == [7] * 4 + [5] * 2
    )
    (root / "list.txt").write_text("b/1 5 7\n")
    assert (
        "needs 5 frames" in run("folder2lmdb", root / "list.txt", out, "--force", status=1).stderr
    )


def write_tracks(root, names=("one", "two")):
    """Each identity is a square of its own colour, which moves along."""
    from PIL import Image

    for name in names:
        rows = []
        (root / name / "img1").mkdir(parents=True)
        (root / name / "gt").mkdir()
        for frame in range(12):
            pixels = np.zeros((120, 200, 3), np.uint8)
            for identity in 1, 2, 3:
                x, y = 20 * identity + 9 * frame, 36 * identity - 30
                pixels[y : y + 30, x : x + 30, identity - 1] = 255
                rows.append(f"{frame + 1},{identity},{x + 1},{y + 1},30,30,1,1,0.9\n")
            Image.fromarray(pixels).save(root / name / "img1" / f"{frame + 1:06}.png")
        rows += ["1,4,1,1,5,5,0,7,1\n", "1,5,1,1,5,5,0,3,1\n"]
        (root / name / "gt" / "gt.txt").write_text("".join(rows))
        (root / name / "seqinfo.ini").write_text("[Sequence]\nimDir=img1\nframeRate=25\n")
    return root


def test_an_empty_cell_of_a_track_is_refused_unless_it_is_the_last(tmp_path, out):
    source = write_tracks(tmp_path / "MOT17" / "train").parent
    truth = min(source.rglob("gt.txt"))
    truth.write_text("1,1,9,9,,20,1,1,0.8\n")
    assert "gt.txt:1: '' is not a number" in run("folder2lmdb", source, out, status=1).stderr
    truth.write_text("1, 1, 9, 9, 30, 20, 1, 1,\r\n,,\r\n")
    run("folder2lmdb", source, out)
    assert stoker.Dataset(out).record(0)["boxes"].tolist() == [[8, 8, 38, 28]]


@pytest.mark.parametrize(
    "recipe",
    [
        "tracking-train",
        [steps.Clip(4, 2, count=0), steps.RandomResizedCrop(96, 96), steps.HorizontalFlip()],
        [steps.Clip(3, 3, count=5), steps.RandomAffine(scale=(0.7, 1.4), translate_x=(-0.3, 0.3))],
    ],
)
def test_each_box_and_identity_stays_on_its_pixels_through_a_clip(tmp_path, out, recipe):
    run("folder2lmdb", write_tracks(tmp_path / "MOT17" / "train").parent, out)
    dataset = stoker.Dataset(out)
    assert dataset.metadata == {"identities": 10} and dataset.classes == ["pedestrian"]
    assert dataset.record(12)["track_ids"].tolist() == [6, 7, 8, 9]
    assert dataset.record(12)["iscrowd"].tolist() == [0, 0, 0, 1]
    recipe = stoker.Pipeline(recipe).with_steps(
        steps.DropBoxes(min_size=0, min_area=0, flags=["iscrowd"])
    )
    checked = 0
    for batch in loader_of(out, recipe, 3, shuffle=True, dtype="uint8"):
        for where in np.ndindex(batch["box_counts"].shape):
            count = batch["box_counts"][where]
            for box, identity in zip(
                batch["boxes"][where][:count], batch["track_ids"][where], strict=False
            ):
                own = batch.images[where][identity % 5 - 1] > 190
                if min(box[2:] - box[:2]) < 12:
                    continue
                columns, lines = (np.flatnonzero(own.any(axis)) for axis in (0, 1))
                assert np.allclose(
                    box, [columns[0], lines[0], columns[-1] + 1, lines[-1] + 1], atol=5
                )
                checked += 1
    assert checked > 50


def test_jdes_lists_have_identities(tmp_path, out):
    save_pictures(tmp_path, *(f"set/images/{name}.jpg" for name in ("a/1", "a/2", "a/4", "b/5")))
    (tmp_path / "set/labels_with_ids/a").mkdir(parents=True)
    (tmp_path / "set/labels_with_ids/a/1.txt").write_text(
        "0 3 0.5 0.5 0.25 0.5\n0 -1 0 0.5 0.25 0.5\n"
    )
    (tmp_path / "set.train").write_text(
        "".join(f"set/images/{one}.jpg\n" for one in ("a/1", "a/2", "a/4", "b/5"))
    )
    run("folder2lmdb", tmp_path / "set.train", out)
    dataset = stoker.Dataset(out)
    assert list(map(len, dataset.sequences)) == [2, 1, 1] and dataset.metadata == {"identities": 4}
    assert dataset.record(0)["boxes"].tolist() == [[24, 12, 40, 36], [-8, 12, 8, 36]]
    assert dataset.record(0)["track_ids"].tolist() == [3, -1]
