"""Steps that run a Python function."""

import gc
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from conftest import picture

import stoker
from stoker import custom, steps


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Each record has two white rectangles on black, under its boxes and masks."""
    path = tmp_path_factory.mktemp("custom") / "boxes.lmdb"
    boxes = [[8, 6, 28, 22], [40, 28, 60, 44]]
    masks = np.zeros((2, 48, 64), np.uint8)
    for mask, (x1, y1, x2, y2) in zip(masks, boxes, strict=True):
        mask[y1:y2, x1:x2] = 1
    image = np.repeat(masks.max(0)[..., None] * 255, 3, 2)
    with stoker.Writer(path, classes=list("ab")) as writer:
        for number in range(12):
            writer.add(
                f"key{number}",
                image=image,
                label=number % 2,
                boxes=boxes,
                box_labels=[0, 1],
                masks=masks,
                segmentation=masks[0] + 2 * masks[1],
                weight=np.float32(number),
            )
    return path


def load(path, recipe, size=4, **options):
    return list(stoker.Loader(path, recipe, size, tensors="numpy", **{"seed": 0, **options}))


def invert(image, record, rng):
    return 255 - image


def test_it_gets_the_pixels_planned_so_far_and_steps_go_on_after_it(path):
    before, after = [steps.RandomResizedCrop(20, 16)], [steps.HorizontalFlip(1)]
    plain = load(path, [*before, *after])[0]
    inverted = load(path, [*before, custom(invert), *after])[0]
    assert np.array_equal(inverted.images, 255 - plain.images)
    assert all(np.array_equal(inverted[name], plain[name]) for name in plain.fields)


def test_it_may_work_in_place_or_return_a_view_or_pillows_image(path):
    def in_place(image, record, rng):
        image[:] = 7

    assert (load(path, [custom(in_place)])[0].images == 7).all()
    plain = load(path, [])[0].images
    assert np.array_equal(
        load(path, [custom(lambda x, *_: x[:, ::-1])])[0].images, plain[..., ::-1]
    )
    assert load(path, [custom(lambda *_: picture())])[0].images.std() > 10


def test_its_draws_depend_on_the_seed_the_epoch_and_the_position_alone(path):
    step = custom(lambda image, record, rng: record.update(drawn=rng.random()))

    def drawn(size, **options):
        loader = stoker.Loader(path, [step], size, tensors="numpy", **{"seed": 0, **options})
        return [value for _ in range(2) for batch in loader for value in batch["drawn"]]

    assert drawn(4, workers=3) == drawn(6, workers=0) != drawn(4, seed=1)
    assert len(set(drawn(4))) == 24


def test_it_changes_adds_and_removes_fields(path):
    def change(image, record, rng):
        record["label"] = 1 - record["label"]
        record["weight"] *= 2
        record["boxes"] += 1
        record.update(caption=record["key"].upper(), tokens=list(range(1 + int(record["weight"]))))
        record["area"] = [1, 2]
        record.keep_boxes([1])

    area = stoker.Field("area", dtype="float32", shape=(-1,), per_box=True)
    batch = load(path, [custom(change, adds=[area]), steps.FormatMasks()], 2)[0]
    assert batch.labels.tolist() == [1, 0]
    assert (batch["weight"].dtype, batch["weight"].tolist()) == (np.float32, [0, 2])
    assert batch["boxes"].tolist() == [[[41, 29, 61, 45]]] * 2
    assert batch["area"].tolist() == [[2]] * 2 and batch["masks"].shape[1] == 1
    assert batch["caption"] == ["KEY0", "KEY1"]
    assert batch["tokens_mask"].tolist() == [[True, False, False], [True] * 3]


def test_without_pixels_it_sees_present_annotations_and_chooses_a_crop(path):
    def around_mask(image, record, rng):
        assert image is None
        rows, columns = np.nonzero(record["masks"][1])
        return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1

    recipe = [
        steps.Resize(128, 96, "nearest"),
        steps.HorizontalFlip(1),
        custom(around_mask, pixels=False),
    ]
    batch = load(path, recipe)[0]
    assert batch.images.shape[2:] == (32, 40) and (batch.images == 255).all()
    assert batch["boxes"][0, 1].tolist() == [0, 0, 40, 32] and (batch["segmentation"] == 2).all()
    assert batch.placements[0].region == [40, 28, 20, 16]


def test_instance_masks_are_painted_only_if_it_looks_at_them(out):
    masks = np.zeros((20, 400, 500), bool)
    masks[np.arange(20), np.arange(20), 7] = True
    with stoker.Writer(out) as writer:
        writer.add(image=picture(500, 400), boxes=[[0, 0, 9, 30]] * 20, masks=masks)
    keep_two = custom(lambda image, record, rng: record.keep_boxes([5, len(record["masks"]) - 1]))
    tracemalloc.start()
    (batch,) = load(out, [keep_two, steps.FormatMasks()], workers=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(batch["masks"][0], masks[[5, 19]]) and peak < masks.nbytes / 2

    def clear_first(image, record, rng):
        record["masks"][0][:] = False

    (batch,) = load(out, [custom(clear_first), steps.FormatMasks()])
    assert batch["masks"][0].sum((1, 2)).tolist() == [0] + [1] * 19


def test_nothing_is_mapped_back_once_it_has_moved_pixels(path):
    def mirror(image, record, rng):
        record["boxes"][:, [0, 2]] = 64 - record["boxes"][:, [2, 0]]
        return image[:, ::-1]

    with pytest.raises(stoker.UsageError, match="nothing can be mapped back"):
        load(path, [custom(mirror), steps.Resize(8, 8)])[0].placements[0].to_source([0, 0, 1, 1])
    for function in (invert, lambda image, record, rng: record.keep_boxes([0])):
        placement = load(path, [steps.Resize(32, 24), custom(function)])[0].placements[0]
        assert placement.to_source([1, 2, 3, 4]) == [2, 4, 6, 8]


@pytest.mark.parametrize("interruption", [KeyboardInterrupt(), SystemExit(0)], ids=repr)
def test_an_interruption_within_it_arrives_as_itself_and_loses_no_batch(path, interruption):
    pending = [interruption]

    def interrupt(image, record, rng):
        if record["key"] == "key5" and pending:
            raise pending.pop()

    batches = iter(stoker.Loader(path, [custom(interrupt)], 4, workers=0, tensors="numpy"))
    seen = next(batches).indices
    with pytest.raises(type(interruption)) as caught:
        next(batches)
    assert caught.value is interruption
    assert seen + [index for batch in batches for index in batch.indices] == list(range(12))


HANGING = """
import sys, threading, stoker
def hang(image, record, rng):
    print(flush=True)
    threading.Event().wait()
