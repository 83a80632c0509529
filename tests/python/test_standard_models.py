"""Heatmaps beside short references, oriented boxes, and COCO's panoptic form."""

import json

import numpy as np
import pytest
from conftest import picture, run, save_pictures
from PIL import Image, ImageDraw

import stoker
from stoker import steps


def batches_of(path, recipe, size=8, **options):
    options = {"seed": 1, "dtype": "uint8", "keep_records": True, **options}
    return stoker.Loader(path, recipe, size, tensors="numpy", **options)


def gaussian(shape, x, y, sigma, radius):
    down, across = np.ogrid[-y : shape[0] - y, -x : shape[1] - x]
    is_near = (abs(down) <= radius) & (abs(across) <= radius)
    return np.exp(-(down**2 + across**2) / (2 * sigma**2)) * is_near


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    path, draws = tmp_path_factory.mktemp("people") / "people.lmdb", np.random.default_rng(0)
    flip = [0, *(n + (1 if n % 2 else -1) for n in range(1, 17))]
    with stoker.Writer(path, keypoint_flip=flip, classes=["adult", "child"]) as writer:
        for _ in range(24):
            corners = draws.uniform(-20, 200, (3, 1, 2))
            points = corners + np.sort(draws.uniform(0, (60, 120), (3, 17, 2)), 1)
            keypoints = np.dstack([points, np.full((3, 17), 2)]) * (draws.random((3, 17, 1)) < 0.85)
            boxes = np.hstack([corners[:, 0], corners[:, 0] + (60, 120)])
            row = {"boxes": boxes, "box_labels": [0, 1, 1], "track_ids": [7, 8, -1]}
            writer.add(image=np.full((300, 280, 3), 255, np.uint8), keypoints=keypoints, **row)
    return path


def test_hrnets_maps_and_weights(people):
    for batch in batches_of(people, "hrnet-train"):
        assert batch["heatmaps"].shape[1:] == (17, 64, 48)
        for sample, k in np.ndindex(len(batch.indices), 17):
            x, y, seen = batch["keypoints"][sample, 0, k].tolist()
            wanted = gaussian((64, 48), np.floor(x / 4 + 0.5), np.floor(y / 4 + 0.5), 2, 6) * (
                seen > 0
            )
            assert np.allclose(batch["heatmaps"][sample, k], wanted, atol=1e-6)
            assert batch["heatmap_weights"][sample, k, 0] == wanted.any()


def test_hrnets_draws(people):
    def placements(**changes):
        recipe = stoker.Pipeline("hrnet-train", size=16).with_changes("box_crop", **changes)
        recipe = recipe.with_changes("horizontal_flip", probability=0)
        loader = batches_of(people, recipe, 500, indices=[0], samples=3000)
        return np.array([one.transform for batch in loader for one in batch.placements])

    drawn = placements(half_body=0, scale=[1, 1])
    angles = np.degrees(np.arctan2(drawn[:, 1, 0], drawn[:, 0, 0]))
    assert np.mean(angles != 0) == pytest.approx(0.6, abs=0.03)
    assert np.mean(abs(angles[angles != 0]) < 40) == pytest.approx(0.68, abs=0.04)
    plain = {"turn_probability": 0, "scale": [1.25, 1.25]}
    whole = placements(half_body=0, **plain)
    scales = whole[:, 1, 1] / placements(half_body=0, turn_probability=0)[:, 1, 1]
    assert np.mean(scales > 1.48) == pytest.approx(0.17, abs=0.03) and scales.min() > 0.48
    assert np.mean((placements(**plain) != whole).any((1, 2))) == pytest.approx(0.3, abs=0.03)


def test_half_a_body_is_cropped_around_its_keypoints(out):
    points = [[100 + n % 2 * 10, 10 * n + 20, 2] for n in range(17)]
    with stoker.Writer(out) as writer:
        writer.add(image=picture(300, 300), boxes=[[80, 0, 130, 200]], keypoints=[points])
    [batch] = batches_of(out, [steps.BoxCrop(12, 16, half_body=1)], 1000, samples=1000)
    spans = [one.to_source(np.array([[0, 0, 12, 16.0]]))[0] for one in batch.placements]
    rows = [((top + bottom) / 2, bottom - top) for _, top, _, bottom in spans]
    assert {(round(middle / 5) * 5, round(height)) for middle, height in rows} == {
        (70, 150),
        (155, 75),
    }
    assert np.mean([height > 100 for _, height in rows]) == pytest.approx(0.69, abs=0.05)


