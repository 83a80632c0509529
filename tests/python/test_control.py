"""Changing a loader's pipeline and records between epochs, batch samplers, and size buckets."""

import itertools
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import picture, run
from test_frameworks import train_on_two_ranks

import stoker

RECORDS = 22
SHAPES = [(48, 32), (32, 32), (32, 48), (50, 30)]
GIVEN = [[3, 1, 3], [18], [0, 5], [7, 8, 9, 10], [2, 4]]


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    path = tmp_path_factory.mktemp("control") / "pets.lmdb"
    with stoker.Writer(path) as writer:
        for number in range(RECORDS):
            writer.add(str(number), image=picture(*SHAPES[number % 4], number), label=number % 5)
    return path


def crop(size):
    return [stoker.step("random_resized_crop", width=size, height=size)]


@pytest.fixture
def make(pets):
    def make(batch_size=1, size=8, **options):
        options = {"seed": 0, "tensors": "numpy", "workers": 2, **options}
        return stoker.Loader(pets, crop(size), batch_size, **options)

    return make


def contents(batch):
    return batch.epoch, batch.indices, batch.images.tobytes()


def epoch_of(loader):
    return [contents(batch) for batch in loader]


def indices_of(loader):
    return [batch.indices for batch in loader]


def train(loader, plan):
    """Three epochs by the loop that a user writes: each batch, and the state after it."""
    steps = []
    for epoch in range(loader.epoch, 3):
        plan(loader, epoch)
        steps += [(contents(batch), loader.state_dict()) for batch in loader]
    return steps


def check_resumes(make_for_rank, plan=lambda loader, epoch: None):
    """The states are the same on both ranks, and each takes a new loader on from there."""
    ranks = [dict(rank=rank, world_size=2) for rank in range(2)]
    runs = [train(make_for_rank(seed=9, **rank), plan) for rank in ranks]
    assert [state for _, state in runs[0]] == [state for _, state in runs[1]]
    assert len(runs[0]) >= 6
    for rank, steps in zip(ranks, runs, strict=True):
        for step, (_, state) in enumerate(steps):
            resumed = make_for_rank(seed=1, **rank)
            resumed.load_state_dict(state)
            assert train(resumed, plan) == steps[step + 1 :], state
    return runs


class ClassesTimesSamples:
    """Batches of 2 classes with 2 samples each, drawn with the global generators."""

    def __len__(self):
        return 5

    def __iter__(self):
        for _ in range(5):
            labels = random.sample(range(5), 2)
            members = [np.arange(label, RECORDS, 5) for label in labels]
            yield np.concatenate([np.random.choice(one, 2, replace=False) for one in members])


class WithOwnGenerator:
    """It has no length, and its epochs differ in theirs."""

    def __init__(self, seed=0):
        self.generator = random.Random(seed)
        self.runs = 0

    def __iter__(self):
        self.runs += 1
        for _ in range(3 + self.runs):
            yield self.generator.sample(range(RECORDS), self.generator.randint(1, 4))


class ByEpoch:
    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter([[self.epoch, number] for number in range(4)])


def test_a_pipeline_holds_from_the_next_batch(make):
    loader, small, large = (make(4, size, shuffle=True) for size in (8, 8, 12))
    got = []
    for batch in loader:
        got.append(contents(batch))
        if len(got) == 2:
            loader.set_pipeline(crop(12))
    assert got == epoch_of(small)[:2] + epoch_of(large)[2:]
    assert epoch_of(loader) == epoch_of(large)
    assert loader.pipeline.steps == large.pipeline.steps


def test_the_dtype_follows_the_pipeline_and_a_bad_one_changes_nothing(make):
    loader = make(4)
    loader.set_pipeline("imagenet-eval")
    for bad in ("no-such-preset", [stoker.step("box_crop")]):
        with pytest.raises(stoker.Error):
            loader.set_pipeline(bad)
    images = next(iter(loader)).images
    assert (images.dtype, images.shape) == (np.float32, (4, 3, 224, 224))
    assert loader.pipeline.steps == stoker.Pipeline("imagenet-eval").steps


def test_indices_and_batches_hold_from_the_next_loop(make):
    loader = make(4)
    mask = np.arange(RECORDS) % 5 == 1
    running = []
    for batch in loader:
        running += batch.indices
        loader.set_indices(mask)
    assert running == list(range(RECORDS))
    assert (len(loader), indices_of(loader)) == (2, [[1, 6, 11, 16], [21]])
    loader.set_batches(np.arange(6).reshape(3, 2))
    assert (len(loader), indices_of(loader)) == (3, [[0, 1], [2, 3], [4, 5]])
    loader.reset_selection()
    assert len(loader) == len(indices_of(loader)) == 6
    loader.set_batches([[3]])
    loader.reset_selection()
    assert len(loader) == len(indices_of(loader)) == 6