next(iter(stoker.Loader(sys.argv[1], [stoker.custom(hang)], workers=1, tensors="numpy")))
"""


def test_ctrl_c_ends_a_program_whose_step_hangs(path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HANGING, path], **pipes) as program:
        try:
            program.stdout.readline()
            program.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in program.communicate(timeout=30)[1]
        finally:
            program.kill()
    assert program.returncode == -signal.SIGINT


def test_two_threads_may_set_pipelines_at_once(path, monkeypatch):
    """The first is held up between telling the core and noting what it has told it."""
    loader = stoker.Loader(path, [], 4, workers=1, tensors="numpy")
    other = threading.Thread(target=loader.set_pipeline, args=([custom(invert)],))
    tell_core = stoker._core.Loader.set_pipeline

    def tell_core_and_wait(core, pipeline):
        tell_core(core, pipeline)
        if other.ident is None:
            other.start()
            other.join(0.2)

    monkeypatch.setattr(stoker._core.Loader, "set_pipeline", tell_core_and_wait)
    loader.set_pipeline([custom(invert), custom(invert)])
    other.join()
    assert np.array_equal(next(iter(loader)).images, 255 - load(path, [])[0].images)


class Picky(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


@pytest.mark.parametrize(
    ("error", "arrives"),
    [
        (ZeroDivisionError("oops"), ZeroDivisionError),
        (KeyError("oops"), KeyError),
        (Picky("oops", 2), stoker.Error),
        (StopIteration("oops"), stoker.Error),
        (stoker.DataError("oops"), stoker.DataError),
    ],
)
def test_its_exception_reaches_the_loop_with_the_key(path, error, arrives):
    def fail(image, record, rng):
        if record["key"] == "key5":
            raise error

    batches = iter(stoker.Loader(path, [custom(fail)], 4, on_error="skip"))
    assert next(batches).indices == [0, 1, 2, 3]
    with pytest.raises(arrives, match="step fail, on record 'key5'.*oops") as caught:
        next(batches)
    assert caught.value.__cause__ is error


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda image, record, rng: image / 255, "returned a float64"),
        (lambda image, record, rng: (image, record), "returned a tuple"),
        (lambda image, record, rng: image[..., :2], r"uint8 \[48, 64, 2\]"),
        (lambda image, record, rng: image[:20], "a mask is 64x48"),
        (lambda image, record, rng: record.update(label=0.5), "'label' does not fit"),
        (lambda image, record, rng: record.update(label=2), "not among the 2 classes"),
        (
            lambda image, record, rng: record.update(boxes=record["boxes"][:1]),
            "2 values for 1 boxes",
        ),
        (lambda image, record, rng: record.update(key="other"), "cannot set the key"),
        (lambda image, record, rng: record.update(keypoints=[1]), "'keypoints' is reserved"),
        (lambda image, record, rng: record.update(more={}), "holds a dict"),
        (lambda image, record, rng: record.update(more=record["label"] or 0.5), "another type"),
        (lambda image, record, rng: record.update(more=[1, 2]), "declare it in"),
    ],
)
def test_a_wrong_result_is_refused_with_the_key(path, function, words):
    tail = [steps.DropBoxes(min_area=1000)] if "declare" in words else []
    with pytest.raises(stoker.UsageError, match=words) as caught:
        load(path, [custom(function), *tail])
    assert "'key" in str(caught.value)


def test_it_nests_extends_and_pickles_but_has_no_json(path):
    pipeline = stoker.Pipeline([steps.Maybe([custom(invert)], 1)]).with_steps(custom(invert))
    again = pickle.loads(pickle.dumps(stoker.Pipeline(pipeline.steps)))
    assert np.array_equal(load(path, again)[0].images, load(path, [])[0].images)
    with pytest.raises(stoker.UsageError, match="no JSON form"):
        pipeline.to_json()


def test_a_loader_whose_step_refers_to_it_is_collected(path):
    class Model:
        def __init__(self):
            self.loader = stoker.Loader(path, [custom(self.step)], 2, workers=2)

        def step(self, image, record, rng):
            gc.collect(0)

    for _ in range(20):
        model = Model()
        next(iter(model.loader))
        alive = weakref.ref(model)
    del model
    for _ in range(1000):
        if gc.collect() >= 0 and alive() is None:
            break
    assert alive() is None


SCRIPT = """
import gc, sys, time, stoker
def slow(image, record, rng):
    time.sleep(0.02)
    gc.collect()
