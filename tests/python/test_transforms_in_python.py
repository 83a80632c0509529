"""Transforms that have no step: their annotations, their draws, their copies and their results."""

import gc
import os
import pickle
import random
import signal
import threading
import time

import numpy as np
import pytest
from conftest import picture
from PIL import Image, ImageOps

import stoker
from stoker import steps

torch = pytest.importorskip("torch")
v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")
TO_FLOATS = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
BOX = [8, 8, 32, 24]
pytestmark = pytest.mark.filterwarnings("ignore:.*has no step")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Datasets of the same pictures, with a label or with annotations."""
    folder = tmp_path_factory.mktemp("in_python")
    mask = np.zeros((64, 96), np.uint8)
    mask[8:24, 8:32] = 1
    kinds = {
        "plain": {"label": 0},
        "boxes": {"boxes": [BOX], "box_labels": [0]},
        "masks": {"boxes": [BOX], "masks": [mask]},
        "segmentation": {"segmentation": mask},
        "keypoints": {"boxes": [BOX], "keypoints": [[[9, 9, 2]]]},
    }
    for name, fields in kinds.items():
        with stoker.Writer(folder / name) as writer:
            for number in range(8):
                writer.add(image=picture(96, 64, number), **fields)
    return folder


@pytest.fixture
def plain(folder):
    return folder / "plain"


def first(path, recipe, size=2, **options):
    return next(iter(stoker.Loader(path, recipe, size, **{"workers": 0, **options})))


def epoch(loader):
    return torch.cat([batch.images for batch in loader])


def seldom_mirror(image):
    return ImageOps.mirror(image) if random.random() < 1e-9 else image


class OwnInvert(v2.RandomInvert):
    pass


UNKNOWN = [
    seldom_mirror,
    v1.Lambda(ImageOps.mirror),
    v2.Lambda(ImageOps.mirror, Image.Image),
    OwnInvert(),
    v1.RandomRotation(9, center=(1, 1)),
    v2.RandomOrder([v2.RandomEqualize(), v2.RandomApply([seldom_mirror], 1)]),
]


@pytest.mark.parametrize("kind", ["boxes", "segmentation"])
@pytest.mark.parametrize("transform", UNKNOWN, ids=lambda one: type(one).__name__)
def test_code_of_unknown_effect_is_refused_where_annotations_are_delivered(folder, kind, transform):
    words = rf"the {kind} would not follow .*stoker.photometric\(\)"
    with pytest.raises(stoker.UsageError, match=words):
        first(folder / kind, transform)
    dataset = stoker.Dataset(folder / kind)
    dataset.transform = v2.Compose([transform])
    with pytest.raises(stoker.UsageError, match=f"{kind}: {words}"):
        dataset[0]
    assert first(folder / "plain", transform).images.shape == (2, 3, 64, 96)
    assert stoker.Dataset(folder / kind, transform, target="none")[0][0].size == (96, 64)


def invert(image):
    return 255 - image


@pytest.mark.parametrize(
    "transforms",
    [
        [stoker.photometric(ImageOps.invert), np.array, Image.fromarray],
        [v2.ToImage(), stoker.photometric(v2.Lambda(invert))],
        [stoker.photometric(v1.Compose([v1.PILToTensor(), invert]))],
        [v2.RandomOrder([v1.RandomPosterize(8, 1), stoker.photometric(OwnInvert(1))])],
    ],
    ids=["function", "Lambda", "Compose", "RandomOrder"],
)
def test_a_photometric_transform_changes_the_pixels_alone(folder, transforms):
    transform = pickle.loads(pickle.dumps(v2.Compose(transforms)))
    stored, batch = (first(folder / "segmentation", recipe) for recipe in ([], transform))
    assert torch.equal(batch.images, 255 - stored.images)
    assert torch.equal(batch["segmentation"], stored["segmentation"])
    assert batch.placements[0].to_source(BOX) == BOX
    image, target = stoker.Dataset(folder / "segmentation", transform)[0]
    assert torch.equal(v2.functional.to_image(image), batch.images[0])
    assert np.array_equal(target, stored["segmentation"][0])


def test_photometric_passes_a_target_by_and_refuses_another_size(folder):
    inverted, target = v2.Compose([stoker.photometric(invert)])(torch.zeros(1), "target")
    assert (inverted.item(), target) == (255, "target")
    with pytest.raises(stoker.UsageError, match="not photometric"):
        first(folder / "boxes", stoker.photometric(lambda image: image.reduce(2)))


@pytest.mark.parametrize("before", [[], TO_FLOATS], ids=["bytes", "floats"])
def test_annotations_follow_the_geometry_of_v2(folder, before):
    turn = v2.RandomRotation((90, 90), expand=True)
    transform = v2.Compose([*before, v2.RandomOrder([turn, v1.RandomAutocontrast()])])
    wanted = np.zeros((96, 64), bool)
    wanted[64:88, 8:24] = True
    pipeline = stoker.Pipeline(transform).with_steps(steps.FormatMasks())
    batch = first(folder / "masks", pipeline, workers=1)
    target = stoker.Dataset(folder / "masks", transform, target=["boxes", "masks"])[0][1]
    for boxes, masks in [(batch["boxes"][0], batch["masks"][0]), target.values()]:
        assert np.allclose(boxes, [[8, 64, 24, 88]], atol=1) and np.array_equal(masks[0], wanted)
    assert np.array_equal(first(folder / "segmentation", transform)["segmentation"][0], wanted)
    with pytest.raises(stoker.UsageError, match="keypoints would not follow RandomRotation"):
        first(folder / "keypoints", transform)


def test_a_datasets_transform_removes_a_box_with_its_label(folder):
    corners = v2.ConvertBoundingBoxFormat("XYXY")
    transform = v2.Compose([v2.CenterCrop(8), corners, v2.SanitizeBoundingBoxes()])
    target = stoker.Dataset(folder / "boxes", transform)[0][1]
    assert len(target["boxes"]) == len(target["box_labels"]) == 0
    formatted = stoker.Dataset(folder / "boxes", transform, pipeline=[steps.FormatBoxes("xywh")])
    with pytest.raises(stoker.UsageError, match="as the pipeline leaves them"):
        formatted[0]


def test_a_plain_field_of_coordinates_is_not_left_behind(out):
    with stoker.Writer(out) as writer:
        writer.add(image=picture(), landmarks=np.float32([[30, 40], [50, 20]]))
    for load in (lambda transform: first(out, transform), lambda one: stoker.Dataset(out, one)[0]):
        load(v1.RandomEqualize())
        with pytest.raises(stoker.UsageError, match="'landmarks' looks like coordinates"):
            load(ImageOps.mirror)
    dataset = stoker.Dataset(out, ImageOps.mirror, pipeline=[steps.PlainColumn("landmarks")])
    assert dataset[0][1].tolist() == [[30, 40], [50, 20]]


def test_a_change_to_the_transform_that_is_a_datasets_pipeline_is_refused(plain):
    transform = v2.Compose([v2.CenterCrop(30)])
    dataset = stoker.Dataset(plain, pipeline=transform)
    assert [image.width for image, _ in dataset] == [30] * 8
    transform.transforms.append(v2.Resize(20))
    with pytest.raises(stoker.UsageError, match="has changed .* the dataset's pipeline"):
        list(dataset)
    dataset.pipeline = transform
    assert dataset[0][0].width == 20


def test_masks_that_are_not_delivered_never_reach_a_transform(folder, monkeypatch):
    monkeypatch.delattr("torchvision.tv_tensors.Mask")
    batch = first(folder / "masks", v2.RandomRotation((90, 90), expand=True))
    assert np.allclose(batch["boxes"][0], [[8, 64, 24, 88]], atol=1)


def test_a_placement_has_the_results_size_and_maps_nothing_back(folder):
    resize = v2.Resize((128, 192), v2.InterpolationMode.NEAREST)
    batch = first(folder / "boxes", v2.Compose([*TO_FLOATS, resize]))
    images, targets = batch.to_torchvision()
    assert images[0].shape == (3, 128, 192) and targets[0]["boxes"].tolist() == [[16, 16, 64, 48]]
    for moved in (batch, first(folder / "plain", ImageOps.mirror)):
        with pytest.raises(stoker.UsageError, match="nothing can be mapped back"):
            moved.placements[0].to_source(BOX)


@pytest.mark.parametrize("place", [0, 4])
def test_to_torchvision_undoes_the_formats_of_a_transform_that_ends_in_python(folder, place):
    transforms = [*TO_FLOATS, v2.GaussianNoise(sigma=1e-6), v2.Normalize([0.5], [0.25])]
    transforms.insert(place, v2.ConvertBoundingBoxFormat("XYWH"))
    batch = first(folder / "boxes", v2.Compose(transforms))
    assert batch["boxes"][0].tolist() == [[8, 8, 24, 16]]
    images, targets = batch.to_torchvision()
    assert targets[0]["boxes"].tolist() == [BOX]
    assert torch.allclose(images[0], first(folder / "boxes", []).images[0] / 255, atol=1e-4)
    rescaled = v2.Compose([*TO_FLOATS, stoker.photometric(lambda image: 2 * image - 1)])
    with pytest.raises(stoker.UsageError, match="from 0 to 1"):
        first(folder / "boxes", rescaled).to_torchvision()


OWN_GENERATOR = np.random.default_rng()


class Draws:
    def __init__(self):
        self.generators = {"python": random.Random(), "torch": torch.Generator()}

    def __call__(self, image):
        ones = torch.ones(40)
        draws = [
            random.random(),
            np.random.rand(),
            torch.rand(()),
            torch.nn.functional.dropout(ones) @ torch.arange(40.0).sqrt(),
            torch.randint_like(ones, 1 << 20)[0],
            torch.binomial(ones * 1e9, ones / 2).remainder(1000).mean(),
            self.generators["python"].random(),
            torch.rand((), generator=self.generators["torch"]),
            OWN_GENERATOR.random(),
        ]
        return torch.tensor([float(draw) for draw in draws], dtype=torch.float64)


def global_draws():
    return random.random(), np.random.rand(), torch.rand(()).item()


def test_all_draws_follow_the_loaders_seed_and_leave_the_loops_own_alone(plain):
    def train(workers, seed=0, own_seed=0):
        for set_seed in (random.seed, np.random.seed, torch.manual_seed):
            set_seed(own_seed)
        loader = stoker.Loader(plain, Draws(), 2, seed=seed, workers=workers)
        steps = [(batch.images, global_draws()) for _ in range(2) for batch in loader]
        return torch.cat([images for images, _ in steps]), [own for _, own in steps]

    drawn, own = train(3)
    assert all(len(column.unique()) == 16 for column in drawn.T)
    assert torch.equal(train(0, own_seed=1)[0], drawn) and (train(1, seed=1)[0] != drawn).all()
    for set_seed in (random.seed, np.random.seed, torch.manual_seed):
        set_seed(0)
    assert own == [global_draws() for _ in range(8)]


class KeepsItsImage:
    def __call__(self, image):
        self.image = image
        time.sleep(0.005)
        return self.image


def test_a_transform_may_keep_a_sample_in_itself(plain):
    made = epoch(stoker.Loader(plain, KeepsItsImage(), 4, workers=4))
    assert torch.equal(made, epoch(stoker.Loader(plain, [], 4)))


def test_what_a_transform_uses_may_change_between_loops(plain):
    settings = {"value": 1}
    loader = stoker.Loader(plain, lambda image: torch.tensor([settings["value"]]), 4, workers=2)
    assert epoch(loader).unique().tolist() == [1]
    settings["value"] = 2
    assert epoch(loader).unique().tolist() == [2]


def test_the_processes_end_with_their_loader(plain):
    loader = stoker.Loader(
        plain, lambda image: torch.tensor([os.getpid(), os.getppid()]), workers=2
    )
    processes = torch.cat([epoch(loader), epoch(loader)]).unique().tolist()
    del loader
    for _ in range(1000):
        gc.collect()
        if not (alive := [one for one in processes if os.path.exists(f"/proc/{one}")]):
            break
        time.sleep(0.01)
    assert len(processes) >= 4 and not alive


class Unpicklable(Exception):
    def __init__(self):
        super().__init__("oops", threading.Lock())


@pytest.mark.parametrize(
    ("failure", "arrives", "words"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "division by zero"),
        (lambda: (_ for _ in ()).throw(Unpicklable()), stoker.Error, "Unpicklable.*oops"),
        (lambda: signal.raise_signal(signal.SIGKILL), stoker.Error, "has ended.*workers=0"),
    ],
    ids=["exception", "unpicklable", "crash"],
)
def test_a_failure_in_a_workers_process_reaches_the_loop(plain, failure, arrives, words):
    program = os.getpid()

    def fail(image):
        return image if os.getpid() == program else failure()

    with pytest.raises(arrives, match=f"step fail, on record .*{words}"):
        first(plain, fail, workers=1)


def test_views_unpack_as_the_transform_gave_them_in_the_loaders_dtype(plain):
    def views(image):
        return (image.resize((8, 8)), image.resize((4, 4))), v1.ToTensor()(image.resize((4, 4)))

    batch = first(plain, views, dtype=torch.float16, memory_format=torch.channels_last)
    ((large, small), same), _ = batch
    assert large.shape == (2, 3, 8, 8) and small.dtype == torch.float16
    assert torch.equal(small, same) and small.is_contiguous(memory_format=torch.channels_last)
    assert batch.images is large and len(batch.views) == 3 and not batch.fields and not batch.texts
    ((only,), _) = first(plain, lambda image: [image])
    assert only.shape == (2, 3, 64, 96)
    with pytest.raises(stoker.UsageError, match="mix cannot follow views"):
        stoker.Pipeline(views).with_steps(steps.Mix())


def patches(image):
    return torch.ones(random.randint(1, 50), 6)


def test_ragged_results_are_padded_only_if_asked_and_then_have_their_lengths(plain):
    padding = steps.FormatPadding(pixel_mask=True)
    of_views = stoker.Pipeline(lambda image: [torch.ones(3), patches(image)]).with_steps(padding)
    for recipe in (patches, of_views):
        with pytest.raises(stoker.UsageError, match="share a batch"):
            first(plain, recipe, 8)
    batch = first(plain, stoker.Pipeline(patches).with_steps(padding), 8)
    assert [one.height for one in batch.placements] == batch.images[..., 0].sum(1).tolist()
    assert torch.equal(batch["pixel_mask"], batch.images == 1)


def test_a_ranks_empty_batch_has_the_type_of_the_others(plain):
    transform = v2.Compose([v2.CenterCrop(8), *TO_FLOATS, v2.GaussianNoise()])
    options = {"rank": 1, "world_size": 2, "tail": "exact", "indices": [0]}
    images = first(plain, transform, 1, **options).images
    assert (images.dtype, images.shape) == (torch.float32, (0, 3, 8, 8))