def test_higherhrnets_maps_tags_and_masks(people):
    for batch in batches_of(people, stoker.Pipeline("higherhrnet-train", size=256)):
        for sample, record in enumerate(batch.records):
            for name, stride in ("heatmaps_1", 2), ("heatmaps", 4):
                side = 256 // stride
                wanted, tags = np.zeros((17, side, side)), np.zeros((3, 17, 4), int)
                for person, k in np.argwhere(record["keypoints"][..., 2] > 0):
                    x, y = (record["keypoints"][person, k, :2] // stride).astype(int)
                    wanted[k] = np.maximum(wanted[k], gaussian((side, side), x, y, 2, 7))
                    tags[person, k] = k, y, x, 1
                assert np.allclose(batch[name][sample], wanted, atol=1e-6)
                shown = batch.images[sample, 0].reshape(side, stride, side, stride).mean((1, 3))
                mask = batch[f"{name}_mask"][sample]
                assert mask[shown > 240].all() and not mask[shown < 130].any()
            tags = tags[tags.any((1, 2))]
            assert np.array_equal(
                batch["tags"][sample], np.pad(tags, [(0, 30 - len(tags)), (0, 0), (0, 0)])
            )


def test_fairmots_centres_come_from_boxes_that_are_not_clipped(people):
    overhangs = 0
    for batch in batches_of(people, stoker.Pipeline("fairmot-train", size=272), samples=160):
        for sample, count in enumerate(batch["box_counts"]):
            wanted = np.zeros((2, 38, 68))
            assert batch["center_mask"][sample].tolist() == [True] * count + [False] * (500 - count)
            for box in range(count):
                cx, cy, w, h = batch["boxes"][sample, box].astype(float) * [68, 38, 68, 38]
                x, y = np.clip(cx, 0, 67), np.clip(cy, 0, 37)
                b, c = np.ceil(w) + np.ceil(h), np.ceil(w) * np.ceil(h)
                radius = int((-1.4 * b + np.sqrt(1.96 * b * b + 3.36 * c)) / 2)
                maps = wanted[batch["box_labels"][sample, box]]
                np.maximum(
                    maps, gaussian((38, 68), int(x), int(y), (2 * radius + 1) / 6, radius), out=maps
                )
                assert batch["center_indices"][sample, box] == int(y) * 68 + int(x)
                assert np.allclose(batch["center_offsets"][sample, box], [x % 1, y % 1], atol=1e-4)
                sides = [x - cx + w / 2, y - cy + h / 2, cx + w / 2 - x, cy + h / 2 - y]
                assert np.allclose(batch["center_sizes"][sample, box], sides, atol=1e-4)
                assert batch["center_ids"][sample, box] == batch["track_ids"][sample, box]
                overhangs += cy - h / 2 < -1 or cy + h / 2 > 39
            assert np.allclose(batch["heatmaps"][sample], wanted, atol=1e-6)
    assert overhangs > 3


def test_keypoints_come_back_from_the_heatmaps(data, out):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    annotations = data / "coco/annotations/person_keypoints_train2017.json"
    stoker.pack(annotations, out)
    results = []
    for batch in batches_of(out, stoker.Pipeline("pose-eval").with_steps(steps.KeypointHeatmaps())):
        for maps, placement, image in zip(
            batch["heatmaps"], batch.placements, batch["image_id"], strict=True
        ):
            y, x = np.divmod(maps.reshape(17, -1).argmax(1), 48)
            points = placement.to_source(
                keypoints=np.stack([4 * x, 4 * y, np.ones(17)], 1).astype("f")[None]
            )
            results.append(
                dict(image_id=int(image), category_id=1, score=1, keypoints=points.ravel().tolist())
            )
    truth = COCO(annotations)
    truth.dataset.setdefault("info", {})
    scoring = COCOeval(truth, truth.loadRes(results), "keypoints")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    print("keypoint AP", scoring.stats[0])
    assert scoring.stats[0] >= 0.95


def test_detrs_sizes_and_crops(people):
    cropped = []
    for batch in batches_of(people, "detr-train", 4, samples=120):
        for own, mask in zip(batch.placements, batch["pixel_mask"], strict=True):
            assert 479 <= min(own.width, own.height) <= 800
            assert (
                min(own.width, own.height) % 32 in (0, 31) and mask.sum() == own.width * own.height
            )
            cropped.append(tuple(own.region[2:]) != (280, 300))
        assert batch["boxes"].min() >= 0 and batch["boxes"].max() <= 1
    assert 0.35 < np.mean(cropped) < 0.65
    [batch] = batches_of(people, [steps.RandomSizeCrop(270, 290)], 300, samples=300)
    assert {one.width for one in batch.placements} == set(range(270, 281))
    assert {one.height for one in batch.placements} == set(range(270, 291))


def corners_of(cx, cy, w, h, angle):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.array([[-w, -h], [w, -h], [w, h], [-w, h]]) / 2 @ turn + (cx, cy)


def drawn(quads, size):
    image = Image.new("L", (4 * size[0], 4 * size[1]))
    for quad in quads:
        ImageDraw.Draw(image).polygon((4 * np.asarray(quad)).ravel().tolist(), 255)
    return np.asarray(image.reduce(4))


SHIPS = [(60, 50, 70, 24, 0.5), (170, 60, 60, 30, -1.2), (120, 150, 90, 20, 0)]


@pytest.fixture(scope="module")
def ships(tmp_path_factory):
    path = tmp_path_factory.mktemp("ships") / "ships.lmdb"
    quads = [corners_of(*ship) for ship in SHIPS]
    with stoker.Writer(path) as writer:
        for _ in range(12):
            writer.add(image=drawn(quads, (240, 200)), oriented_boxes=quads, box_labels=[0, 0, 0])
    return path


@pytest.mark.parametrize(
    "recipe",
    [
        [steps.RandomResizedCrop(160, 128), steps.HorizontalFlip(), steps.RandomQuarterTurn()],
        [steps.RandomAffine(degrees=(-180, 180), shear_x=(-10, 10), interpolation="bilinear")],
        [steps.CornerPerspective(probability=1), steps.Letterbox(200, 200, fill=(0, 0, 0))],
        [
            steps.Mosaic(400, 400, fill=(0, 0, 0)),
            steps.RandomPerspective(200, 200, (-45, 45), fill=(0, 0, 0)),
        ],
        [steps.Tiles(128, 128, 20), steps.VerticalFlip(0.5)],
    ],
)
def test_oriented_boxes_stay_on_their_pixels(ships, recipe):
    for batch in batches_of(ships, recipe):
        for image, record in zip(batch.images, batch.records, strict=True):
            size = record["width"], record["height"]
            wanted = np.zeros(size[::-1], np.uint8)
            for quad, box in zip(record["oriented_boxes"], record["boxes"], strict=True):
                within = drawn([box[[0, 1, 2, 1, 2, 3, 0, 3]]], size)
                wanted = np.maximum(wanted, np.minimum(drawn([quad], size), within))
                assert min(box[2:] - box[:2]) <= 0 or (box[:2] >= quad.min(0) - 1e-2).all()
                assert min(box[2:] - box[:2]) <= 0 or (box[2:] <= quad.max(0) + 1e-2).all()
            shown = image[0, : size[1], : size[0]]
            assert wanted[shown > 230].min(initial=255) > 0
            # A mosaic may cut an object before a turn.
            assert (
                isinstance(recipe[0], steps.Mosaic) or shown[wanted == 255].min(initial=255) > 100
            )


@pytest.mark.parametrize("flat", [False, True])
def test_oriented_boxes_come_as_centre_size_and_angle(ships, flat):
    recipe = [steps.HorizontalFlip(1), steps.FormatBoxes(oriented="cxcywha", flat=flat)]
    [batch] = batches_of(ships, recipe, 12)
    wanted = [(240 - cx, cy, w, h, -angle) for cx, cy, w, h, angle in SHIPS]
    assert np.allclose(batch["oriented_boxes"].reshape(12, 3, 5), wanted, atol=1e-3)


def test_a_tile_keeps_the_boxes_that_lie_mostly_in_it(out):
    # Of the diamond's upright box, a tile of 100 has 65%, and of the diamond itself 75.5%.
    diamond = [[74, 50], [94, 30], [114, 50], [94, 70]]
    with stoker.Writer(out) as writer:
        writer.add(image=picture(180, 100), oriented_boxes=[diamond, np.add(diamond, (3, 0))])
    [batch] = batches_of(out, stoker.Pipeline("oriented-train", size=100))
    assert batch["box_counts"].tolist() == [1, 2]


def test_each_format_gives_the_same_oriented_box(tmp_path, out):
    quad = corners_of(30, 24, 20, 10, np.radians(30))
    numbers = " ".join(map(str, quad.ravel()))
    box = 'label="ship" xtl="20" ytl="19" xbr="40" ybr="29" rotation="30"'
    sources = {
        "dota": (
            "train/labelTxt/a.txt",
            f"imagesource:GF\r\ngsd:null\r\n{numbers} small ship 1\r\n",
        ),
        "yolo": ("train/labels/a.txt", "0 " + " ".join(map(str, (quad / (64, 48)).ravel()))),
        "cvat": (
            "train/a.xml",
            f'<annotations><image name="a.png"><box {box}/></image></annotations>',
        ),
    }
    for kind, (name, text) in sources.items():
        root = save_pictures(tmp_path / kind, "train/images/a.png")
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
        assert stoker.pack(root, out, overwrite=True).format == kind
        record = stoker.Dataset(out).record(0)
        assert np.allclose(record["oriented_boxes"], [quad], atol=1e-4)
        assert np.allclose(record["boxes"], [[*quad.min(0), *quad.max(0)]], atol=1e-4)
        assert kind != "dota" or (stoker.Dataset(out).classes, record["difficult"]) == (
            ["small ship"],
            [1],
        )


def test_a_plain_field_of_that_name_still_opens_and_stays_as_it_is(out):
    with stoker.Writer(out, [stoker.Field("oriented_boxes", dtype="int32", shape=(2,))]) as writer:
        writer.add(image=picture(), boxes=[[0, 0, 5, 5]], oriented_boxes=[1000, 2000])
    [batch] = batches_of(out, [steps.HorizontalFlip(1)])
    assert batch["oriented_boxes"].tolist() == [[1000, 2000]]


def test_panoptic_segments_are_boxes_masks_and_a_segmentation(tmp_path, out):
    root = save_pictures(tmp_path / "coco", "val2017/1.jpg")
    ids = np.zeros((48, 64), "<u4")
    ids[:20], ids[10:30, 5:25] = 70_000, 300
    (folder := root / "annotations/panoptic_val2017").mkdir(parents=True)
    Image.fromarray(ids[..., None].view(np.uint8)[..., :3]).save(folder / "1.png")
    segments = [
        {"id": 300, "category_id": 1, "iscrowd": 0, "bbox": [5, 10, 20, 20], "area": 400},
        {"id": 70_000, "category_id": 187, "iscrowd": 0, "bbox": [0, 0, 64, 20], "area": 1080},
    ]
    document = {
        "images": [{"id": 1, "file_name": "1.jpg", "width": 64, "height": 48}],
        "annotations": [{"image_id": 1, "file_name": "1.png", "segments_info": segments}],
        "categories": [
            {"id": 1, "name": "person", "isthing": 1},
            {"id": 187, "name": "sky", "isthing": 0},
        ],
    }
    folder.with_suffix(".json").write_text(json.dumps(document))
    for source in folder.with_suffix(".json"), root:
        stoker.pack(source, out, overwrite=True)
        record = stoker.Dataset(out).record(0)
        assert record["image"] == (root / "val2017/1.jpg").read_bytes()
        assert record["boxes"].tolist() == [[5, 10, 25, 30], [0, 0, 64, 20]]
        assert record["isthing"].tolist() == [1, 0]
        assert np.array_equal(record["masks"], [ids == 300, ids == 70_000])
        assert np.array_equal(record["segmentation"], np.select([ids == 300, ids > 0], [0, 1], 255))
    (folder / "1.png").unlink()
    assert (
        "1.png" in run("folder2lmdb", folder.with_suffix(".json"), out, "--force", status=1).stderr
    )
