"""PyTorch code as people write it: their own classes, a stock DataLoader, and its arguments."""

import os
import pickle
import random
import threading
import warnings

import numpy as np
import pytest
from PIL import Image, ImageOps

import stoker

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
from torch.utils.data import DataLoader, DistributedSampler, SubsetRandomSampler, default_collate  # noqa: E402
from torchvision import transforms as v1  # noqa: E402
from torchvision.transforms import v2  # noqa: E402

from stoker._recipes.wrappers import see_through  # noqa: E402


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written") / "images"
    for number in range(10):
        coarse = np.random.default_rng(number).integers(0, 256, (4, 5, 3), np.uint8)
        (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(coarse).resize((90 + number, 70), Image.BICUBIC)
        image.save(folder / "ab"[number % 2] / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def path(folder):
    stoker.pack(folder, folder.with_suffix(".lmdb"))
    return folder.with_suffix(".lmdb")


def fixed(size, *more):
    return v1.Compose([v1.Resize(size + 8), v1.CenterCrop(size), *more])


def floats(size):
    return fixed(size, v1.ToTensor(), v1.Normalize([0.5, 0.4, 0.3], [0.9, 1.0, 1.1]))


class Holder:
    def __init__(self, transform):
        self.transform = transform

    def __call__(self, image):
        if image.mode != "RGB":
            image = image.convert("RGB")
        return self.transform(image) if self.transform is not None else image


class Crops(torch.nn.Module):
    def __init__(self, large, small):
        super().__init__()
        self.large, self.small, self.count = large, small, 2

    def forward(self, image):
        crops = []
        for _ in range(self.count):
            crops.append(self.small(image))
        return {"global": self.large(image), "local": tuple(crops)}


def assert_alike(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(ours, list | tuple):
        for one, other in zip(ours, theirs, strict=True):
            assert_alike(one, other)
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    level = 1 / 255 if ours.dtype.kind == "f" else ours.ndim > 1
    assert np.abs(ours.astype(float) - theirs).max() <= 2.5 * level


RECIPES = {
    "floats": lambda: floats(32),
    "pillow": lambda: fixed(32),
    "bytes": lambda: fixed(32, v1.PILToTensor()),
    "grey": lambda: fixed(32, v1.Grayscale(), v1.ToTensor()),
    "grey and back": lambda: fixed(32, v1.Grayscale(), lambda image: image.convert("RGB")),
    "v2": lambda: v2.Compose([v2.ToImage(), v2.CenterCrop(32), v2.ToDtype(torch.float32, True)]),
    "weights": lambda: torchvision.models.ResNet18_Weights.DEFAULT.transforms(
        crop_size=32, resize_size=40, std=(1, 1, 1)
    ),
    "own function": lambda: fixed(32, ImageOps.mirror, v1.ToTensor()),
    "own ending": lambda: fixed(32, v1.ToTensor(), lambda tensor: tensor.flip(0)),
    "holder": lambda: Holder(floats(32)),
    "lambda": lambda: v1.Compose([v1.Lambda(lambda image: image.convert("RGB")), floats(32)]),
    "views": lambda: Crops(floats(32), floats(16)),
    "unlike views": lambda: Crops(floats(32), fixed(16, ImageOps.mirror, v1.PILToTensor())),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_dataset_gives_what_image_folder_does_without_a_whole_decode(
    folder, path, name, monkeypatch
):
    monkeypatch.delattr(stoker.Dataset, "_stored")
    ours = stoker.Dataset(path, RECIPES[name]())
    theirs = torchvision.datasets.ImageFolder(folder, RECIPES[name]())
    assert_alike(ours[-1], theirs[-1])
    assert_alike(ours.__getitems__([3, 6]), [theirs[3], theirs[6]])


@pytest.mark.parametrize("name", ["floats", "holder", "lambda", "views"])
def test_a_loader_gives_a_data_loaders_batch_without_python(folder, path, name):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*runs in Python")
        loader = stoker.Loader(path, RECIPES[name](), 10)
    theirs = DataLoader(torchvision.datasets.ImageFolder(folder, RECIPES[name]()), 10)
    assert_alike(list(next(iter(loader))), next(iter(theirs)))
    assert "custom" not in str(loader.pipeline)


def test_views_draw_apart_and_may_hold_python(path):
    crop = v1.Compose([v1.RandomResizedCrop(16), ImageOps.mirror, v1.ToTensor()])

    def two(image):
        return crop(image), crop(image)

    with pytest.warns(UserWarning, match="mirror has no step") as caught:
        loader = stoker.Loader(path, two, 10)
    assert sum("mirror" in str(one.message) for one in caught) == 1
    assert [step["step"] for step in loader.pipeline.steps] == ["views", "normalize"]
    for source in (loader, DataLoader(stoker.Dataset(path, two), 10)):
        (first, second), _ = next(iter(source))
        assert first.shape == second.shape == (10, 3, 16, 16) and not torch.equal(first, second)


def test_code_that_does_more_than_call_transforms_is_not_seen_through():
    flip, calls, count = v1.RandomHorizontalFlip(), [], 0

    def shares_a_draw(image):
        image = flip(image)
        return [flip(image), flip(image)]

    def counts(image):
        nonlocal count
        count += 1
        return flip(image)

    def notes(image):
        calls.append(1)
        return flip(image)

    def hides_a_failure(image):
        try:
            return image.rotate(9)
        except:  # noqa: E722
            return flip(image)

    def drops_a_result(image):
        flip(image)
        return image

    class Alternates:
        on = False

        def __call__(self, image):
            self.on = not self.on
            return flip(image) if self.on else image

    class Draws:
        on = property(lambda self: random.random() < 0.5)

        def __call__(self, image):
            return flip(image) if self.on else image

    hooked = Crops(flip, flip)
    hooked.register_forward_hook(lambda *arguments: 0)
    for code in [
        *(
            shares_a_draw,
            counts,
            notes,
            hides_a_failure,
            drops_a_result,
            Alternates(),
            Draws(),
            hooked,
        ),
        lambda image: flip(image) if random.random() < 0.5 else image,
        lambda image: flip(image) if image.width > 9 else image,
        lambda image: [flip(image)] * 2,
        lambda image: image.convert("L"),
        lambda image: flip(image).convert("RGB"),
    ]:
        assert see_through(code, True) is None, code
    assert (calls, count) == ([], 0)
    assert see_through(lambda image: [flip(image) for _ in range(2)], True).views == [[flip]] * 2


def test_a_dataset_follows_its_transform_when_that_is_changed_in_place(path):
    dataset = stoker.Dataset(path, Holder(fixed(32, v1.ToTensor())))
    before = dataset[0][0]
    dataset.transform.transform.transforms.insert(0, v1.RandomVerticalFlip(1))
    assert torch.allclose(dataset[0][0], before.flip(1), atol=0.01)
    dataset.transform.transform.transforms[2].size = (8, 8)
    assert pickle.loads(pickle.dumps(dataset.subset([1])))[0][0].shape == (3, 8, 8)


def test_a_datasets_draws_are_new_in_each_epoch_and_follow_torchs_seed(path):
    dataset = stoker.Dataset(path, v1.Compose([v1.RandomResizedCrop(16), v1.ToTensor()]))

    def two_epochs():
        torch.manual_seed(3)
        loader = DataLoader(dataset, 10, num_workers=1, persistent_workers=True)
        return torch.stack([images for _ in range(2) for images, _ in loader])

    epochs = two_epochs()
    assert torch.equal(epochs, two_epochs()) and not torch.equal(*epochs)


def test_a_translated_dataset_keeps_other_targets(out):
    image = np.zeros((20, 20, 3), np.uint8)
    stoker.pack([{"image": image, "caption": text} for text in ("one", "two")], out)
    tensor, caption = stoker.Dataset(out, floats(8), str.upper)[1]
    assert (tensor.shape, caption) == ((3, 8, 8), "TWO")


def test_a_dataset_lists_its_samples_and_refuses_new_ones(folder, path):
    dataset = stoker.Dataset(path)
    theirs = torchvision.datasets.ImageFolder(folder).samples
    assert [(str(folder / key), label) for key, label in dataset.imgs] == theirs
    assert dataset.subset([7]).samples == (dataset.samples[7],)
    with pytest.raises(stoker.UsageError, match="subset"):
        dataset.samples = theirs[:2]


def test_more_transforms_have_steps():
    nearest = v2.Resize(9)
    nearest.interpolation = "nearest-exact"
    steps = stoker.Pipeline(v2.Compose([v2.RandomResize(5, 8), v2.ToImage(), nearest])).steps
    assert (steps[1]["sizes"], steps[2]["interpolation"]) == ([5, 6, 7], "nearest")


def order(loader):
    return [batch.indices for batch in loader]


def test_a_loader_takes_a_data_loaders_arguments(path):
    def make(seed):
        unset = dict(sampler=None, collate_fn=None, worker_init_fn=None, timeout=0)
        usual = dict(num_workers=1, pin_memory=True, prefetch_factor=2, persistent_workers=True)
        generator = torch.Generator().manual_seed(seed)
        return stoker.Loader(
            path, fixed(8), 4, shuffle=True, drop_last=True, generator=generator, **unset, **usual
        )

    assert (make(0).workers, len(make(0))) == (1, 2)
    assert order(make(0)) == order(make(0)) != order(make(1))


@pytest.mark.parametrize("drop_last", [False, True])
def test_a_sampler_gives_a_data_loaders_order_from_the_epoch_that_it_is_given(path, drop_last):
    ours, theirs = (DistributedSampler(range(10), 2, 1) for _ in range(2))
    loader = stoker.Loader(path, fixed(8), 2, sampler=ours, drop_last=drop_last)
    reference = DataLoader(range(10), 2, sampler=theirs, drop_last=drop_last, collate_fn=list)
    assert (len(loader), loader.batch_size) == (len(reference), 2)
    for epoch in (7, 8, 0):
        ours.set_epoch(epoch)
        theirs.set_epoch(epoch)
        assert order(loader) == list(reference)
    some = stoker.Loader(path, fixed(8), 3, sampler=SubsetRandomSampler([1, 5, 6]))
    assert sorted(*order(some)) == [1, 5, 6]


def test_what_a_loader_cannot_take_says_what_to_write(folder, path):
    for arguments, options, words in [
        ([path], dict(collate_fn=list, device="cuda"), "pin_memory=True"),
        ([path], dict(timeout=5), "read_timeout="),
        ([path], dict(num_workers=1, workers=2), "num_workers cannot be combined with workers"),
        ([path], dict(sampler=[1], shuffle=True), "^sampler cannot be combined with shuffle"),
        ([path, 32], {}, "batch_size=32"),
        ([torchvision.datasets.ImageFolder(folder, floats(8))], {}, "ImageFolder.*stoker.pack"),
    ]:
        with pytest.raises(stoker.UsageError, match=words):
            stoker.Loader(*arguments, **options)
    with pytest.raises(TypeError, match="shufle"):
        stoker.Loader(path, shufle=True)


def test_a_batch_changes_as_a_dict_does_and_still_unpacks(path):
    batch = next(iter(stoker.Loader(path, floats(8), 4)))
    assert dict(batch.items()) == {"image": batch.images, "label": batch.labels}
    assert (batch.get("mask", 3), batch.pop("mask", 4)) == (3, 4)
    batch["note"], batch[1], batch["image"] = "mine", torch.ones(4), torch.zeros(4)
    images, target = batch.to("cpu")[:2]
    assert (images.sum(), target.sum(), batch.pop("note")) == (0, 4, "mine")
    assert batch.pop("label") is not None and (list(batch.keys()), batch.target) == (
        ["image"],
        None,
    )
    with pytest.raises(KeyError, match="label"):
        batch.pop("label")


@pytest.mark.parametrize("name", ["floats", "views"])
def test_a_collate_fn_gets_a_datasets_samples_off_the_loops_thread(path, name):
    def collate(samples):
        return threading.get_ident(), default_collate(samples), [label for _, label in samples]

    loader = stoker.Loader(path, RECIPES[name](), 4, collate_fn=collate)
    theirs = DataLoader(stoker.Dataset(path, RECIPES[name]()), 4, collate_fn=collate)
    for (thread, batch, labels), (main, expected, numbers) in zip(loader, theirs, strict=True):
        assert_alike(batch, expected)
        assert thread != main and labels == numbers and type(labels[0]) is int


def test_a_collate_fn_gets_images_of_any_size_with_their_boxes_and_records_without_images(out):
    sizes = [(20, 30), (40, 10)]
    boxes = [np.array([[1, 2, 5, 6]] * count, np.float32) for count in (1, 3)]
    images = [np.full((*size, 3), 9, np.uint8) for size in sizes]
    stoker.pack(
        [
            {"image": image, "boxes": own, "box_labels": [0] * len(own)}
            for image, own in zip(images, boxes, strict=True)
        ],
        out,
    )
    transform = v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(1)])
    (samples,) = stoker.Loader(out, transform, 2, collate_fn=list)
    for (image, target), (expected, fields) in zip(
        samples, stoker.Dataset(out, transform), strict=True
    ):
        assert torch.equal(image, expected) and target.keys() == fields.keys()
        assert all(np.array_equal(target[name], fields[name]) for name in fields)
    stoker.pack([{"input_ids": [5] * count} for count in (2, 4)], out.with_name("text.lmdb"))
    (samples,) = stoker.Loader(out.with_name("text.lmdb"), batch_size=2, collate_fn=list)
    assert [one["input_ids"].tolist() for one in samples] == [[5] * 2, [5] * 4]


def test_a_collate_fn_that_draws_resumes_exactly_and_leaves_the_loops_draws_alone(path):
    def collate(samples):
        return default_collate(samples)[0] * torch.rand(()) + random.random(), os.getpid()

    def make():
        return stoker.Loader(path, floats(8), 2, shuffle=True, seed=1, collate_fn=collate)

    loader, whole, before = make(), [], torch.get_rng_state()
    for images, process in loader:
        assert (process == os.getpid()) == (not whole)
        whole.append(images)
        if len(whole) == 2:
            state = loader.state_dict()
    assert torch.equal(before, torch.get_rng_state())
    resumed = make()
    resumed.load_state_dict(state)
    assert torch.equal(torch.stack([images for images, _ in resumed]), torch.stack(whole[2:]))


def test_a_collate_fn_fails_in_its_batchs_turn(path):
    def collate(samples):
        return 1 / (len(samples) - 2)

    loop = iter(stoker.Loader(path, floats(8), 4, collate_fn=collate))
    assert (next(loop), next(loop)) == (0.5, 0.5)
    with pytest.raises(ZeroDivisionError):
        next(loop)


def test_a_loaders_sampler_has_a_length_and_its_repeats_may_be_timms_float(path):
    shared = stoker.Loader(path, fixed(8), 2, shuffle=True, repeats=3.0, rank=0, world_size=3)
    assert len(shared.sampler) == 4
    assert len(stoker.Loader(path, fixed(8), 2, sampler=[1, 2, 3]).sampler) == 3


def test_mixing_takes_timms_options(out):
    images = [np.full((20, 20, 3), 40 * number, np.uint8) for number in range(6)]
    stoker.pack([{"image": image, "label": number} for number, image in enumerate(images)], out)

    def batches(epoch=0, **options):
        steps = [stoker.steps.Mix(1.0, 1.0, **options)]
        loader = stoker.Loader(out, steps, 6, samples=1200, seed=0)
        loader.set_epoch(epoch)
        return list(loader)

    cuts = [len(images[0].unique()) > 1 for images, _ in batches(switch_probability=0.2)]
    assert 20 < sum(cuts) < 60
    for images, labels in batches(switch_probability=1, cut_sides=(0.5, 0.5))[:9]:
        assert labels.diag().tolist() == [0.75] * 6 and (images[1] == 0).sum() == 300
    for images, labels in batches(per_sample=True)[:9]:
        assert len(labels.diag().unique()) > 3
        assert torch.allclose(
            images.float().mean((1, 2, 3)), labels @ torch.arange(6.0) * 40, atol=0.6
        )
    for epoch, is_over in enumerate([False, True]):
        labels = batches(epoch, until_epoch=1, label_smoothing=0.06)[0].labels
        assert torch.allclose(labels.diag(), torch.tensor(0.95)) == is_over


def test_of_two_buckets_with_one_ratio_an_image_takes_the_larger_if_it_fills_that(out):
    sizes = [(9, 9), (20, 21), (40, 33), (33, 70)]
    stoker.pack([{"image": np.zeros((*size, 3), np.uint8)} for size in sizes], out)
    for buckets in ([(16, 16), (32, 32), (64, 32)], [(32, 32), (64, 32), (16, 16)]):
        loader = stoker.Loader(out, [stoker.steps.FitBucket()], 4, bucket_sizes=buckets)
        found = {tuple(batch.images.shape[2:]): batch.indices for batch in loader}
        assert found == {(16, 16): [0, 1], (32, 32): [2], (32, 64): [3]}
