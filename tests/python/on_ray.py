"""What test_ray.py runs in a network of its own. It prints the name of each check that has passed.

usage: on_ray.py FOLDER
"""

import contextlib
import os
import shutil
import signal
import sys
import warnings
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from conftest import picture, save_pictures, saved
from packing import records_of
from ray_nodes import start_loopback, two_nodes
from servers import client_environment, minio

import stoker

FOLDER = Path(sys.argv[1])
NAMES = ["zebra", "cat", "ant"]
# The last class and the first empty note come after the rows that settle the fields.
TABLE = pyarrow.table(
    {
        "key": [f"image {i}" for i in range(1200)],
        "image": [saved(picture(16, 16, i)) for i in range(1200)],
        "label": [NAMES[i // 550] for i in range(1200)],
        "note": [None if i == 1150 else f"note {i}" for i in range(1200)],
    }
)


def blocks_of(table, rows):
    import ray

    return ray.data.from_arrow([table.slice(i, rows) for i in range(0, len(table), rows)])


def with_deaths(marks, is_fatal=False):
    """Part 1's worker dies once it has published it, and part 2's while it is packing."""
    marks.mkdir()

    class DyingJob(stoker.PackJob):
        def pack_part(self, number, rows=None):
            import ray

            node = ray.get_runtime_context().get_node_id()
            is_first = not list(marks.glob(f"{number} *"))
            (marks / f"{number} {node} {os.getpid()}").touch()
            if number == 2 and is_fatal:
                raise RuntimeError("the job is given up")
            if number == 2 and is_first:
                self._folder.publish = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
            entry = super().pack_part(number, rows)
            if number == 1 and is_first:
                os.kill(os.getpid(), signal.SIGKILL)
            return entry

    stoker.ray.PackJob = DyingJob
    return lambda: [mark.name.split()[:2] for mark in marks.iterdir()]


def check_runs(runs):
    numbers = sorted(number for number, _ in runs)
    assert numbers == ["0", "1", "1", "2", "2", "3"], runs


def rows_survive_deaths(output, name):
    runs = with_deaths(FOLDER / name)
    with pytest.warns(UserWarning, match="run twice"):
        stoker.ray.write(blocks_of(TABLE, 300), output)
    check_runs(runs())
    local = stoker.pack(TABLE, FOLDER / "table.lmdb", overwrite=True, progress=False).output
    assert stoker.Dataset(output).schema == stoker.Dataset(local).schema
    assert stoker.Dataset(output).classes == sorted(NAMES)
    assert records_of(output) == records_of(local)
    return {node for _, node in runs()}


def a_plan_survives_deaths(output, name):
    names = [f"{NAMES[i % 3]}/{i}.jpg" for i in range(40)]
    plan = stoker.probe(save_pictures(FOLDER / "pictures", *names))
    runs = with_deaths(FOLDER / name)
    stoker.ray.write(plan, output, shuffle=True)
    check_runs(runs())
    local = stoker.pack(plan, FOLDER / "plan.lmdb", shuffle=True, overwrite=True).output
    assert records_of(output) == records_of(local)
    return {node for _, node in runs()}


def a_dead_job_leaves_no_dataset(output):
    with_deaths(FOLDER / "fatal", is_fatal=True)
    with pytest.raises(Exception, match="given up"):
        stoker.ray.write(blocks_of(TABLE, 300), output, classes=NAMES)
    with pytest.raises(stoker.DataError, match="still running, or has died"):
        stoker.Dataset(output)


def tensors_and_numbered_rows(output):
    import ray

    stoker.ray.PackJob = stoker.PackJob
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 9, 3), np.uint8)
    rows = [{"image": one, "label": i} for i, one in enumerate(pixels)]
    stoker.ray.write(ray.data.from_items(rows, override_num_blocks=2), output)
    dataset = stoker.Dataset(output)
    assert np.array_equal([np.asarray(image) for image, _ in dataset], pixels)
    assert dataset.targets == list(range(6)) and len(set(dataset.keys)) == 6


def main():
    warnings.simplefilter("always")
    start_loopback()
    with contextlib.ExitStack() as stack:
        if shutil.which("minio"):
            (FOLDER / "minio").mkdir()
            server = stack.enter_context(minio(FOLDER / "minio"))
            os.environ.update(client_environment(server.endpoint, FOLDER))
            os.environ["AWS_CA_BUNDLE"] = os.environ["SSL_CERT_FILE"] = str(server.certificate)
        stack.enter_context(two_nodes())
        a_dead_job_leaves_no_dataset(FOLDER / "rows")
        print("dead job", flush=True)
        nodes = rows_survive_deaths(FOLDER / "rows", "a") | a_plan_survives_deaths(
            FOLDER / "plan", "b"
        )
        assert len(nodes) == 2
        assert len(list((FOLDER / "rows").iterdir())) == 5
        print("folder", flush=True)
        if shutil.which("minio"):
            rows_survive_deaths("s3://bucket/rows/", "c")
            a_plan_survives_deaths("s3://bucket/plan", "d")
            print("bucket", flush=True)
        tensors_and_numbered_rows(FOLDER / "tensors")
        print("tensors", flush=True)


if __name__ == "__main__":
    main()
