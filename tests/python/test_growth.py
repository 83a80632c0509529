"""Memory, reads and work on inputs far larger than the usual ones."""

import io
import os
import pickle
import resource
import subprocess
import sys
import time

import lmdb
import msgpack
import numpy as np
import pytest
from conftest import picture, run
from PIL import Image

import stoker

PRELUDE = """
import re, resource, stoker, sys, time
def figure(file, name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/" + file).read())[1])
def mebibytes():
    return figure("status", "RssAnon") // 1024
"""


def measured(code, *arguments):
    command = [sys.executable, "-c", PRELUDE + code, *arguments]
    return subprocess.check_output(command, text=True, timeout=300).strip()


@pytest.fixture(scope="module")
def one_huge_image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("huge")
    Image.new("RGB", (8000, 6000), "red").save(folder / "huge.png", compress_level=1)
    picture().save(folder / "small.jpg")
    with stoker.Writer(folder / "a.lmdb") as writer:
        writer.add("huge.png", image=folder / "huge.png")
        for _ in range(60):
            writer.add(image=folder / "small.jpg")
    return folder / "a.lmdb"


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("pipeline", ["imagenet-eval", "decode"])
def test_the_memory_of_a_huge_image_is_given_back(one_huge_image, pipeline, workers):
    code = f"""
before = mebibytes()
loader = stoker.Loader(sys.argv[1], "{pipeline}", workers={workers}, epochs=1, tensors="numpy")
for batch in loader:
    pass
time.sleep(0.2)
print(mebibytes() - before)
"""
    assert int(measured(code, one_huge_image)) < 40


@pytest.mark.parametrize("use", ["next(iter(loader))", "dataset[0][0].load()"])
def test_running_out_of_memory_names_the_record(one_huge_image, use):
    code = f"""
dataset = stoker.Dataset(sys.argv[1])
loader = stoker.Loader(dataset, workers=0, on_error="skip", tensors="numpy")
stoker.Writer(sys.argv[1] + ".other").add(image=stoker.Dataset(sys.argv[1])[1][0])  # loads codecs
resource.setrlimit(resource.RLIMIT_AS, ((figure("status", "VmSize") << 10) + (100 << 20), -1))
try:
    {use}
except MemoryError as error:
    print(error)
"""
    message = measured(code, one_huge_image)
    assert "a.lmdb" in message and "huge.png" in message and "not enough memory" in message


def test_parts_share_one_long_class_list(tmp_path):
    with stoker.Writer(tmp_path / "0.lmdb", classes=[f"n{i:020}" for i in range(21000)]) as writer:
        writer.add(label=20999)
    with stoker.Writer(tmp_path / "-.lmdb", classes=["first"]) as writer:
        writer.add(label=0)
    for i in range(1, 300):
        os.link(tmp_path / "0.lmdb", tmp_path / f"{i}.lmdb")
    code = """
before = mebibytes()
dataset = stoker.Dataset(sys.argv[1]).subset([0, 300])
print(mebibytes() - before, dataset.targets)
"""
    grown, targets = measured(code, tmp_path).split(" ", 1)
    assert int(grown) < 40 and targets == "[0, 21000]"


def test_a_table_as_wide_as_a_schema_can_be_packs_within_a_limit_on_cpu_time(tmp_path, out):
    columns = range(60000)
    rows = [",".join(f"c{i}" for i in columns), *[",".join(map(str, columns))] * 6]
    (tmp_path / "wide.csv").write_text("\n".join(rows))

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    run("folder2lmdb", tmp_path / "wide.csv", out, preexec_fn=limit)
    lines = run("stoker", "dump", out, preexec_fn=limit).stdout.splitlines()
    assert len(lines) == 6 and lines[5].endswith('"c59999":59999}')


