"""Compiles or runs the code in the README and the manual. test_install.py has the CMake code."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BIN, ROOT, free_port, run, save_pictures

import stoker

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These build or install Stoker itself, which is what scripts/test.sh and test_install.py do.
SET_UP = re.compile(r"^(scripts/\S+|cmake|cpack|pip|conda) ?.*$", re.M)


def samples(language):
    found = [
        (page.name, code)
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
    ]
    assert found
    return [pytest.param(code, id=page) for page, code in found]


def test_every_sample_is_of_a_language_that_is_tested():
    languages = {
        name
        for page in PAGES
        for name in re.findall(r"^```(\w*)\n.*?^```$", page.read_text(), re.S | re.M)
    }
    assert languages <= {"cpp", "python", "sh", "json", "cmake", "text"}


def test_every_link_and_every_step_is_there():
    for page in PAGES:
        for target, anchor in re.findall(r"\w\]\(([^)# ]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles
                ], (page, anchor)
    steps = re.findall(r'kName = "(\w+)"', (ROOT / "include/stoker/steps.h").read_text())
    manual = (ROOT / "docs/augmentation.md").read_text()
    assert [name for name in steps + stoker.presets() if f"`{name}`" not in manual] == []


def test_the_cpp_compiles(tmp_path):
    commands = json.loads((BIN.parent / "compile_commands.json").read_text())
    flags = [entry["command"] for entry in commands if "/torch_tests.dir/" in entry["command"]]
    if not flags:
        pytest.skip("it was built without LibTorch")
    blocks = [sample.values[0] for sample in samples("cpp")]
    includes = [
        "#include <stoker/torch.h>",
        "#include <torch/torch.h>",
        *re.findall("^#include.*", "".join(blocks), re.M),
    ]
    given = """stoker::Dataset dataset, stoker::Pipeline pipeline, stoker::LoaderOptions options,
        stoker::Bytes jpeg_bytes, std::unique_ptr<stoker::TorchLoader> loader,
        torch::nn::Sequential model, torch::optim::SGD& optimizer"""
    functions = [
        f"void sample_{i}({given}) {{{{\n{re.sub('#include.*', '', code)}}}}}"
        for i, code in enumerate(blocks)
    ]
    (tmp_path / "samples.cpp").write_text("\n".join(includes + functions))
    compiler = shlex.split(flags[0].split(" -o ")[0])
    opencv = re.search(
        "STOKER_opencv_INCLUDE:PATH=(.*)", (BIN.parent / "CMakeCache.txt").read_text()
    )[1]
    subprocess.run(
        [*compiler, "-isystem", opencv, "-w", "-fsyntax-only", tmp_path / "samples.cpp"], check=True
    )


@pytest.mark.parametrize("code", samples("json"))
def test_the_json_is_accepted(code, tmp_path):
    if "fields" in json.loads(code):
        stoker._core.Writer(tmp_path / "a.lmdb", code, {})
    else:
        (tmp_path / "steps.json").write_text(code)
        assert stoker.Pipeline(tmp_path / "steps.json").steps


@pytest.fixture
def project(tmp_path, monkeypatch, empty_store):
    """The files that the samples name."""
    for split in ("train", "val"):
        save_pictures(
            tmp_path / "imagenet" / split, "cats/1.jpg", "cats/2.jpg", "dogs/1.jpg", "dogs/2.jpg"
        )
        run("folder2lmdb", tmp_path / "imagenet" / split, tmp_path / f"{split}.lmdb")
    empty_store.put("/bucket/train/all.lmdb", tmp_path / "train.lmdb")
    (tmp_path / "boxes.txt").write_text("imagenet/train/cats/1.jpg 5 5 40 30 cat Left 9\n" * 4)
    run(
        "folder2lmdb",
        tmp_path / "boxes.txt",
        tmp_path / "voc.lmdb",
        "--columns",
        "x1,y1,x2,y2,label,pose,angle",
    )
    shutil.copy(ROOT / "tests/data/pyarrow-11.lmdb", tmp_path / "old.lmdb")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "build").symlink_to(BIN.parent)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("code", samples("python"))
def test_the_python_runs(code, project):
    torch = pytest.importorskip("torch")
    pytest.importorskip("torchvision")
    code = code if torch.cuda.is_available() else code.replace('"cuda"', '"cpu"')
    model = torch.nn.Sequential(
        torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 2)
    )
    exec(
        code,
        {"stoker": stoker, "torch": torch, "model": model, "loader": stoker.Loader("train.lmdb")},
    )


@pytest.mark.parametrize("code", samples("sh"))
def test_the_commands_run(code, project):
    for script in re.findall(r"^scripts/\S+", code, re.M):
        assert os.access(ROOT / script, os.X_OK)
    if "train_" in code:
        pytest.importorskip("torch")
        if not (BIN / "train_classifier").exists():
            pytest.skip("it was built without LibTorch")
    # Stand-ins that cut the long runs short, and make this machine a cluster of one node.
    briefly = {
        name: f'exec {BIN / name} "$@" --iterations 1 --size 32'
        for name in ("train_classifier", "train_detector")
    }
    briefly["stoker"] = (
        f'if [ "$1" = doctor ]; then set -- "$@" --seconds 0.2; fi; exec {BIN}/stoker "$@"'
    )
    briefly["srun"] = 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"'
    briefly["scontrol"] = "echo 127.0.0.1"
    (project / "bin").mkdir()
    for name, body in briefly.items():
        (project / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (project / "bin" / name).chmod(0o755)
    made = [
        name for name in re.findall(r"folder2lmdb \S+ (\S+\.lmdb)", code) if Path(name).exists()
    ]
    for name in made:
        Path(name).unlink()
    variables = dict(
        NODES="1",
        NODE_RANK="0",
        GPUS="1",
        MASTER="127.0.0.1",
        SLURM_JOB_NUM_NODES="1",
        SLURM_GPUS_ON_NODE="1",
        SLURM_JOB_ID="1",
        SLURM_JOB_NODELIST="here",
        SLURM_ARRAY_TASK_ID="0",
        SLURM_ARRAY_TASK_COUNT="2",
        GLOO_SOCKET_IFNAME="lo",
    )
    path = os.pathsep.join(
        [str(project / "bin"), str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    script = SET_UP.sub("", code).replace("29500", str(free_port()))
    subprocess.run(
        ["bash", "-euc", script],
        env={**os.environ, **variables, "PATH": path},
        check=True,
        timeout=300,
    )