def test_resizing_and_selecting_resume_at_every_step(make):
    def plan(loader, epoch):
        loader.set_pipeline(crop(8 + 2 * epoch))
        if epoch == 1:
            loader.set_indices(range(1, RECORDS, 2))
        if epoch == 2:
            loader.set_batches(GIVEN)

    check_resumes(lambda **options: make(3, shuffle=True, **options), plan)


def test_a_mid_epoch_state_is_refused_until_its_indices_are_set(make):
    first, loader = make(2, shuffle=True), make(2, shuffle=True)
    first.set_indices(range(10))
    batches = iter(first)
    next(batches)
    loader.load_state_dict(first.state_dict())
    loader.set_indices(range(1, 11))
    refused = iter(loader)
    with pytest.raises(stoker.UsageError, match=r"middle of epoch 0.*set_indices.*set_epoch\(1\)"):
        next(refused)
    loader.set_indices(range(10))
    assert epoch_of(loader) == epoch_of(batches)


@pytest.mark.parametrize("kind", [ClassesTimesSamples, WithOwnGenerator, ByEpoch, GIVEN.copy])
@pytest.mark.parametrize("tail", [None, "exact", "drop"])
def test_ranks_share_a_samplers_batches_and_resume_at_every_step(make, kind, tail):
    runs = check_resumes(lambda **options: make(batch_sampler=kind(), tail=tail, **options))
    alone = make(batch_sampler=kind(), seed=9)
    for epoch in range(3):
        wanted = epoch_of(alone)
        in_turn = itertools.chain.from_iterable(zip(*runs, strict=True))
        got = [batch for batch, _ in in_turn if batch[0] == epoch]
        assert len(got) == 2 * (len(wanted) // 2 if tail == "drop" else math.ceil(len(wanted) / 2))
        assert got[: len(wanted)] == wanted[: len(got)]
        for padding in got[len(wanted) :]:
            assert padding[1] == ([] if tail else wanted[0][1])


def test_a_sampler_follows_the_seed_and_leaves_the_global_generators_alone(make, torch):
    def draws():
        return random.random(), np.random.random(), torch.rand(1).item()

    def seed_all(seed):
        random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)

    stock = torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(range(RECORDS)), 4, False)
    for sampler in (stock, ClassesTimesSamples()):
        seed_all(1)
        wanted = draws()
        seed_all(1)
        loader = make(batch_sampler=sampler)
        first = indices_of(loader)
        assert draws() == wanted
        assert first == indices_of(make(batch_sampler=sampler)) != indices_of(loader)
        assert first != indices_of(make(batch_sampler=sampler, seed=1))
        assert (loader.batch_sampler, loader.batch_size) == (sampler, None)


def test_each_loop_gets_the_batches_of_its_own_epoch(make):
    loader = make(batch_sampler=ByEpoch())
    seen = []
    for batch in loader:
        seen.append(batch)
        if len(seen) == 2:
            peek = next(iter(loader))
        if len(seen) == 3:
            loader.set_epoch(7)
    seen += [*loader, peek]
    assert [batch.epoch for batch in seen] == [0] * 3 + [7] * 4 + [8] * 4 + [1]
    assert all(batch.indices[0] == batch.epoch for batch in seen)
    with ThreadPoolExecutor(4) as threads:
        for loop in threads.map(list, [loader] * 8):
            assert sorted(batch.indices for batch in loop) == [[loop[0].epoch, n] for n in range(4)]


def test_a_loop_that_goes_while_the_sampler_runs_does_not_mix_up_the_epochs(make):
    left_open = []

    class Forgetful(ByEpoch):
        def __iter__(self):
            if self.epoch == 2:
                left_open.clear()
            return super().__iter__()

    loader = make(batch_sampler=Forgetful())
    left_open.append(iter(loader))
    assert [next(one).epoch for one in (left_open[0], left_open[0], iter(loader))] == [0, 0, 1]
    assert [(batch.epoch, batch.indices) for batch in loader] == [(1, [1, n]) for n in range(4)]


def test_a_run_that_had_chosen_its_records_is_not_resumed_on_all_of_them(make):
    first = make(batch_size=2)
    first.set_indices([4, 2, 6])
    list(first)
    resumed = make(batch_size=2)
    resumed.load_state_dict(first.state_dict())
    for _ in range(2):
        with pytest.raises(stoker.UsageError, match=r"set_indices\(\).*reset_selection\(\)"):
            list(resumed)
        resumed.set_epoch(2)
    resumed.reset_selection()
    assert len(list(resumed)) == RECORDS // 2


