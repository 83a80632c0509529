"""The Python loader on a GPU, or on the stand-in beside this file if LD_PRELOAD names it.

So these compute on the host, and give the GPU only copies and sleeps. They need no built program.
"""

import ctypes
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import stoker

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

PROCESS = ctypes.CDLL(None)
ON_STAND_IN = hasattr(PROCESS, "stand_in_load_operators")
needs_stand_in = pytest.mark.skipif(not ON_STAND_IN, reason="only the stand-in can show this")

CROP = stoker.step("random_resized_crop", width=50, height=50)
STEPS = [CROP, stoker.step("normalize")]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    if ON_STAND_IN:
        PROCESS.stand_in_load_operators()
    folder = tmp_path_factory.mktemp("gpu")
    for number in range(80):
        path = folder / "images" / str(number % 10) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse = np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8)
        Image.fromarray(coarse).resize((96, 64)).save(path)
    stoker.pack(folder / "images", folder / "a.lmdb")
    return folder / "a.lmdb"


@pytest.fixture(autouse=True)
def idle_gpu():
    yield
    torch.cuda.synchronize()


def keep_busy(milliseconds):
    """Keeps the current stream busy for about this long, at 2 GHz."""
    torch.cuda._sleep(2_000_000 * milliseconds)


def delay_uploads(milliseconds):
    for _ in range(32):  # each stream that a loader may upload on
        with torch.cuda.stream(torch.cuda.Stream(priority=-1)):
            keep_busy(milliseconds)


def let_workers_get_ahead():
    """The next batch is then uploaded during the step before it."""
    time.sleep(0.2)


def both_loaders(data, steps=STEPS, batch_size=8, **options):
    options.setdefault("seed", 0)
    return [stoker.Loader(data, steps, batch_size, device=to, **options) for to in ("cuda", "cpu")]


def check_equal_batches(on_gpu, on_cpu):
    for got, wanted in zip(on_gpu, on_cpu, strict=True):
        assert got.images.is_cuda and got.labels.is_cuda
        assert got.images.stride() == wanted.images.stride()
        assert torch.equal(got.images.cpu(), wanted.images)
        assert torch.equal(got.labels.cpu(), wanted.labels)
        assert on_gpu.state_dict() == on_cpu.state_dict()


