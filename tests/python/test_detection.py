"""The detection, segmentation and pose recipes, from the packed file to the score."""

import io
import json

import numpy as np
import pytest
from conftest import dump, picture, run, save_pictures, shimmed
from PIL import Image

import stoker
from stoker import custom, steps

WITH_MASKS = [steps.FormatMasks(), steps.FormatBoxes(flat=True)]


def coco_file(data, kind):
    return data / "coco" / "annotations" / f"{kind}_train2017.json"


def average_precision(annotations, results, kind):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(annotations)
    scores = COCOeval(truth, truth.loadRes([{**one, "score": 1} for one in results]), kind)
    scores.evaluate()
    scores.accumulate()
    scores.summarize()
    return scores.stats[0]


def samples_of(dataset, pipeline):
    """Each sample's fields and placement."""
    for batch in stoker.Loader(dataset, pipeline, 8, keep_records=True, tensors="numpy"):
        yield from zip(batch.records, batch.placements, strict=True)


def box_results(dataset, pipeline):
    for record, placement in samples_of(dataset, pipeline):
        boxes = placement.to_source(record["boxes"])
        boxes[:, 2:] -= boxes[:, :2]
        for box, label in zip(boxes.tolist(), record["box_labels"], strict=True):
            category = dataset.schema["class_ids"][label]
            yield {"image_id": int(record["image_id"]), "category_id": category, "bbox": box}


@pytest.mark.parametrize("max_side", [0, 300])
def test_boxes_mapped_back_score_full_marks(data, out, max_side):
    annotations = coco_file(data, "instances")
    stoker.pack(annotations, out, max_side=max_side)
    for preset in ("yolo-eval", "ssd-eval", "segmentation-eval"):
        results = box_results(stoker.Dataset(out), preset)
        assert average_precision(annotations, results, "bbox") == pytest.approx(1), preset


@pytest.mark.parametrize("max_side", [0, 300])
def test_keypoints_mapped_back_score_full_marks(data, out, max_side):
    annotations = coco_file(data, "person_keypoints")
    stoker.pack(annotations, out, max_side=max_side)
    plain = stoker.Pipeline("pose-eval")
    for pipeline in (plain, plain.with_steps(steps.HorizontalFlip(1))):
        results = [
            {
                "image_id": int(record["image_id"]),
                "category_id": 1,
                "keypoints": placement.to_source(keypoints=record["keypoints"]).ravel().tolist(),
            }
            for record, placement in samples_of(out, pipeline)
        ]
        assert len(results) == 57
        assert average_precision(annotations, results, "keypoints") == pytest.approx(1)


def test_masks_mapped_back_score_full_marks(data, out):
    from pycocotools.mask import encode

    annotations = coco_file(data, "instances")
    stoker.pack(annotations, out)
    dataset = stoker.Dataset(out)
    results = []
    for batch in stoker.Loader(dataset, stoker.Pipeline("yolo-eval").with_steps(*WITH_MASKS)):
        masks = np.asarray(batch.placements[0].to_source(masks=batch["masks"]))
        results += [
            {
                "image_id": int(batch["image_id"][0]),
                "category_id": dataset.schema["class_ids"][label],
                "segmentation": encode(np.asfortranarray(mask)),
            }
            for mask, label in zip(masks, batch["box_labels"].tolist(), strict=True)
        ]
    assert average_precision(annotations, results, "segm") == pytest.approx(1)


@pytest.mark.parametrize("pipeline", ["segmentation-eval", [steps.Tiles(200, 150, 30)]])
def test_a_segmentation_mapped_back_is_the_stored_one(data, out, pipeline):
    stoker.pack(data / "camvid", out)
    dataset = stoker.Dataset(out).subset([0, 1, 2])
    joined = np.full((3, 360, 480), -1)
    for batch in stoker.Loader(dataset, pipeline, 5, tensors="numpy"):
        for index, placement, classes in zip(
            batch.indices, batch.placements, batch["segmentation"], strict=True
        ):
            joined[index] = np.maximum(joined[index], placement.to_source(masks=classes, fill=-1))
    for index, classes in enumerate(joined):
        assert np.array_equal(classes, dataset.record(index)["segmentation"])


