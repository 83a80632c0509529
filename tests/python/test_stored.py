"""What releases wrote still opens, and goes on in the same order. tests/store/ has more of it.

The files are never made again: a change that fails here needs a migration.
"""

import pickle

import numpy as np
import pytest
from conftest import ROOT, json_lines

import stoker

CASES = json_lines((ROOT / "tests/data/v2/checkpoints.jsonl").read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_a_released_checkpoint_gives_the_batches_that_followed_it(case):
    dataset = stoker.Dataset(ROOT / "tests/data/v2/orders.lmdb")
    loader = stoker.Loader(dataset, tensors="numpy", **case["options"])
    loader.load_state_dict(case["checkpoint"])
    for call, argument in case["calls"].items():
        getattr(loader, call)(argument)
    assert [batch.indices for _ in range(2) for batch in loader] == case["batches"]


def test_settings_that_a_release_pickled_into_a_checkpoint_still_load():
    settings = pickle.loads((ROOT / "tests/data/v2/settings.pickle").read_bytes())
    assert settings.pop("pipeline").steps == stoker.Pipeline("imagenet-train").steps
    assert settings == dict(
        field=stoker.Field("depth", "layer"),
        blocks=stoker.BlockOrder(lanes=4),
        step=stoker.steps.Resize(8, 9),
    )


def test_every_preset_and_step_that_a_release_pickled_still_loads():
    stored = pickle.loads((ROOT / "tests/data/v2/pipelines.pickle").read_bytes())
    assert stored["presets"]["deit-train"].steps == stoker.Pipeline("deit-train").steps
    [drop] = [one for one in stored["presets"]["ssd-train"].steps if one["step"] == "drop_boxes"]
    assert "iscrowd" in drop["flags"]
    steps = stoker.steps
    today = [steps.DropBoxes(flags=["iscrowd", "difficult"]), steps.RandomErasing(mode="uniform")]
    mosaic = steps.Mosaic(64, 64)
    assert stoker.Pipeline(stored["steps"]).steps == stoker.Pipeline([*today, mosaic]).steps
    assert stored["nested"].steps == stoker.Pipeline([steps.Maybe(today)]).steps


def test_datasets_and_transforms_that_a_release_pickled_still_load(monkeypatch):
    pytest.importorskip("torchvision")
    monkeypatch.chdir(ROOT / "tests/data/v2")
    stored = pickle.loads((ROOT / "tests/data/v2/datasets.pickle").read_bytes())
    whole = stoker.Dataset("orders.lmdb")
    assert stored["dataset"].keys == [whole.keys[2], whole.keys[0], *whole.keys]
    assert stored["dataset"][1][1] == whole[0][1]
    for pipeline, shape in zip(stored["pipelines"], [(3, 8, 8), (3, 4, 8)], strict=True):
        assert next(iter(stoker.Loader(whole, pipeline, 2))).images.shape == (2, *shape)


V3 = ROOT / "tests/data/v3"
V3_CASES = json_lines((V3 / "checkpoints.jsonl").read_text())


@pytest.mark.parametrize("case", V3_CASES, ids=[case["name"] for case in V3_CASES])
def test_a_released_checkpoint_of_clips_tokens_or_parts_goes_on(case):
    steps = [stoker.step(name, **parameters) for name, parameters in case["steps"]]
    loader = stoker.Loader(V3 / case["dataset"], steps, tensors="numpy", **case["options"])
    loader.load_state_dict(case["checkpoint"])
    assert [batch[case["field"]].tolist() for _ in range(2) for batch in loader] == case["batches"]


def test_released_cameras_and_sequences_open_whole():
    dataset = stoker.Dataset(V3 / "sequences.lmdb")
    assert dataset.sequences == [range(0, 3), range(3, 7), range(7, 12)]
    for number in range(12):
        record = dataset.record(number)
        assert record["action"].tolist() == [number, -number]
        assert record["timestamp"] == pytest.approx(number / 10)
        for name, shape in ("top", (12, 16, 3)), ("wrist", (8, 8, 3)):
            expected = (np.arange(np.prod(shape)) * 3 + number).astype(np.uint8).reshape(shape)
            assert np.array_equal(stoker.decode_image(record[name]), expected)


def test_released_columns_and_parts_open_whole():
    dataset = stoker.Dataset(V3 / "columns.lmdb")
    assert dataset.column("number").tolist() == list(range(300))
    assert dataset.keys == [f"row {number}" for number in range(300)]
    assert dataset[299]["input_ids"].tolist() == list(range(299, 299 + 299 % 7 + 1))
    parts = stoker.Dataset(V3 / "parts")
    assert (parts.classes, parts.targets) == (["a", "b", "c"], [0, 1, 2, 0, 1, 2, 0])
    assert [sample["number"] for sample in parts] == list(range(7))