LAYOUTS = {
    "pickle": lambda image, label: pickle.dumps((image, label)),
    "label first": lambda image, label: pickle.dumps({"label": label, "image": image}),
    "msgpack": lambda image, label: msgpack.dumps((image, label)),
    "label deep inside": lambda image, label: pickle.dumps((image, label, bytes(5000))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mix_reads_only_the_labels_of_another_tools_file_and_only_once(out, layout):
    file = io.BytesIO()
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    Image.fromarray(noise).save(file, "JPEG", quality=95)
    with lmdb.open(str(out), subdir=False, map_size=1 << 30) as env, env.begin(write=True) as txn:
        keys = [b"%d" % i for i in range(1000)]
        for i, key in enumerate(keys):
            txn.put(key, LAYOUTS[layout](file.getvalue(), 41 if i == 777 else i % 5))
        txn.put(b"__keys__", pickle.dumps(keys))
    code = """
import warnings
dataset = stoker.Dataset(sys.argv[1])
start = figure("io", "rchar")
with warnings.catch_warnings(record=True) as caught:
    loader = stoker.Loader(dataset, [stoker.step("mix")], 2, workers=0, tensors="numpy")
classes = next(iter(loader)).labels.shape[1]
first = figure("io", "rchar")
loader.load_state_dict({**loader.state_dict(), "seed": "5"})
print(classes, first - start, figure("io", "rchar") - first, "'classes'" in str(caught[0].message))
"""
    classes, at_first, at_restore, names_the_remedy = measured(code, out).split()
    assert (classes, names_the_remedy) == ("42", "True") and int(at_restore) < 10000
    assert int(at_first) < out.stat().st_size / 20 or layout == "label deep inside"


def test_a_crop_that_is_nearly_all_fill_is_never_held_whole(out):
    with stoker.Writer(out) as writer:
        writer.add(image=picture(12000, 1), boxes=[[0, 0, 12000, 1]])
    code = """
crop = stoker.steps.BoxCrop(192, 256, interpolation="bicubic")
next(iter(stoker.Loader(sys.argv[1], [crop], workers=0, tensors="numpy")))
print(figure("status", "VmHWM") // 1024)"""
    assert int(measured(code, out)) < 300  # the whole window has 860 MiB


@pytest.mark.parametrize("name", ["bicubic", "lanczos"])
def test_such_a_crop_has_the_pixels_of_the_whole_window(out, name):
    image = picture(300, 200)
    with stoker.Writer(out) as writer:
        writer.add(image=np.asarray(image))
    recipe = [
        stoker.steps.Crop(-1500, -30, 2300, 2000, fill=(9, 99, 199)),
        stoker.steps.HorizontalFlip(1),
        stoker.steps.Resize(211, 150, name),
    ]
    window = Image.new("RGB", (2300, 2000), (9, 99, 199))
    window.paste(image, (1500, 30))
    wanted = np.asarray(window)[:, ::-1]
    wanted = np.asarray(Image.fromarray(wanted).resize((211, 150), Image.Resampling[name.upper()]))
    images, _ = next(iter(stoker.Loader(out, recipe, tensors="numpy")))
    assert np.abs(images[0].transpose(1, 2, 0) - wanted.astype(int)).max() <= 2


def test_copy_paste_takes_a_time_in_proportion_to_the_boxes(tmp_path):
    def cpu_seconds(count):
        corners = np.random.default_rng(0).uniform(0, 508, (2, count, 2))
        with stoker.Writer(tmp_path / f"{count}.lmdb") as writer:
            for one in corners:
                writer.add(image=picture(512, 512), boxes=np.hstack([one, one + 3]))
        loader = stoker.Loader(
            tmp_path / f"{count}.lmdb",
            [stoker.steps.CopyPaste()],
            2,
            workers=0,
            seed=0,
            tensors="numpy",
        )
        start = time.thread_time()
        assert next(iter(loader))["box_counts"].max() > 1.2 * count
        return time.thread_time() - start

    assert cpu_seconds(5000) < 25 * cpu_seconds(500)


@pytest.fixture(scope="module")
def many_records(tmp_path_factory):
    """A list that names one small dataset often enough for four million records."""
    folder = tmp_path_factory.mktemp("many")
    picture(8, 6).save(folder / "a.jpg")
    (folder / "a.txt").write_text("".join(f"a.jpg {i % 7}\n" for i in range(40_000)))
    run("folder2lmdb", folder / "a.txt", folder / "a.lmdb")
    (folder / "parts.txt").write_text("a.lmdb\n" * 100)
    return folder / "parts.txt"


@pytest.mark.parametrize(
    ("dataset", "options", "most_at_once"),
    [
        ("dataset", "weights=stoker.class_balanced_weights(dataset)", 16),
        ("dataset", "indices=range(len(dataset))", 20),
        ("dataset", "indices=np.ones(len(dataset), bool), weights=np.ones(len(dataset))", 37),
        ("dataset.subset(range(len(dataset)))", "", 20),
        ("dataset", "aspect_buckets=2", 2),
    ],
)
def test_an_order_keeps_at_most_12_bytes_a_record(many_records, dataset, options, most_at_once):
    code = f"""
import numpy as np
dataset = stoker.Dataset(sys.argv[1])
plain = dict(shuffle=True, workers=0, read_ahead_bytes=0, tensors="numpy")
next(iter(stoker.Loader(dataset, **plain)))
before = mebibytes()
loader = stoker.Loader({dataset}, **plain, {options})
next(iter(loader))
peak = (figure("status", "VmHWM") - figure("status", "RssFile")) // 1024
print(mebibytes() - before, peak - before)
"""
    kept, peak = map(int, measured(code, many_records).split())
    assert kept <= 12 * 4_000_000 / 2**20 + 2 and peak <= most_at_once * 4_000_000 / 2**20 + 4
