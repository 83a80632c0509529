"""The check for a real GPU, as far as it can run without one."""

import os
import re
import subprocess
import sys

import gpu_check
import pytest
from common import jpegs_in, write_list
from conftest import ROOT, run
from gpu_check import Part


def test_it_goes_on_past_each_kind_of_failure_and_reports_them_all(tmp_path):
    def shell(name, command):
        return Part(name, ["sh", "-c", command], 60)

    parts = [
        shell("wrong", "echo '| one' >&2; exit 3"),
        Part("hung", ["sh", "-c", "echo two; sleep 600"], 1),
        Part("absent", [tmp_path / "absent"], 60),
        shell("refused", "echo '========= Error: Device not supported. Please refer'; exit 1"),
        shell("idle", "echo 'there is no CUDA device'"),
        Part("blocked", ["false"], 60, obstacle="it needs cuDNN"),
        shell("sound", "echo three"),
    ]
    report = tmp_path / "report.md"
    assert not gpu_check.run_all(parts, dict(os.environ), "", report)
    outcomes = dict(re.findall(r"^\| (\w+) \| (FAILED|skipped|passed)", report.read_text(), re.M))
    assert outcomes == {
        **dict.fromkeys(["wrong", "hung", "absent", "idle"], "FAILED"),
        **dict.fromkeys(["refused", "blocked"], "skipped"),
        "sound": "passed",
    }
    assert all(f"\n    {line}\n" in report.read_text() for line in ("| one", "two", "three"))
    assert gpu_check.run_all([parts[3], *parts[5:]], dict(os.environ), "", report)


@pytest.mark.parametrize(("what", "figures"), [("model", 3), ("cpp", 3), ("loaders", 4)])
def test_each_measurement_runs_on_the_cpu(shapes, out, what, figures):
    pytest.importorskip("torchvision")
    listing = write_list(jpegs_in(shapes / "val"), 8, out.with_suffix(".txt"))
    run("folder2lmdb", listing, out)
    command = [sys.executable, ROOT / "benchmarks" / "gpu_rates.py", what, out, listing]
    command += ["--device", "cpu", "--batch-size", "2", "--seconds", "0.01", "--steps", "1"]
    command += ["--model", "shufflenet_v2_x0_5" if what == "model" else "small"]
    printed = subprocess.check_output([*command, "--cores", "1", "9999"], text=True)
    assert re.search(rf"^\| 1( \| [\d,.]+%?){{{figures}}} \|", printed, re.M), printed
    assert "Skipped: 9999 cores" in printed