def test_a_sampler_with_its_own_generator_cannot_go_back(make):
    loader = make(batch_sampler=WithOwnGenerator())
    start = loader.state_dict()
    list(loader), list(loader)
    loader.load_state_dict(start)
    with pytest.raises(stoker.UsageError, match="own generator.*new sampler"):
        list(loader)


def test_resuming_runs_a_sampler_for_earlier_epochs_only_if_it_keeps_state(make):
    runs = []

    class WithGlobalGenerator:
        def __iter__(self):
            runs.append(None)
            yield random.sample(range(RECORDS), 4)

    class Curriculum:
        done = 0

        def __iter__(self):
            self.done += 1
            yield [self.done // 10]

    plain, counting = make(batch_sampler=WithGlobalGenerator()), make(batch_sampler=Curriculum())
    plain.set_epoch(900)
    counting.set_epoch(55)
    assert len(list(plain)) == 1 and len(runs) <= 3
    assert [batch.indices for batch in counting] == [[5]]


def test_a_changed_sampler_holds_from_the_next_loop(make):
    batches = [[1, 2]]
    loader = make(batch_sampler=batches)
    assert (len(loader), indices_of(loader)) == (1, [[1, 2]])
    batches.append([3])
    assert (len(loader), indices_of(loader)) == (2, [[1, 2], [3]])


def test_the_length_of_a_sampler_without_one_costs_no_extra_run(make):
    sampler = WithOwnGenerator()
    loader = make(batch_sampler=sampler)
    for wanted in (4, 5, 6):
        assert len(loader) == len(loader) == wanted
        assert [len(loader) for _ in loader] == [wanted] * wanted
    assert sampler.runs == 3


def test_a_wrong_length_is_warned_of_and_then_counted(make):
    class Boastful(ByEpoch):
        def __len__(self):
            return 9

    loader = make(batch_sampler=Boastful())
    with pytest.warns(UserWarning, match=r"len\(\) is 9, but it gave 4"):
        next(iter(loader))
    assert len(loader) == 4


def test_a_samplers_error_uses_up_no_epoch(make):
    batches = [[1], [RECORDS]]
    loader = make(batch_sampler=batches)
    with pytest.raises(stoker.UsageError, match="batch 1 of the batch_sampler names record 22"):
        next(iter(loader))
    batches.pop()
    assert [batch.epoch for batch in loader] == [0]


def test_a_sampler_that_gives_other_batches_cannot_finish_the_epoch(make):
    first, other = (make(batch_sampler=WithOwnGenerator(seed)) for seed in (0, 1))
    batches = iter(first)
    next(batches)
    state, rest = first.state_dict(), epoch_of(batches)
    other.load_state_dict(state)
    with pytest.raises(stoker.UsageError, match=r"batch_sampler now gives other.*set_epoch\(1\)"):
        next(iter(other))
    other.set_epoch(1)
    assert next(iter(other)).epoch == 1
    first.load_state_dict(state)
    assert epoch_of(first) == rest


def test_a_sharded_sampler_gets_its_epoch_and_is_not_sharded_again(make, torch):
    inner = torch.utils.data.DistributedSampler(range(RECORDS), num_replicas=2, rank=1)
    sampler = torch.utils.data.BatchSampler(inner, 4, False)
    with pytest.raises(stoker.UsageError, match="already sharded for 2"):
        make(batch_sampler=sampler, world_size=2)
    loader = make(batch_sampler=sampler)
    loader.set_epoch(3)
    assert indices_of(loader) == list(sampler) and inner.epoch == 3


def test_what_was_set_survives_the_wait_for_a_process_group(make, monkeypatch):
    early, sampled = make(2, distributed=True), make(batch_sampler=GIVEN, distributed=True)
    early.set_indices([1])
    early.set_pipeline(crop(12))
    early.set_batches(GIVEN)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for loader, size in ((early, 12), (sampled, 8)):
        sent = pickle.loads(pickle.dumps(loader))
        assert len(sent) == 3
        assert epoch_of(sent) == epoch_of(make(1, size, batch_sampler=GIVEN, rank=1, world_size=2))


@pytest.mark.parametrize(
    "option",
    [
        dict(batch_size=2),
        dict(shuffle=True),
        dict(blocks=stoker.BlockOrder()),
        dict(indices=np.arange(3)),
        dict(weights=np.ones(RECORDS)),
        dict(samples=4),
        dict(repeats=2),
        dict(aspect_buckets=2),
        dict(bucket_sizes=[(8, 8)]),
        dict(iterations=3),
        dict(tail="even"),
    ],
)
def test_what_conflicts_with_a_sampler_is_refused_by_name(make, option):
    with pytest.raises(stoker.UsageError, match=f"cannot be combined with {next(iter(option))}"):
        make(batch_sampler=GIVEN, **option)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (7, "iterable of lists"),
        (range(4), "single index.*BatchSampler"),
        (np.arange(4), "single index.*BatchSampler"),
        ([[1], []], "batch 1 .* is empty"),
        ([[1.5]], "list of record numbers"),
        ([[True, False]], "list of record numbers"),
        ([[-1]], "record -1"),
        ([], "no batch"),
        (iter(GIVEN), "no batch for epoch 1.*generator"),
        (itertools.repeat([1]), "has not ended"),
    ],
)
def test_a_bad_sampler_is_refused(make, sampler, message):
    with pytest.raises(stoker.UsageError, match=message):
        loader = make(batch_sampler=sampler)
        indices_of(loader), indices_of(loader)


