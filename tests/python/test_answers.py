"""What a dataset answers without decoding an image: keys, columns, filters and new labels."""

import pickle

import numpy as np
import pytest
from conftest import picture, saved

import stoker


def jpeg(width, height):
    return saved(picture(width, height), "JPEG")


def write_pets(path, numbers):
    optional = stoker.Field("age", dtype="int32", optional=True)
    place = stoker.Field("place", dtype="float32", shape=(2,))
    with stoker.Writer(path, [optional, place], classes=["cat", "dog"]) as writer:
        for i in numbers:
            fields = dict(weight=i / 2, age=i if i % 2 else None, place=[i, -i], name=f"pet {i}")
            writer.add(
                f"{i}.jpg", image=jpeg(20 + i, 16), label=i % 2, marks=[7] * (i + 1), **fields
            )
    return path


@pytest.fixture
def pets(out):
    return stoker.Dataset(write_pets(out, range(6)))


@pytest.fixture(params=["one file", "parts", "another tool's"])
def dataset(request, tmp_path, out):
    """Six records, with labels 0, 1, 0, ... and widths from 20."""
    if request.param == "parts":
        (tmp_path / "parts").mkdir()
        write_pets(tmp_path / "parts/a.lmdb", range(2))
        write_pets(tmp_path / "parts/b.lmdb", range(2, 6))
        return stoker.Dataset(tmp_path / "parts")
    if request.param == "one file":
        return stoker.Dataset(write_pets(out, range(6)))
    keys = [b"%d.jpg" % i for i in range(6)]
    lmdb = pytest.importorskip("lmdb")
    with lmdb.open(str(out), subdir=False, lock=False) as env, env.begin(write=True) as txn:
        txn.put(b"__keys__", pickle.dumps(keys))
        for i, key in enumerate(keys):
            txn.put(key, pickle.dumps({"image": jpeg(20 + i, 16), "label": i % 2, "weight": i / 2}))
    return stoker.Dataset(out)


def loaded_labels(dataset):
    loader = stoker.Loader(dataset, batch_size=4, tensors="numpy", workers=0)
    return [label for batch in loader for label in batch.labels.tolist()]


def test_keys_and_columns_follow_the_records(dataset):
    assert dataset.keys == dataset.column("key") == [f"{i}.jpg" for i in range(6)]
    some = dataset.subset([5, 0, 2])
    assert some.keys == ["5.jpg", "0.jpg", "2.jpg"]
    wanted = dict(label=[1, 0, 0], width=[25, 20, 22], height=[16] * 3, weight=[2.5, 0, 1])
    for name, values in wanted.items():
        assert some.column(name).tolist() == values
        assert dataset.subset([]).column(name).shape == (0,)
    with pytest.raises(stoker.UsageError, match=r"no column 'wieght'; its columns are .*weight"):
        dataset.column("wieght")


def test_a_columns_type_follows_its_field(pets):
    assert pets.column("place").dtype == np.float32 and pets.column("place")[2].tolist() == [2, -2]
    assert pets.column("age").tolist() == [None, 1, None, 3, None, 5]
    assert pets.column("age").mean() == 3
    assert pets.column("name")[4] == "pet 4"
    assert [len(marks) for marks in pets.column("marks")] == [1, 2, 3, 4, 5, 6]


def test_a_filter_selects_and_pickles_without_its_predicate(dataset):
    chosen = dataset.filter(lambda r: r["label"] == 1 and r["width"] > 21 and r["weight"] < 2)
    assert chosen.keys == pickle.loads(pickle.dumps(chosen)).keys == ["3.jpg"]
    assert len(dataset.filter(lambda record: record["key"].endswith(".png"))) == 0
    with pytest.raises(KeyError, match="no column 'lable'.*label"):
        dataset.filter(lambda record: record["lable"])


def test_a_filter_reads_only_what_it_touches(pets, out):
    stored = out.read_bytes()
    out.unlink()
    out.write_bytes(stored.replace(b"pet 3", b"pet X"))
    damaged = stoker.Dataset(out)
    assert len(damaged.filter(lambda r: r["key"] and r["width"] and "name" in r)) == 6
    assert damaged.filter(lambda r: r["label"] == 0 and r["age"] is None).keys[1] == "2.jpg"
    for read in (lambda: damaged.filter(lambda r: r["name"]), lambda: damaged.column("name")):
        with pytest.raises(stoker.DataError, match=r"record 3 \(3.jpg\).*damaged"):
            read()


def test_new_labels_reach_every_user(dataset):
    labels = [2, 2, 2, 0, 1, 1]
    given = dataset.with_labels(np.array(labels), classes=["x", "y", "z"])
    assert given.classes == ["x", "y", "z"] and dataset.targets == [0, 1] * 3
    for same in (given, pickle.loads(pickle.dumps(given))):
        assert same.targets == loaded_labels(same) == [label for _, label in same] == labels
    assert stoker.class_balanced_weights(given).tolist() == [1 / 3] * 3 + [1, 0.5, 0.5]
    assert given.filter(lambda record: record["label"] == 1).keys == ["4.jpg", "5.jpg"]

    other = dataset.subset([0]).with_labels(["y"], classes=["w", "y"])
    joined = pickle.loads(pickle.dumps(stoker.Dataset([other, given.subset([4, 0])])))
    assert [joined.classes[label] for label in loaded_labels(joined)] == ["y", "y", "z"]
    for part in given.split([0.5, 0.5], seed=3):
        assert loaded_labels(part) == [labels[int(key[0])] for key in part.keys]


def test_changed_targets_are_seen_and_the_advice_on_them_works(pets):
    pets.targets[0] = 1
    assert pets.column("label")[0] == 1
    assert pets.filter(lambda record: record["label"] == 0).keys == ["2.jpg", "4.jpg"]
    with pytest.raises(stoker.UsageError, match=r"dataset.with_labels\(dataset.targets\)"):
        stoker.Loader(pets)
    assert loaded_labels(pets.with_labels(pets.targets)) == [1, 1, 0, 1, 0, 1]


def test_a_checkpoint_carries_over_to_new_labels(pets):
    before = stoker.Loader(pets, batch_size=2, tensors="numpy")
    batches = iter(before)
    next(batches)
    after = stoker.Loader(pets.with_labels([1] * 6), batch_size=2, tensors="numpy")
    after.load_state_dict(before.state_dict())
    assert [batch.indices for batch in after] == [[2, 3], [4, 5]]


@pytest.mark.parametrize(
    ("labels", "classes", "message"),
    [
        ([0] * 5, None, "5 labels for its 6 records"),
        ([0] * 5 + [2], None, "record 5 is 2, which is not among the 2 classes"),
        ([1] * 6, ["only"], "not among the 1 classes"),
        ([0.5] * 6, None, "record 0 is 0.5; give a whole number"),
        ([[0, 1]] * 6, None, r"record 0 is \[0, 1\]"),
        (["cow"] * 6, None, "record 0 is 'cow'.*classes="),
        (dict.fromkeys(range(6), 0), None, "not a dict"),
        ([0] * 6, "ab", "classes must be a list of names"),
    ],
)
def test_labels_that_do_not_fit_are_refused(pets, labels, classes, message):
    with pytest.raises(stoker.UsageError, match=f"out.lmdb: .*{message}"):
        pets.with_labels(labels, classes)