@pytest.fixture
def objects(tmp_path):
    """Nine pictures of three sizes. Each has a cat, every third a dog, and the last a fox."""
    path = tmp_path / "objects.lmdb"
    with stoker.Writer(path, classes=["cat", "dog", "fox"]) as writer:
        for number in range(9):
            width = 48 + number % 3 * 16
            labels = [0] + [1] * (number % 3 == 0) + [2] * (number == 8)
            boxes = [[4 + 10 * label, 5, 12 + 10 * label, 30] for label in labels]
            masks = np.zeros((len(labels), 40, width), np.uint8)
            for mask, (left, top, right, bottom) in zip(masks, boxes, strict=True):
                mask[top:bottom, left:right] = 1
            image = picture(width, 40, number)
            writer.add(f"{number}", image=image, boxes=boxes, box_labels=labels, masks=list(masks))
    return stoker.Dataset(path)


def test_to_source_takes_tensors_and_refuses_other_shapes(objects, torch):
    batch = next(iter(stoker.Loader(objects, [steps.Letterbox(96, 96), *WITH_MASKS])))
    placement, stored = batch.placements[0], objects.record(0)
    boxes = placement.to_source(batch["boxes"].half())
    assert boxes.dtype == torch.float32 and np.allclose(boxes, stored["boxes"])
    assert placement.to_source(batch["boxes"][0].tolist()) == pytest.approx([4, 5, 12, 30])
    assert placement.to_source(torch.zeros(0, 4)).shape == (0, 4)
    assert np.array_equal(placement.to_source(masks=batch["masks"].bool()), stored["masks"])
    with pytest.raises(stoker.UsageError, match="resize them first"):
        placement.to_source(masks=torch.zeros(2, 28, 28))
    with pytest.raises(stoker.UsageError, match=r"\[..., 4\]"):
        placement.to_source(torch.zeros(3, 6))


@pytest.mark.parametrize(
    "formats",
    [
        [],
        [steps.FormatBoxes("cxcywh", normalized=True, label_offset=1, flat=True)],
        [steps.PadToStride(), steps.FormatPadding(), steps.Normalize()],
    ],
)
def test_torchvisions_targets_are_the_same_in_any_format(objects, torch, formats):
    loader = stoker.Loader(objects, [steps.FormatMasks(), *formats], 9)
    images, targets = next(iter(loader)).to_torchvision()
    assert len(images) == 9
    for index, (image, target) in enumerate(zip(images, targets, strict=True)):
        stored = objects.record(index)
        assert np.allclose(image.permute(1, 2, 0) * 255, objects[index][0], atol=1e-3)
        assert np.allclose(target["boxes"], stored["boxes"])
        assert np.array_equal(target["labels"], stored["box_labels"] + 1)
        assert np.array_equal(target["masks"], stored["masks"])


@pytest.mark.parametrize(
    ("format", "normalized"), [("xywh", False), ("cxcywh", True), ("xyxy", True)]
)
def test_to_source_must_be_told_the_form_of_formatted_boxes(objects, format, normalized):
    recipe = [steps.Resize(96, 120), steps.FormatBoxes(format, normalized)]
    batch = next(iter(stoker.Loader(objects, recipe, tensors="numpy")))
    to_source, boxes = batch.placements[0].to_source, batch["boxes"][0]
    for too_little in [{}, {"format": format}][: 1 + normalized]:
        with pytest.raises(stoker.UsageError, match="format_boxes"):
            to_source(boxes, **too_little)
    wanted = objects.record(0)["boxes"]
    assert np.allclose(to_source(boxes, format=format, normalized=normalized), wanted)
    converted = {"normalized": False} if format == "xyxy" else {"format": "xyxy"}
    assert np.allclose(to_source(wanted * [2, 3, 2, 3], **converted), wanted)
    assert np.allclose(to_source(keypoints=[[0.5, 0.25]], normalized=True), [[24, 10]])