loader = stoker.Loader(sys.argv[1], [stoker.custom(slow)], 2, workers=2, tensors="numpy")
for epoch in (3, 1):
    loader.set_epoch(epoch)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    loader.stats()
"""


@pytest.mark.parametrize(
    "ending", ["", "loader.me = loader; del loader; time.sleep(0.5)", "del loader"]
)
def test_calls_and_the_exit_do_not_wait_for_ever_on_running_steps(path, ending):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT + ending, path], capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_albumentations_moves_boxes_and_masks_with_the_pixels(path):
    a = pytest.importorskip("albumentations")
    compose = a.Compose(
        [a.HorizontalFlip(), a.RandomCrop(30, 30), a.RandomRotate90()],
        a.BboxParams("yolo", label_fields=["classes"]),
    )
    recipe = [custom(compose), steps.FormatMasks()]
    batches = load(path, recipe, 1, iterations=40, workers=2)
    assert {int(batch["box_counts"][0]) for batch in batches} >= {1, 2}
    for batch, again in zip(batches, load(path, recipe, 1, iterations=40, workers=0), strict=True):
        assert np.array_equal(batch.images, again.images)
        assert np.array_equal(batch["segmentation"][0] > 0, batch.images[0, 0] > 0)
        for box, label, mask in zip(
            *(batch[name][0] for name in ("boxes", "box_labels", "masks")), strict=True
        ):
            assert np.array_equal(mask, batch["segmentation"][0] == label + 1)
            rows, columns = np.nonzero(mask)
            assert box == pytest.approx(
                [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.01
            )


def test_albumentations_never_leaves_boxes_behind(path):
    a = pytest.importorskip("albumentations")
    with pytest.raises(stoker.UsageError, match="give its Compose bbox_params"):
        load(path, [custom(a.Compose([a.HorizontalFlip()]))])
    with pytest.warns(UserWarning, match="Solarize has no step"):
        batch = load(path, a.Compose([a.Solarize((0, 0), p=1), a.Normalize(0.5, 0.5)]))[0]
    assert np.allclose(batch.images, 1 - load(path, [])[0].images / 127.5, atol=1e-6)


def test_albumentations_runs_code_of_the_users_only_if_that_is_photometric(path):
    a = pytest.importorskip("albumentations")

    def invert_pixels(image, **_):
        return 255 - image

    own = a.Lambda(image=invert_pixels)
    boxes = a.BboxParams("pascal_voc")
    with pytest.raises(stoker.UsageError, match=r"would not follow Lambda.*stoker.photometric"):
        load(path, [custom(a.Compose([own], boxes))])
    plain = load(path, [steps.HorizontalFlip(1)])[0]
    compose = a.Compose([a.HorizontalFlip(p=1), stoker.photometric(own)], boxes)
    for recipe in (
        [custom(compose)],
        [steps.HorizontalFlip(1), custom(stoker.photometric(a.Compose([own])))],
    ):
        batch = load(path, recipe)[0]
        assert np.array_equal(batch.images, 255 - plain.images)
        assert np.allclose(batch["boxes"], plain["boxes"])


def test_it_can_be_set_between_epochs_and_runs_in_a_datasets_pipeline(path):
    loader = stoker.Loader(path, [custom(invert)], 4, workers=2, tensors="numpy")
    inverted = next(iter(loader)).images
    loader.set_pipeline([custom(invert), custom(invert)])
    gc.collect()
    assert all(np.array_equal(batch.images, 255 - inverted) for batch in loader)
    image, _ = stoker.Dataset(path, pipeline=[custom(invert)])[0]
    assert np.array_equal(np.asarray(image).transpose(2, 0, 1), inverted[0])
