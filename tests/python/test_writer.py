import io
import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import picture
from PIL import Image

import stoker


def test_a_writer_takes_python_values_and_a_loader_names_them(out):
    mask = np.zeros((48, 64), bool)
    mask[2:9, 3:7] = True
    with stoker.Writer(
        out, [stoker.Field("note", "text", optional=True)], classes=["a", "b"]
    ) as writer:
        writer.add(
            "x",
            image=picture(),
            boxes=[[3, 2, 7, 9]],
            box_labels=[1],
            masks=[mask],
            ids=[5, 6],
            note="é",
        )
        with pytest.raises(stoker.DataError, match="box_labels"):
            writer.add(image=picture(), boxes=[], box_labels=[0.5], masks=[], ids=[1])
        writer.add(image=np.asarray(picture()), boxes=[], box_labels=[], masks=[], ids=[7])
    image, target = stoker.Dataset(out)[0]
    assert np.array_equal(image, picture()) and np.array_equal(target["masks"][0], mask)
    pipeline = stoker.Pipeline().with_steps(stoker.step("format_masks"))
    (batch,) = stoker.Loader(out, pipeline, 2, tensors="numpy")
    assert batch.labels is None and batch["note"] == ["é", ""]
    assert batch["box_labels"].tolist() == [[1], [-1]] and batch["ids_mask"].tolist() == [
        [True, True],
        [True, False],
    ]
    assert np.array_equal(batch["masks"][0, 0], mask)


def test_a_failed_with_block_writes_nothing(out):
    with pytest.raises(ZeroDivisionError), stoker.Writer(out) as writer:
        writer.add(label=1)
        writer.add(label=1 // 0)
    assert not list(out.parent.iterdir())


@pytest.mark.parametrize("started", [False, True])
def test_a_forked_child_is_refused_and_leaves_the_file_alone(out, started):
    def child():
        with pytest.raises(stoker.UsageError, match="fork"), writer:
            writer.add(label=7)
        with pytest.raises(stoker.UsageError, match="fork"):
            writer.commit()

    with stoker.Writer(out) as writer:
        if started:
            writer.add(label=0)
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(60)
        writer.add(label=1)
    assert process.exitcode == 0
    assert stoker.Dataset(out).targets == [0, 1][not started :]


def test_threads_get_a_default_key_each(out, source):
    with stoker.Writer(out) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: writer.add(image=source / "cat/1.jpg", label=i), range(400)))
    dataset = stoker.Dataset(out)
    assert [dataset.record(i)["key"] for i in range(400)] == [str(i) for i in range(400)]
    assert sorted(dataset.targets) == list(range(400))


BOXES = [[5, 5, 5.2, 5.2], [1, 1, 30, 30], [2, 2, 40, 40]]


@pytest.mark.parametrize("starts_empty", [False, True])
def test_the_usual_columns_stay_with_their_boxes(out, starts_empty):
    with warnings.catch_warnings(), stoker.Writer(out) as writer:
        warnings.simplefilter("error")
        if starts_empty:
            writer.add(image=picture(), boxes=[], iscrowd=[], area=[], pose=[])
        poses = ["Left", "Right", "Rear"]
        writer.add(image=picture(), boxes=BOXES, iscrowd=[0, 1, 0], area=[0.5, 8, 9], pose=poses)
    steps = [stoker.step("drop_boxes", flags=["iscrowd"])]
    batch = list(stoker.Loader(out, steps, keep_records=True, tensors="numpy"))[-1]
    assert batch["boxes"].tolist() == [[BOXES[2]]] and batch["area"].tolist() == [[9]]
    assert batch.records[0]["pose"] == ["Rear"]


def test_other_columns_that_look_per_box_are_warned_of(out):
    with pytest.warns(UserWarning) as caught, stoker.Writer(out) as writer:
        writer.add(boxes=BOXES, score=[0.1, 0.2, 0.3], color=[1, 2, 3])
        writer.add(boxes=BOXES[:1], score=[0.5], color=[4, 5, 6])
    (warning,) = caught
    assert "'score'" in str(warning.message) and "per_box" in str(warning.message)


def saved(image, format, orientation=None):
    options = {"lossless": True}
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


