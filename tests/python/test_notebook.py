"""Datasets and batches show themselves as pictures."""

import dataclasses
import io
import pickle

import numpy as np
import pytest
from conftest import picture, run
from PIL import Image

import stoker
from stoker import step

RESIZE = step("resize", width=80, height=60)
PITCH = (324, 340)


def shown(value):
    return np.asarray(Image.open(io.BytesIO(value._repr_png_()))).astype(int)


def cells_in(sheet):
    """The columns and the rows."""
    return sheet.shape[1] // PITCH[0], sheet.shape[0] // PITCH[1]


def first_picture(sheet):
    return sheet[20:340, 4:324]


@pytest.fixture
def annotated(out):
    mask = np.zeros((48, 64), bool)
    mask[12:36, 8:24] = True
    with stoker.Writer(out, classes=["cat", "dog"]) as writer:
        for count in (1, 2):
            writer.add(
                image=picture(),
                label=1,
                boxes=[[8, 12, 24, 36]] * count,
                box_labels=[1] * count,
                keypoints=[[[40, 24, 2]]] * count,
                masks=[mask] * count,
                segmentation=mask[:, ::-1] * 2,
            )
    return stoker.Dataset(out)


def first_batch(dataset, steps, color=None, **options):
    pipeline = stoker.Pipeline(steps, color=color)
    return next(iter(stoker.Loader(dataset, pipeline, 2, workers=0, **options)))


def test_a_dataset_shows_what_the_command_does(val, tmp_path):
    run("stoker", "show", val, tmp_path / "sheet.png", "--count", 8)
    assert stoker.Dataset(val)._repr_png_() == (tmp_path / "sheet.png").read_bytes()


def test_a_dataset_shows_its_own_pipeline_and_targets(annotated):
    one = annotated.subset([0])
    plain = shown(one)
    one.targets[0] = 0
    assert np.array_equal(shown(one), shown(one.with_labels([0])))
    assert not np.array_equal(shown(one), plain)
    one.pipeline = [step("resize", width=16, height=64)]
    assert (first_picture(shown(one))[100:, 150:] == 255).all()


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ([], {"tensors": "numpy"}),
        ([], {"tensors": "numpy", "dtype": "float32", "color": "bgr"}),
        ([step("normalize")], {"tensors": "numpy", "dtype": "float16"}),
        ([step("normalize")], {"dtype": "bfloat16", "memory_format": "channels_last"}),
        ([step("normalize")], {"dtype": "uint8"}),
        ([step("normalize")], {"color": "bgr"}),
        ([step("pad_to_stride", stride=64)], {}),
        ([step("format_boxes", format="cxcywh", normalized=True, label_offset=1)], {}),
        ([step("format_boxes", format="xywh", flat=True)], {}),
    ],
    ids=str,
)
def test_a_batch_in_any_form_shows_what_its_dataset_does(annotated, torch, steps, options):
    batch = first_batch(annotated, [RESIZE, step("format_masks"), *steps], **options)
    annotated.pipeline = [RESIZE]
    wanted = first_picture(shown(annotated.subset([0])))
    for same in (batch, pickle.loads(pickle.dumps(batch)), batch.to("cpu", torch.float32)):
        assert np.abs(first_picture(shown(same)) - wanted).max() <= 2


def test_the_annotations_are_drawn_where_they_are(annotated):
    batch = first_batch(annotated, [step("format_masks")], tensors="numpy")
    bare = first_picture(shown(dataclasses.replace(batch, fields={})))
    changed = (first_picture(shown(batch)) != bare).any(axis=2)
    assert changed[60:180, 40:120].mean() > 0.99 and changed[60:180, 200:280].mean() > 0.99
    assert changed[49:60, 40].all()  # the name stands above its box
    assert not changed[:49].any() and not changed[180:].any() and not changed[:, 120:195].any()


def test_views_mixed_labels_and_grey_are_shown(source, out):
    stoker.pack(source, out)
    views = step("views", views=[[RESIZE]] * 3)
    assert cells_in(shown(first_batch(out, [views], tensors="numpy"))) == (3, 2)
    assert cells_in(shown(first_batch(out, "imagenet-train-v2", tensors="numpy"))) == (2, 1)
    grey = first_picture(shown(first_batch(out, [], "gray", tensors="numpy")))
    assert (grey[..., 0] == grey[..., 2]).all() and grey.std() > 10


def test_a_batch_made_by_hand_has_its_range_stretched():
    images = np.linspace(-7, 9, 3 * 64, dtype=np.float32).reshape(1, 3, 8, 8)
    pixels = first_picture(shown(stoker.Batch(images, None, [], {}, {}, 0, [0], [], [])))
    assert (pixels[0, 0, 0], pixels[-1, -1, 2]) == (0, 255)


def test_without_images_there_is_no_picture(annotated, tmp_path):
    with stoker.Writer(tmp_path / "text.lmdb") as writer:
        writer.add(text="no image")
    text = stoker.Dataset(tmp_path / "text.lmdb")
    for value in (text, first_batch(text, [], tensors="numpy"), annotated.subset([])):
        assert value._repr_png_() is None