def test_a_bad_selection_is_refused(make):
    for indices, message in (([], "no record"), ([-1], "record -1"), (GIVEN, "use set_batches")):
        with pytest.raises(stoker.UsageError, match=message):
            make().set_indices(indices)
    with pytest.raises(stoker.UsageError, match="lists of record numbers"):
        make().set_batches(None)
    with pytest.raises(stoker.UsageError, match="combined with iterations"):
        make(iterations=3).set_indices([1])
    with pytest.raises(stoker.UsageError, match="change the sampler"):
        make(batch_sampler=GIVEN).set_indices([1])


def test_lightning_and_accelerate_share_and_resume_a_sampler(pets, tmp_path):
    pytest.importorskip("lightning"), pytest.importorskip("accelerate")
    train_on_two_ranks("sampler", pets, 11, tmp_path)


def test_the_hugging_face_trainer_refuses_a_sampler(make):
    pytest.importorskip("transformers")
    from stoker.huggingface import Trainer

    with pytest.raises(stoker.UsageError, match="in place of a batch_sampler"):
        Trainer(train_dataset=make(batch_sampler=GIVEN))


@pytest.mark.parametrize(("tail", "samples"), [("exact", 22), ("drop", 16), ("pad", 28)])
def test_each_step_holds_one_bucket_and_resumes(make, tail, samples):
    buckets = dict(shuffle=True, bucket_sizes=np.array([(12, 8), (8, 8), (8, 12)]), tail=tail)
    runs = check_resumes(lambda **options: make(2, **buckets, **options))
    steps = [first[0][1] + second[0][1] for first, second in zip(*runs, strict=True)]
    assert all(len({index % 4 % 3 for index in step}) == 1 for step in steps)
    assert sum(map(len, steps)) == 3 * samples


@pytest.mark.parametrize("sizes", [[], (8, 8), [(8, 8, 3)], [(8.5, 8)], [(0, 8)], [(8, 8), (8, 8)]])
def test_bad_bucket_sizes_are_refused(make, sizes):
    with pytest.raises(stoker.UsageError, match="bucket_sizes"):
        make(bucket_sizes=sizes)


def test_the_commands_take_bucket_sizes(make):
    loader = make(2, shuffle=True, bucket_sizes=[(12, 8), (8, 8), (8, 12)])
    command = ["stoker", "order", loader.dataset._path(), "--batch-size", 2, "--bucket-sizes"]
    lines = run(*command, "12x8,8x8,8x12").stdout.splitlines()
    assert [list(map(int, line.split())) for line in lines] == indices_of(loader)
    for wrong in ("12", "12x8,", "12x8x3", "12,8"):
        assert "WIDTHxHEIGHT" in run(*command, wrong, status=2).stderr


def test_fit_bucket_gives_each_step_its_buckets_size(out):
    shapes = [(90, 40), (41, 80), (50, 52), (200, 99), (30, 71), (33, 30)] * 2
    with stoker.Writer(out) as writer:
        for width, height in shapes:
            writer.add(image=np.full((height, width, 3), 200, np.uint8))
    sizes = [(32, 16), (16, 32), (24, 24)]
    loader = stoker.Loader(
        out, [stoker.steps.FitBucket()], 4, shuffle=True, bucket_sizes=sizes, tensors="numpy"
    )
    batches = list(loader)
    assert len(batches) == 3
    for batch in batches:
        assert {sizes[index % 3] for index in batch.indices} == {batch.images.shape[:1:-1]}
        assert (batch.images == 200).all()
    with pytest.raises(stoker.UsageError, match="fit_bucket: it needs a loader with bucket_sizes"):
        stoker.Loader(out, [stoker.steps.FitBucket()])