DEEP = Image.fromarray(np.linspace(0, 65535, 48 * 64).astype(np.uint16).reshape(48, 64))
FILES = {
    **{f"16-bit {format}": saved(DEEP, format) for format in ("PNG", "TIFF", "PPM")},
    **{f"turned {turn}": saved(picture(), "PNG", turn) for turn in range(2, 9)},
    **{f"turned {format}": saved(picture(), format, 6) for format in ("JPEG", "WEBP", "TIFF")},
    **{mode: saved(picture().convert(mode), "PNG") for mode in ("1", "L", "LA", "P", "RGBA")},
    "turned 16-bit": saved(DEEP, "PNG", 8),
}


@pytest.mark.parametrize("name", FILES)
def test_a_pillow_image_gives_the_pixels_of_its_file(out, name):
    with stoker.Writer(out) as writer:
        writer.add(image=FILES[name])
        writer.add(image=Image.open(io.BytesIO(FILES[name])))
    (from_file, _), (from_pillow, _) = stoker.Dataset(out)
    assert np.array_equal(from_pillow, from_file)


def test_a_pillow_image_without_a_file_keeps_its_pixels(out):
    turned = Image.open(io.BytesIO(FILES["turned 6"])).rotate(-90, expand=True).convert("RGB")
    with stoker.Writer(out) as writer:
        writer.add(image=turned)
    assert np.array_equal(stoker.Dataset(out)[0][0], turned)


def test_a_pillow_image_of_unknown_range_is_refused(out):
    with pytest.raises(stoker.DataError, match="mode F"):
        stoker.Writer(out).add(image=Image.new("F", (4, 4), 0.5))


def test_its_warnings_are_pythons_and_one_that_is_an_error_leaves_the_record_out(out, source):
    padded = (source / "cat/1.jpg").read_bytes()[:-2] + b"x" * 500 + b"\xff\xd9"
    with stoker.Writer(out) as writer:
        with pytest.warns(UserWarning, match="after its last row") as caught:
            writer.add(image=padded)
        assert caught[0].filename == __file__
        with warnings.catch_warnings(), pytest.raises(UserWarning):
            warnings.simplefilter("error")
            writer.add(image=padded)
    assert len(stoker.Dataset(out)) == len(writer) == 1


@pytest.mark.parametrize(("given", "stored"), [((), [0, 2, 1]), ([0, 1, 2], [0, 1, 2])])
def test_keypoints_are_paired_by_name_unless_pairs_are_given(out, given, stored):
    names = ["nose", "left_eye", "right_eye"]
    with stoker.Writer(out, keypoint_names=names, keypoint_flip=given) as writer:
        writer.add(image=picture(), boxes=[[0, 0, 9, 9]], keypoints=np.ones((1, 3, 3)))
    assert stoker.Dataset(out).schema["keypoint_flip"] == stored


def test_a_field_per_box_needs_no_shape(out):
    with stoker.Writer(out, [stoker.Field("id", dtype="int64", per_box=True)]) as writer:
        writer.add(image=picture(), boxes=[[0, 0, 9, 9], [1, 1, 5, 5]], id=[7, 8])
    assert stoker.Dataset(out).record(0)["id"].tolist() == [7, 8]


def test_bounding_boxes_of_any_format_are_stored_as_corners(out):
    tv_tensors = pytest.importorskip("torchvision.tv_tensors")
    boxes = tv_tensors.BoundingBoxes([[10, 5, 20, 8]], format="XYWH", canvas_size=(48, 64))
    with stoker.Writer(out) as writer:
        writer.add(image=picture(), boxes=boxes)
    assert stoker.Dataset(out).record(0)["boxes"].tolist() == [[10, 5, 30, 13]]


def test_arrays_of_the_images_size_follow_it(tmp_path, out):
    depth = np.arange(48 * 64).reshape(48, 64) / 4
    record = dict(image=saved(picture(), "JPEG"), depth=depth, mask=depth.astype(int) % 5)
    with stoker.Writer(out) as writer:
        writer.add(**record)
    stoker.pack([record], tmp_path / "packed", progress=False)
    for path in (out, tmp_path / "packed"):
        (batch,) = stoker.Loader(path, [stoker.steps.HorizontalFlip(1)], tensors="numpy")
        assert np.array_equal(batch["depth"][0, 0], depth[:, ::-1])
        assert np.array_equal(batch["segmentation"][0], record["mask"][:, ::-1])


def test_the_sources_class_ids_and_metadata_are_stored(out):
    with stoker.Writer(out, classes=["a", "b"], class_ids=[3, 7], metadata={"year": 1}) as writer:
        writer.add(label=1)
    dataset = stoker.Dataset(out)
    assert (dataset.schema["class_ids"], dataset.metadata) == ([3, 7], {"year": 1})
