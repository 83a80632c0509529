"""Packing on many workers: through a PackJob alone, and on a real Ray."""

import importlib.util
import pickle
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from packing import records_of
from ray_nodes import ISOLATED, can_isolate
from source_files import JPEG

import stoker

pyarrow = pytest.importorskip("pyarrow")


def rows(*labels, **others):
    return pyarrow.table({"image": [JPEG] * len(labels), "label": labels, **others})


def test_two_nodes_of_ray_pack_each_record_once_although_workers_die(tmp_path):
    if not importlib.util.find_spec("ray"):
        pytest.skip("ray is not installed")
    if not can_isolate():
        pytest.skip("no network namespace can be made here, and Ray is not run without one")
    command = [*ISOLATED, sys.executable, ROOT / "tests/python/on_ray.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-6000:]
    assert {"dead job", "folder", "tensors"} <= set(done.stdout.splitlines())
    if not shutil.which("minio"):
        pytest.skip("the folder has passed, but MinIO is not installed for the bucket")
    assert "bucket" in done.stdout.splitlines()


def test_a_pickled_job_packs_a_source_as_one_pack_does(shapes, tmp_path):
    job = stoker.PackJob(shapes, tmp_path / "parts", 3, split="val")
    entries = [pickle.loads(pickle.dumps(job)).pack_part(number) for number in (2, 0, 1)]
    with pytest.raises(stoker.DataError, match="shard 1/3 is missing"):
        job.finish(entries[:2])
    for open_it in stoker.Dataset, stoker.write_manifest:
        with pytest.raises(stoker.DataError, match="still running, or has died"):
            open_it(tmp_path / "parts")
    job.finish(entries)
    assert records_of(tmp_path / "parts") == records_of(shapes / "val.lmdb")
    with pytest.raises(stoker.Error, match="already holds part-00000000.lmdb"):
        stoker.PackJob(shapes, tmp_path / "parts", 3, split="val")
    assert len(stoker.Dataset(tmp_path / "parts")) > 0


def test_every_part_has_the_samples_fields_and_classes(tmp_path):
    job = stoker.PackJob(rows("b", "a", size=[1.5, 2]), tmp_path)
    job.finish([job.pack_part(7, rows("b", size=[None])), job.pack_part(3, rows("a", size=[3]))])
    dataset = stoker.Dataset(tmp_path)
    assert (dataset.classes, dataset.targets, dataset.keys) == (["a", "b"], [0, 1], ["3/0", "7/0"])
    assert dataset.column("size").tolist() == [3.0, None]


@pytest.mark.parametrize(
    ("part", "message"),
    [(rows("c"), "list all the classes"), (rows("a", more=[1]), "it has 'more'")],
)
def test_what_the_sample_lacks_is_refused_and_never_skipped(part, message, tmp_path):
    job = stoker.PackJob(rows("b", "a"), tmp_path, on_error="skip")
    with pytest.raises(stoker.DataError, match=message):
        job.pack_part(0, part)


def test_a_job_finishes_only_with_all_of_its_own_parts(tmp_path):
    job = stoker.PackJob(rows(1), tmp_path)
    entries = [job.pack_part(number, rows(number)) for number in range(2)]
    with pytest.raises(stoker.UsageError, match="no entry for part-00000001"):
        job.finish(entries[:1])
    with pytest.raises(stoker.UsageError, match="given twice"):
        job.finish([*entries, entries[0]])
    (tmp_path / "part-00000001.lmdb").unlink()
    with pytest.raises(stoker.Error, match="all workers see this folder"):
        job.finish(entries)
    later = stoker.PackJob(rows(1), tmp_path)
    assert not list(tmp_path.glob("*.lmdb"))
    with pytest.raises(stoker.Error, match="another has taken the folder"):
        job.finish(entries)
    later.finish([later.pack_part(0, rows(5))])
    assert stoker.Dataset(tmp_path).targets == [5]
