"""What a user sets either takes effect, or is refused with the way to do it."""

import pickle
import warnings

import numpy as np
import pytest

import stoker


@pytest.fixture
def dataset(val):
    return stoker.Dataset(val)


def indices_of(loader):
    return [index for batch in loader for index in batch.indices]


@pytest.mark.parametrize("kind", ["list", "numpy", "numpy scalars", "torch"])
def test_a_boolean_mask_selects(dataset, kind):
    mask = np.array(dataset.targets) == 1
    wanted = np.flatnonzero(mask).tolist()
    if kind == "torch":
        mask = pytest.importorskip("torch").from_numpy(mask)
    mask = {"list": mask.tolist(), "numpy scalars": list(mask)}.get(kind, mask)
    assert dataset.subset(mask).targets == [1] * len(wanted)
    assert indices_of(stoker.Loader(dataset, indices=mask, tensors="numpy")) == wanted
    with pytest.raises(stoker.UsageError, match="one boolean for each"):
        dataset.subset(mask[1:])
    with pytest.raises(stoker.UsageError, match="one boolean for each"):
        stoker.Loader(dataset, indices=mask[1:])


def test_a_loaders_options_cannot_be_assigned(dataset):
    loader = stoker.Loader(dataset, batch_size=4, tensors="numpy")
    for name, value in dict(batch_size=8, dataset=dataset.subset([0])).items():
        with pytest.raises(stoker.UsageError, match=f"new Loader with the {name}"):
            setattr(loader, name, value)
    with pytest.raises(stoker.UsageError, match="set_pipeline"):
        loader.pipeline = "ssd-eval"
    for name, way in dict(shuffle="shuffle", num_workers="workers", sampler="indices").items():
        with pytest.raises(stoker.UsageError, match=f"new Loader with the {way}"):
            setattr(loader, name, 1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        loader.batch_size, loader.note = 4, "mine"
    dataset.transform = str
    with pytest.raises(stoker.UsageError, match="transform.*set_pipeline"):
        iter(loader)


@pytest.mark.parametrize("in_place", [False, True])
def test_new_targets_reach_the_dataset_and_are_refused_by_a_loader(dataset, in_place):
    made_before = stoker.Loader(dataset, tensors="numpy")
    if in_place:
        dataset.targets[2] = 77
    else:
        dataset.targets = np.where(np.arange(len(dataset)) == 2, 77, dataset.targets)
    assert dataset[2][1] == dataset.subset([5, 2])[1][1] == 77 != dataset[1][1]
    assert pickle.loads(pickle.dumps(dataset))[2][1] == 77
    for use in (
        lambda: stoker.Loader(dataset),
        lambda: iter(made_before),
        lambda: stoker.Dataset([dataset, dataset]),
        lambda: dataset.split([0.5]),
        lambda: stoker.class_balanced_weights(dataset),
    ):
        with pytest.raises(stoker.UsageError, match="changes to its targets.*stoker.Writer"):
            use()
    with pytest.raises(stoker.UsageError, match="subset"):
        dataset.targets = dataset.targets[1:]


def test_a_subclass_that_changes_the_samples_is_refused_by_a_loader(val):
    class Shifted(stoker.Dataset):
        def __getitem__(self, index):
            image, label = super().__getitem__(index)
            return image, label + 10

    class Named(stoker.Dataset):
        name = "mine"

    assert Shifted(val).__getitems__([0])[0][1] == 10
    for given in (Shifted(val), Shifted(val).subset([0]), [Shifted(val), val]):
        with pytest.raises(stoker.UsageError, match="Shifted.__getitem__.*DataLoader"):
            stoker.Loader(given)
    assert len(stoker.Loader(Named(val), tensors="numpy")) == len(Named(val))


def test_joining_keeps_the_transforms_that_the_parts_share_and_refuses_others(val):
    part = stoker.Dataset(val, repr, str)
    image, target = stoker.Dataset([part, part.subset([0])])[-1]
    assert "mode=RGB" in image and target == "0"
    for other, lost in [
        (val, "transform"),
        (stoker.Dataset(val, id, str), "transform"),
        (stoker.Dataset(val, repr), "target_transform"),
    ]:
        with pytest.raises(stoker.UsageError, match=f"its {lost} would be lost.*ConcatDataset"):
            stoker.Dataset([other, part])
    with pytest.raises(stoker.UsageError, match="its transform would be lost"):
        stoker.Dataset([part, part], id)
    with pytest.raises(stoker.UsageError, match="transform"):
        stoker.Loader([part, part])


def test_ranks_that_disagree_with_distributed_are_refused(val):
    with pytest.raises(stoker.UsageError, match="rank and world_size disagree"):
        indices_of(stoker.Loader(val, batch_size=64, distributed=True, rank=1, world_size=2))