@pytest.mark.parametrize("memory_format", ["channels_first", "channels_last"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("names", [["image"], ["top", "wrist"]])
@pytest.mark.parametrize("first", [[], [stoker.steps.Clip(3, 2, count=0)]])
def test_clips_and_cameras_equal_the_cpus(data, tmp_path, first, names, dtype, memory_format):
    cameras = [name for name in names if name != "image"]
    with stoker.Writer(tmp_path / "a.lmdb", cameras=cameras, sequence="episode") as writer:
        for number in range(20):
            noise = np.random.default_rng(number).integers(0, 256, (24, 40, 3), np.uint8)
            pictures = {
                name: noise[number // 10 :, 8 * place + number // 10 :]
                for place, name in enumerate(names)
            }
            writer.add(episode=number // 10, **pictures)
    steps = [*first, stoker.steps.HorizontalFlip(), stoker.steps.Normalize()]
    loaders = both_loaders(tmp_path / "a.lmdb", steps, 4, dtype=dtype, memory_format=memory_format)
    for batches in zip(*loaders, strict=True):
        for name in names:
            got, wanted = (one[name] if cameras else one.images for one in batches)
            assert got.is_cuda and got.dim() == 4 + len(first) and got.stride() == wanted.stride()
            assert got.dtype == getattr(torch, dtype) and torch.equal(got.cpu(), wanted)


@pytest.mark.parametrize("memory_format", ["channels_first", "channels_last"])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float16", "bfloat16"])
def test_batches_equal_the_cpus(data, dtype, memory_format):
    options = dict(shuffle=True, dtype=dtype, memory_format=memory_format)
    with torch.cuda.stream(torch.cuda.Stream()):
        check_equal_batches(*both_loaders(data, batch_size=7, **options))


@pytest.mark.parametrize(
    "steps",
    [
        [CROP],
        [CROP, stoker.step("normalize", mean=[0.5], std=[0.2, 0.3, 0.4])],
        [stoker.step("resize", width=3, height=1), stoker.step("normalize")],
        [stoker.step("random_scale"), stoker.step("format_padding"), stoker.step("normalize")],
        [stoker.steps.Views([[CROP], [stoker.step("random_scale")]]), stoker.step("normalize")],
    ],
)
def test_other_scalings_tiny_images_and_padding_equal_the_cpus(data, steps):
    check_equal_batches(*both_loaders(data, steps, dtype="float16"))


@pytest.mark.parametrize("dtype", [None, "float16"])
def test_the_normalisation_follows_a_new_pipeline(data, dtype):
    on_gpu, on_cpu = both_loaders(data, dtype=dtype, iterations=6)
    small = stoker.step("resize", width=20, height=30)
    changes = [[small, stoker.step("normalize", mean=[0.1], std=[0.7])], [CROP], STEPS]
    for step, (got, wanted) in enumerate(zip(on_gpu, on_cpu, strict=True)):
        assert got.images.dtype == wanted.images.dtype
        assert torch.equal(got.images.cpu(), wanted.images)
        let_workers_get_ahead()
        if step % 2 == 0:
            on_gpu.set_pipeline(changes[step // 2])
            on_cpu.set_pipeline(changes[step // 2])


def test_a_samplers_batches_equal_the_cpus(data):
    batches = [[3, 1, 3], [79], list(range(20)), [5, 6]]
    check_equal_batches(*both_loaders(data, batch_size=1, batch_sampler=batches))


def check_slow_uploads(data, seed):
    on_gpu, on_cpu = both_loaders(data, shuffle=True, seed=seed, dtype="uint8", iterations=4)
    batches = iter(on_gpu)
    for wanted in on_cpu:
        delay_uploads(100)
        assert torch.equal(next(batches).images.cpu(), wanted.images)


def check_busy_consumer(data, seed):
    on_gpu, on_cpu = both_loaders(data, shuffle=True, seed=seed)
    streams = [torch.cuda.Stream(), torch.cuda.Stream()]
    batches, copies = iter(on_gpu), []
    for step in range(len(on_gpu)):
        with torch.cuda.stream(streams[step % 2]):
            images = next(batches).images
            keep_busy(50)
            copies.append(images.clone())
            del images  # long before the GPU reads it
    torch.cuda.synchronize()
    for copy, wanted in zip(copies, on_cpu, strict=True):
        assert torch.equal(copy.cpu(), wanted.images)


def test_the_consumer_waits_for_a_slow_upload(data):
    check_slow_uploads(data, seed=1)


def test_a_busy_consumer_on_changing_streams_gets_the_right_pixels(data):
    check_busy_consumer(data, seed=2)


@needs_stand_in
@pytest.mark.parametrize(
    ("owner", "method", "check"),
    [
        ("cuda.Stream", "wait_event", check_slow_uploads),
        ("Tensor", "record_stream", check_busy_consumer),
    ],
)
def test_those_two_fail_without_the_call_that_they_guard(data, monkeypatch, owner, method, check):
    monkeypatch.setattr(f"torch.{owner}.{method}", lambda *_: None)
    with pytest.raises(AssertionError):
        check(data, seed=len(method))


@needs_stand_in
def test_no_upload_comes_from_pageable_memory(data):
    before = PROCESS.stand_in_pageable_uploads()
    list(stoker.Loader(data, STEPS, 8, device="cuda"))
    assert PROCESS.stand_in_pageable_uploads() == before
    torch.zeros(1).cuda()
    assert PROCESS.stand_in_pageable_uploads() == before + 1


def test_workers_decode_straight_into_a_few_pinned_blocks(data, monkeypatch):
    blocks, copied = set(), []
    to, pin_memory = torch.Tensor.to, torch.Tensor.pin_memory

    def note_upload(tensor, *arguments, **options):
        blocks.update([tensor.data_ptr()] * (tensor.dim() == 4))
        return to(tensor, *arguments, **options)

    def note_copy(tensor):
        copied.extend([tensor.shape] * (tensor.dim() == 4))
        return pin_memory(tensor)

    # No other test has blocks of this size, which PyTorch would have kept.
    steps = [stoker.step("resize", width=256, height=256)]
    loader = stoker.Loader(data, steps, 8, iterations=40, prefetch=3, device="cuda")
    monkeypatch.setattr(torch.Tensor, "to", note_upload)
    monkeypatch.setattr(torch.Tensor, "pin_memory", note_copy)
    for _ in loader:
        torch.cuda.synchronize()
    assert 1 <= len(copied) <= 4
    # A real GPU may take a moment to reach the event that frees a block.
    assert len(blocks) <= (4 if ON_STAND_IN else 5)


def test_pinned_blocks_are_not_rounded_before_pytorch_may_do_so(data, monkeypatch):
    sizes, empty = set(), torch.empty

    def note_block(size, **options):
        sizes.update([size] * options.get("pin_memory", False))
        return empty(size, **options)

    monkeypatch.setattr(torch, "empty", note_block)
    list(stoker.Loader(data, STEPS, 8, device="cuda"))
    assert sizes == {8 * 3 * 50 * 50}


def test_a_loaders_device_memory_serves_the_next_loader(data):
    torch.cuda.empty_cache()
    reserved = []
    for _ in range(4):
        for _ in stoker.Loader(data, STEPS, 8, device="cuda"):
            torch.cuda.synchronize()
        reserved.append(torch.cuda.memory_reserved())
    assert len(set(reserved)) == 1


def test_the_usual_normalisation_to_bfloat16_is_one_operator(data, monkeypatch):
    for name in ("mul", "add"):
        monkeypatch.delattr(torch, name)
    check_equal_batches(*both_loaders(data, dtype="bfloat16"))


def test_a_host_batch_that_a_trainer_moves_names_the_faster_way(data, recwarn):
    on_gpu, on_cpu = (next(iter(loader)) for loader in both_loaders(data))
    on_gpu.to("cuda"), on_cpu.to("cpu")
    assert not recwarn
    with pytest.warns(UserWarning, match='device="cuda"'):
        assert on_cpu.to(torch.device("cuda", 0)).target.is_cuda


def test_the_target_is_the_uploaded_field(tmp_path, data):
    with stoker.Writer(tmp_path / "a.lmdb") as writer:
        writer.add(image=np.zeros((8, 8, 3), np.uint8), age=31.5)
    ((_, target),) = stoker.Loader(tmp_path / "a.lmdb", device="cuda")
    assert target.is_cuda and target.tolist() == [31.5]


def never_synchronises(loader):
    for _ in loader:
        keep_busy(20)


def only_peeks(loader):
    for _ in range(10):
        batch = next(iter(loader))
        keep_busy(20)
        del batch


def changes_streams(loader):
    batches = iter(loader)
    for _ in range(len(loader)):
        with torch.cuda.stream(torch.cuda.Stream()):
            batch = next(batches)
            keep_busy(60)
            del batch


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("loop", [never_synchronises, only_peeks, changes_streams])
def test_device_memory_stays_within_six_batches(data, loop, dtype):
    loader = stoker.Loader(data, STEPS, 8, dtype=dtype, device="cuda")
    batch_bytes = next(iter(loader)).images.nbytes
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()["active_bytes.all.current"]
    for _ in range(3):
        loop(loader)
    # This counts the blocks that wait to be reused too.
    assert torch.cuda.memory_stats()["active_bytes.all.peak"] - before <= 6 * batch_bytes


def test_waiting_for_the_gpu_is_no_data_wait(data):
    loader = stoker.Loader(data, STEPS, 8, device="cuda")
    list(loader)
    before = loader.stats()
    for _ in loader:
        keep_busy(100)
    step = loader.stats().step_seconds - before.step_seconds
    assert step > 0.5
    assert loader.stats().wait_seconds - before.wait_seconds < step


@pytest.mark.parametrize("default", ["cuda", "meta"])
def test_the_default_device_changes_nothing(data, default):
    torch.set_default_device(default)
    try:
        check_equal_batches(*both_loaders(data))
    finally:
        torch.set_default_device(None)


def test_a_batch_uploaded_during_inference_can_be_trained_on(data):
    with torch.inference_mode():
        batches = iter(stoker.Loader(data, STEPS, 8, device="cuda"))
        for _ in range(5):
            let_workers_get_ahead()
            next(batches)
    for images, labels in batches:
        assert not images.is_inference() and not labels.is_inference()


def test_workers_leave_a_graph_capture_alone(data):
    steps = [stoker.step("resize", width=1000, height=1000)]
    loader = stoker.Loader(data, steps, 8, workers=1, device="cuda")
    batches = iter(loader)
    for _ in range(5):
        next(batches)
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        keep_busy(1)
        let_workers_get_ahead()
        graph.capture_end()
    assert len(list(batches)) == 5


def test_threads_that_share_a_loop_get_each_batch_once(data):
    on_gpu, on_cpu = both_loaders(data, batch_size=2)
    batches = iter(on_gpu)

    def take_some(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            return [(batch.indices, batch.images.cpu()) for batch in batches]

    with ThreadPoolExecutor(2) as pool:
        got = sorted(sum(pool.map(take_some, range(2)), []), key=lambda pair: pair[0])
    for (indices, images), wanted in zip(got, on_cpu, strict=True):
        assert indices == wanted.indices and torch.equal(images, wanted.images)


FAILED_UPLOAD = """
import contextlib, gc, stoker, sys, torch
kept = []
def fail(tensor):
    kept.append(tensor)  # as the traceback of an error does
    raise MemoryError
loader = stoker.Loader(sys.argv[1], "imagenet-eval", 8, device="cuda")
torch.Tensor.pin_memory = fail
with contextlib.suppress(MemoryError):
    next(iter(loader))
del loader
gc.collect()
assert kept
kept.clear()
print("freed")
"""


def test_the_batch_of_a_failed_upload_may_outlive_its_loader(data):
    poisoned = {**os.environ, "MALLOC_PERTURB_": "165", "PYTHONMALLOC": "malloc_debug"}
    command = [sys.executable, "-c", FAILED_UPLOAD, data]
    assert subprocess.check_output(command, env=poisoned, text=True, timeout=120) == "freed\n"


SECOND_DEVICE = """
import stoker, sys, torch
loader = stoker.Loader(sys.argv[1], "imagenet-train", 8, device="cuda:1")
print({batch.images.device.index for batch in loader})
del loader
print([torch._C._cuda_hasPrimaryContext(index) for index in (0, 1)])
"""


def test_no_other_device_gets_a_context(data):
    if torch.cuda.device_count() < 2:
        pytest.skip("it needs two CUDA devices")
    printed = subprocess.check_output([sys.executable, "-c", SECOND_DEVICE, data], text=True)
    assert printed == "{1}\n[False, True]\n"


@pytest.mark.parametrize("samples", ["uint8", "uint16"])
def test_layers_and_wide_samples_arrive_as_on_the_cpu(tmp_path, data, samples):
    noise = np.random.default_rng(0).integers(0, 1 << 16, (4, 64, 64, 3), np.uint16)
    with stoker.Writer(tmp_path / "a.lmdb", layers=["depth", "right"]) as writer:
        for one in noise:
            writer.add(image=one, depth=one[..., 0], right=one.astype(np.uint8))
    color = stoker.step("format_layer", layer="right", color=samples == "uint8")
    pipeline = stoker.Pipeline([color, *STEPS], samples=samples)
    on_cpu, on_gpu = (
        next(iter(stoker.Loader(tmp_path / "a.lmdb", pipeline, 4, seed=0, device=device)))
        for device in ("cpu", "cuda")
    )
    for name in ("image", "depth", "right"):
        assert on_gpu[name].is_cuda and on_gpu[name].dtype == on_cpu[name].dtype
        assert np.array_equal(on_gpu[name].cpu(), on_cpu[name])


def test_pin_memory_pins_the_batches_that_stay_on_the_cpu(data):
    loaders = [stoker.Loader(data, "decode", 8, pin_memory=pins) for pins in (True, False)]
    for (pinned, labels), (plain, _) in zip(*loaders, strict=True):
        assert pinned.is_pinned() and labels.is_pinned() and not plain.is_pinned()
        assert torch.equal(pinned, plain)
