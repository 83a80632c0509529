"""Tests of the built programs and of the Python package."""

import io
import json
import os
import random
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("STOKER_TEST_BIN", ROOT / "build" / "bin"))
sys.path.insert(0, str(ROOT / "benchmarks"))
# Otherwise Albumentations asks the internet for its newest version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
# A job in the background ignores Ctrl-C, and so would the programs that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
slow = pytest.mark.slow


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: it builds all again, so scripts/release.sh runs it")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("STOKER_TEST_SLOW"):
        pytest.skip("it builds all again; scripts/release.sh runs it")


@pytest.fixture(autouse=True)
def seeded():
    """Loaders draw their seeds from these, and a test must not pass or fail by chance."""
    random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


def run(program, *arguments, status=0, **options):
    done = subprocess.run(
        [BIN / program, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
        **options,
    )
    assert done.returncode == status, done.stderr
    return done


def shimmed(path, **settings):
    """The environment for tests/support/fault_shim.c."""
    variables = {f"SHIM_{name.upper()}": str(value) for name, value in settings.items()}
    shim = BIN.parent / "tests" / "libfault_shim.so"
    preload = f"{os.environ.get('LD_PRELOAD', '')} {shim}".strip()  # a sanitizer must come first
    return {**os.environ, **variables, "SHIM_PATH": str(path), "LD_PRELOAD": preload}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def dump(dataset):
    return json_lines(run("stoker", "dump", dataset).stdout)


def picture(width=64, height=48, seed=0):
    coarse = np.random.default_rng(seed).integers(30, 226, (6, 8, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def saved(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    pytest.importorskip("tifffile").imwrite(file, array, **options)
    return file.getvalue()


def save_pictures(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(seed=seed).save(folder / name)
    return folder


@pytest.fixture
def data():
    if not os.environ.get("STOKER_TEST_DATA"):
        pytest.skip("STOKER_TEST_DATA is not set")
    return Path(os.environ["STOKER_TEST_DATA"])


@pytest.fixture
def source(tmp_path):
    return save_pictures(tmp_path / "pets" / "train", "cat/1.jpg", "cat/2.png", "dog/1.jpg")


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A folder with the drawn set, and train.lmdb and val.lmdb of it."""
    folder = tmp_path_factory.mktemp("shapes")
    run("draw_shapes", folder)
    for split in ("train", "val"):
        run("folder2lmdb", "-f", folder, "-s", split)
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.lmdb"


@pytest.fixture
def pack_files(tmp_path, out):
    """Writes the files, packs one of them or all, and gives the records and standard error."""
    from source_files import as_bytes

    def pack(files, source="", *options, status=0):
        root = tmp_path / "in"
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(as_bytes(content))
        options = [option.replace("{}", str(root)) for option in options]
        # From within the folder, a source's path has no folder of its own.
        done = run("folder2lmdb", source or ".", out, "--force", *options, status=status, cwd=root)
        return (dump(out) if status == 0 else None), done.stderr

    return pack


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def val(shapes):
    return shapes / "val.lmdb"


@pytest.fixture(scope="session")
def noise(tmp_path_factory):
    """A folder with 400 JPEGs of about 70 KB as all.lmdb, and as four parts in parts/."""
    folder = tmp_path_factory.mktemp("noise")
    for number in range(20):
        pixels = np.random.default_rng(number).integers(0, 256, (220 + number, 260, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=95)
    (folder / "list.txt").write_text("".join(f"{i % 20}.jpg {i % 7}\n" for i in range(400)))
    run("folder2lmdb", folder / "list.txt", folder / "all.lmdb")
    for part in range(4):
        run("folder2lmdb", folder / "list.txt", f"{folder}/parts/", "--shard", f"{part}/4")
    return folder


@pytest.fixture
def empty_store(tmp_path, monkeypatch):
    """A mock that all requests to S3 go to."""
    from mock_store import MockStore
    from servers import client_environment

    with MockStore() as server:
        for name in list(os.environ):
            if name.startswith(
                ("AWS_", "HF_TOKEN", "HF_HUB_", "STOKER_DATA_CACHE", "STOKER_BEARER")
            ):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        for name, value in client_environment(server.url, tmp_path).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def store(empty_store, noise):
    """The same with the noise below /bucket/ and /web/."""
    for file in noise.rglob("*.lmdb"):
        name = file.relative_to(noise)
        empty_store.put(f"/bucket/{name}", file)
        empty_store.files[f"/web/{name}"] = empty_store.files[f"/bucket/{name}"]
    return empty_store