def test_torchvisions_targets_score_full_marks_with_the_sources_class_ids(out, tmp_path, torch):
    save_pictures(tmp_path, "a.jpg", "b.jpg")
    objects = [(17, 7, [4, 5, 20, 30], 0), (17, 90, [30, 5, 20, 9], 1), (42, 90, [9, 9, 9, 9], 0)]
    names = ("image_id", "category_id", "bbox", "iscrowd")
    coco = {
        "info": {},
        "images": [{"id": 17, "file_name": "a.jpg"}, {"id": 42, "file_name": "b.jpg"}],
        "categories": [{"id": 7, "name": "cat"}, {"id": 90, "name": "dog"}],
        "annotations": [
            {"id": number, "area": 81, **dict(zip(names, values, strict=True))}
            for number, values in enumerate(objects, 1)
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    stoker.pack(tmp_path / "coco.json", out)
    (batch,) = stoker.Loader(out, [], 2)
    assert [target["labels"].tolist() for target in batch.to_torchvision()[1]] == [[1], [2]]
    targets = batch.to_torchvision(class_ids=True)[1]
    by_image = {target["image_id"]: target for target in targets}
    results = [
        {"image_id": image_id, "category_id": label, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for image_id, target in by_image.items()
        for (x1, y1, x2, y2), label in zip(
            target["boxes"].tolist(), target["labels"].tolist(), strict=True
        )
    ]
    assert list(map(type, by_image)) == [int, int] and len(results) == 2
    assert average_precision(tmp_path / "coco.json", results, "bbox") == pytest.approx(1)


def test_torchvisions_targets_have_what_its_evaluation_reads(objects, torch):
    batch = next(iter(stoker.Loader(objects, [custom(lambda *_: (0, 0, 13, 40), pixels=False)], 2)))
    first, second = batch.to_torchvision()[1]
    assert first["boxes"].tolist() == [[4, 5, 12, 30]]  # the crop has left the dog no area
    assert (second["image_id"], second["area"].tolist(), second["iscrowd"].tolist()) == (
        1,
        [200],
        [0],
    )
    with pytest.raises(stoker.UsageError, match="leave class_ids out"):
        batch.to_torchvision(class_ids=True)


def test_classes_are_kept_and_renamed_when_loading(objects):
    wild = objects.with_classes({"fox": "canine", "dog": "canine"})
    assert (wild.classes, len(wild)) == (["canine"], 9)
    batch = next(iter(stoker.Loader(wild, WITH_MASKS, 9, tensors="numpy")))
    assert batch["box_offsets"].tolist() == [0, 1, 1, 1, 2, 2, 2, 3, 3, 4]
    assert batch["boxes"][:, 0].tolist() == [14, 14, 14, 24]
    assert batch["box_labels"].tolist() == [0] * 4
    assert batch["masks"][:, 10].argmax(1).tolist() == [14, 14, 14, 24]
    assert objects.with_classes(["dog", "cat"]).record(0)["box_labels"].tolist() == [1, 0]
    with pytest.raises(stoker.UsageError, match=r"'wolf'.*cat, dog, fox"):
        objects.with_classes(["wolf"])


def test_packing_some_classes_keeps_every_image(data, out, tmp_path):
    annotations = coco_file(data, "instances")
    run("folder2lmdb", annotations, out, "--keep-classes", "person,car,truck=car")
    stoker.pack(annotations, tmp_path / "all.lmdb")
    chosen = stoker.Dataset(tmp_path / "all.lmdb").with_classes(["person", "car", "truck=car"])
    kept = stoker.Dataset(out)
    assert (len(kept), kept.classes) == (50, ["person", "car"])
    wanted = json.loads(annotations.read_text())["annotations"]
    assert sum(map(len, kept.column("boxes"))) == sum(a["category_id"] in (1, 3, 8) for a in wanted)
    for index in range(50):
        for name in ("boxes", "box_labels", "iscrowd", "masks"):
            assert np.array_equal(kept.record(index)[name], chosen.record(index)[name])


def test_records_of_other_classes_are_left_out_and_counted(tmp_path, out):
    source = save_pictures(tmp_path / "pets", "cat/1.jpg", "dog/1.jpg", "dog/2.jpg", "fox/1.jpg")
    summary = stoker.pack(source, out, keep_classes={"fox": "wild", "cat": "cat"})
    assert (summary.records, summary.left_out, summary.skipped) == (2, 2, 0)
    assert [(one["key"], one["label"]) for one in dump(out)] == [("cat/1.jpg", 1), ("fox/1.jpg", 0)]
    assert stoker.Dataset(out).with_classes(["cat"]).keys == ["cat/1.jpg"]


def test_repeat_factors_follow_the_rarest_class(objects):
    dog, fox = (0.5 * 3) ** 0.5, (0.5 * 9) ** 0.5
    wanted = [dog, 1, 1, dog, 1, 1, dog, 1, fox]
    assert stoker.repeat_factor_weights(objects, 0.5) == pytest.approx(wanted)


def test_a_binary_map_leaves_the_padding_ignored(out):
    with stoker.Writer(out) as writer:
        writer.add("1", image=picture(8, 8), segmentation=np.eye(8, dtype=np.uint8) * 255)
    batch = next(iter(stoker.Loader(out, [steps.Pad(1), steps.MapSegmentation("binary")])))
    assert batch["segmentation"][0, 0, :3].tolist() == [255, 1, 0]


@pytest.mark.parametrize(
    "gains", [(0, 1, 1), (0.015, 1.7, 0.6), (-0.3, 0.3, 1.4), (0.5, 0, 3), (-0.5, 3, 2)]
)
def test_hsv_gains_are_those_of_opencv_without_its_rounding(out, gains):
    cv2 = pytest.importorskip("cv2")
    pixels = np.random.default_rng(0).integers(0, 256, (61, 67, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    with stoker.Writer(out) as writer:
        writer.add("1", image=file.getvalue())
    step = steps.HsvGains(*((gain, gain) for gain in gains))
    got = next(iter(stoker.Loader(out, [step], tensors="numpy"))).images[0].transpose(1, 2, 0)
    hsv = cv2.cvtColor(pixels / np.float32(255), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * gains[0]) % 360
    hsv[..., 1:] = np.minimum(hsv[..., 1:] * gains[1:], 1)
    assert np.abs(got - cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB) * 255).max() <= 1


def test_a_mosaics_partners_are_asked_for_before_they_are_read(tmp_path, out):
    with stoker.Writer(out) as writer:
        for number in range(300):
            noise = np.random.default_rng(number).integers(0, 256, (40, 40, 3), np.uint8)
            writer.add(f"{number}", image=noise, boxes=[[1, 1, 30, 30]])
    (tmp_path / "mosaic.json").write_text('[{"step": "mosaic", "width": 32, "height": 32}]')
    options = "--pipeline", tmp_path / "mosaic.json", "--workers", 1, "--epochs", 1
    unheld = shimmed(out, log=tmp_path / "log") | {"STOKER_MEMORY_CACHE_BYTES": "0"}
    run("stoker", "bench", out, *options, env=unheld)
    asked, reads = set(), []
    for call, _, offset, size in map(str.split, (tmp_path / "log").read_text().splitlines()):
        pages = range(int(offset) // 4096, -(-(int(offset) + int(size)) // 4096))
        if call == "prefetch":
            asked.update(pages)
        elif asked and int(size) > 4096:
            reads.append(asked.issuperset(pages))
    assert len(reads) >= 1200 and all(reads)
