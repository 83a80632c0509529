import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BIN, ROOT, free_port, run, save_pictures
from PIL import Image

import stoker

pytestmark = pytest.mark.skipif(
    not (BIN / "train_classifier").exists(), reason="it was built without LibTorch"
)
ON_LOOPBACK = {
    **os.environ,
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
}


def last(name, log):
    return float(re.findall(rf"{name}: ([0-9.]+)", log)[-1])


def on_ranks(count, program, *arguments):
    """Rank 0's log. It sets torchrun's variables itself, which is quicker."""
    place = {"WORLD_SIZE": str(count), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    ranks = [
        subprocess.Popen(
            [BIN / program, *map(str, arguments)],
            env={**ON_LOOPBACK, **place, "RANK": str(rank)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(count)
    ]
    try:
        logs = [rank.communicate(timeout=300)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0] * count
    return logs[0]


def two_nodes(*arguments):
    port = free_port()
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
        "--no-python",
    ]
    return [
        subprocess.Popen(
            [*launch, f"--node-rank={node}", BIN / "train_classifier", *map(str, arguments)],
            env=ON_LOOPBACK,
            stdout=subprocess.PIPE,
            text=True,
        )
        for node in range(2)
    ]


def test_the_classifier_learns_the_drawn_shapes(shapes):
    options = "--val", shapes / "val.lmdb", "--size", 32, "--epochs", 5
    log = run("train_classifier", shapes / "train.lmdb", *options).stdout
    assert "data wait" in log and "backward" in log
    assert last("val accuracy", log) > 80


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_model_only_sweeps_batch_sizes_and_overfits_its_batch(shapes, precision):
    options = [
        "--model-only",
        "--batch-sizes",
        "2,4",
        "--size",
        "8",
        "--iterations",
        "20",
        "--log-every",
        "5",
        "--precision",
    ]
    log = run("train_classifier", shapes / "train.lmdb", *options, precision).stdout
    assert log.count("peak memory") == 2
    assert last("ips", log) > 0 and last("loss", log) < 0.5


def test_two_nodes_killed_in_mid_epoch_end_with_the_same_weights(shapes, tmp_path):
    torch = pytest.importorskip("torch")
    options = [
        shapes / "train.lmdb",
        *[
            "--size",
            "16",
            "--batch-size",
            "4",
            "--iterations",
            "300",
            "--log-every",
            "1",
            "--save-every",
            "7",
        ],
    ]

    def finish(checkpoint):
        nodes = two_nodes(*options, "--checkpoint", checkpoint)
        logs = [node.communicate(timeout=300)[0] for node in nodes]
        assert [node.returncode for node in nodes] == [0, 0]
        return logs[0]

    nodes = two_nodes(*options, "--checkpoint", tmp_path / "broken.pt")
    assert any("iteration 17/" in line for line in nodes[0].stdout)
    ranks = [
        int(pid)
        for node in nodes
        for task in Path(f"/proc/{node.pid}/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]
    for stop in (signal.SIGSTOP, signal.SIGKILL):
        for rank in ranks:
            os.kill(rank, stop)
    for node in nodes:
        node.communicate(timeout=300)
        assert node.returncode != 0
    assert 14 <= int(re.search(r"from iteration (\d+)", finish(tmp_path / "broken.pt"))[1]) < 300
    finish(tmp_path / "whole.pt")
    broken, whole = (
        torch.jit.load(tmp_path / name).model.state_dict() for name in ("broken.pt", "whole.pt")
    )
    assert len(whole) > 10 and all(torch.equal(broken[name], whole[name]) for name in whole)


@pytest.fixture
def boxes(tmp_path):
    lines = []
    for number in range(25):
        image = Image.new("RGB", (96, 64), "gray")
        box = (2 * number, number, 2 * number + 30, number + 28)
        image.paste(["red", "blue"][number % 2], box)
        image.save(tmp_path / f"{number}.jpg")
        lines.append(f"{number}.jpg {' '.join(map(str, box))} {number % 2}\n")
    (tmp_path / "list.txt").write_text("".join(lines))
    run(
        "folder2lmdb",
        tmp_path / "list.txt",
        tmp_path / "boxes.lmdb",
        "--columns",
        "x1,y1,x2,y2,label",
    )
    return tmp_path / "boxes.lmdb"


def test_the_detector_learns_and_scores_the_same_on_any_ranks(boxes, tmp_path):
    options = [
        boxes,
        "--val",
        boxes,
        "--config",
        ROOT / "examples/detector.toml",
        "--checkpoint",
        tmp_path / "a.pt",
    ]
    options += ["--size", "64", "--batch-size", "8", "--iterations", "120", "--eval-every", "60"]
    log = on_ranks(1, "train_detector", *options)
    assert log.count("val mAP") == 2 and "iteration 50/120" in log
    assert last("mAP", log) > 0.5
    assert [last("mAP", on_ranks(count, "train_detector", *options)) for count in (2, 3)] == [
        last("mAP", log)
    ] * 2


def test_validation_gives_one_score_on_any_ranks(shapes, tmp_path):
    options = [
        shapes / "train.lmdb",
        "--val",
        shapes / "val.lmdb",
        "--checkpoint",
        tmp_path / "a.pt",
    ]
    options += ["--size", "16", "--batch-size", "7", "--iterations", "20"]
    scores = {
        last("val accuracy", on_ranks(count, "train_classifier", *options)) for count in (1, 2, 3)
    }
    assert len(scores) == 1 and 0 < scores.pop() < 100


def test_the_token_model_learns_from_records_without_images(tmp_path, out):
    rows = [{"input_ids": [n % 3] * (1 + n % 5) + [9], "label": n % 3} for n in range(90)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("folder2lmdb", tmp_path / "rows.jsonl", out)
    assert (
        last("val accuracy", run("train_tokens", out, "--val", out, "--epochs", 20).stdout) == 100
    )


@pytest.mark.parametrize("objective", ["next", "packed", "masked"])
def test_the_token_model_learns_a_language(out, objective):
    with stoker.Writer(out) as writer:
        for n in range(200):
            writer.add(input_ids=[(n + at) % 10 for at in range(10 + n % 20)])
    options = ["--objective", objective, "--length", 32, "--vocabulary", 12, "--batch-size", 8]
    printed = run("train_tokens", out, "--val", out, *options).stdout
    assert last("val perplexity", printed) < 1.8


def test_the_python_example_trains_and_resumes_under_torchrun(shapes, tmp_path):
    pytest.importorskip("torchvision")
    (tmp_path / "steps.json").write_text(
        '[{"step": "resize", "width": 16, "height": 16}, {"step": "normalize"}]'
    )
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    command += [
        ROOT / "examples/train_ddp.py",
        shapes / "val.lmdb",
        "--val",
        shapes / "val.lmdb",
        "--checkpoint",
        tmp_path / "a.pt",
    ]
    command += [f"--{name}={tmp_path / 'steps.json'}" for name in ("pipeline", "val-pipeline")]
    for epochs in (1, 2):
        log = subprocess.check_output(
            [*command, f"--epochs={epochs}"], env=ON_LOOPBACK, text=True, timeout=300
        )
        assert re.findall(r"epoch (\d)", log) == [str(epochs)] and "val accuracy" in log


def test_the_matrix_marks_a_run_that_times_out_and_its_table_says_so(shapes, tmp_path):
    pytest.importorskip("torch")
    for model, steps, timeout in (("tokens", 4, 200), ("classifier", 10**9, 1)):
        options = f"--models {model} --steps {steps} --timeout {timeout}".split()
        options += ["--processes=1", "--repeats=1", "--batch-sizes=4"]
        command = [
            sys.executable,
            "-B",
            ROOT / "benchmarks/matrix.py",
            tmp_path,
            "--classifier",
            shapes / "train.lmdb",
            *options,
        ]
        subprocess.run(command, env=ON_LOOPBACK, check=False, timeout=300)
    table = subprocess.check_output(
        [sys.executable, "-B", ROOT / "benchmarks/tables.py", tmp_path], text=True
    )
    rows = {row["model"]: row for row in json.loads((tmp_path / "table.json").read_text())}
    assert rows["tokens"]["samples_per_second"] > 0 and rows["tokens"]["speed_up"] == 1
    assert rows["classifier"]["failures"] == ["timeout"] and "timeout" in table


def test_the_timm_example_learns_with_timms_own_transforms(shapes):
    pytest.importorskip("timm")
    command = [sys.executable, ROOT / "examples/finetune_timm.py"]
    command += [shapes / "train.lmdb", shapes / "val.lmdb", "--from-scratch"]
    command += ["--model=test_resnet", "--size=32", "--epochs=8"]
    log = subprocess.check_output(command, env=ON_LOOPBACK, text=True, timeout=300)
    assert "timm_augment" in log.lower() or "TimmAugment" in log
    assert float(re.findall(r"accuracy ([0-9.]+)", log)[-1]) > 0.6


def test_mask_rcnn_takes_some_steps_on_coco(data, out):
    pytest.importorskip("torchvision")
    run("folder2lmdb", data / "coco/annotations/instances_train2017.json", out)
    command = [sys.executable, ROOT / "examples/train_mask_rcnn.py", out]
    command += ["--backbone=resnet18", "--size=128", "--regions=16", "--steps=8"]
    log = subprocess.check_output(command, env=ON_LOOPBACK, text=True, timeout=300)
    losses = [float(loss) for loss in re.findall(r"loss_classifier ([0-9.]+)", log)]
    assert len(losses) == 8 and losses[-1] < losses[0] / 2
    assert len(re.findall(r"loss_mask [0-9]", log)) == 8


def test_the_segmenter_learns_camvid(data, out):
    pytest.importorskip("torch")
    run("folder2lmdb", data / "camvid", out)
    command = [sys.executable, ROOT / "examples/train_segmenter.py", out]
    command += ["--classes=11", "--void=11", "--size=96", "--steps=60"]
    log = subprocess.check_output(command, env=ON_LOOPBACK, text=True, timeout=300)
    assert float(re.findall(r"accuracy ([0-9.]+)", log)[-1]) > 0.65


@pytest.mark.parametrize("model", ["video", "pose", "tracker"])
def test_the_small_models_learn(model, tmp_path, out, request):
    pytest.importorskip("torch")
    from test_sequences import write_tracks

    if model == "pose":
        annotations = "coco/annotations/person_keypoints_train2017.json"
        run("folder2lmdb", request.getfixturevalue("data") / annotations, out)
    elif model == "tracker":
        run("folder2lmdb", write_tracks(tmp_path / "tracks"), out)
    else:
        save_pictures(tmp_path / "frames", "a/1/1.png", "b/1/1.png")
        run("folder2lmdb", tmp_path / "frames", out, "--format", "frames")
    command = [sys.executable, ROOT / "examples/train_small_models.py", model, out]
    log = subprocess.check_output([*command, "--size=68", "--steps=41"], text=True, timeout=300)
    losses = list(map(float, re.findall(r"loss ([0-9.]+)", log)))
    assert losses[-1] < 0.7 * losses[0]
