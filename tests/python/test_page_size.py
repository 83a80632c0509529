"""Kernels with pages of 64 KiB, as on Grace."""

import subprocess

import lmdb
from conftest import run, shimmed

LARGE_PAGES = {"page_bytes": 65536}


def test_a_packed_file_is_the_same(source, tmp_path):
    run("folder2lmdb", source, tmp_path / "usual.lmdb")
    run("folder2lmdb", source, tmp_path / "large.lmdb", env=shimmed(tmp_path, **LARGE_PAGES))
    assert (tmp_path / "large.lmdb").read_bytes() == (tmp_path / "usual.lmdb").read_bytes()


def test_a_file_that_has_larger_pages_opens(shapes, tmp_path):
    dump = subprocess.check_output(["mdb_dump", "-n", shapes / "val.lmdb"])
    path = tmp_path / "large.lmdb"
    subprocess.run(
        ["mdb_load", "-n", path], input=dump, env=shimmed(tmp_path, **LARGE_PAGES), check=True
    )
    with lmdb.open(str(path), subdir=False, lock=False, readonly=True) as database:
        assert database.stat()["psize"] == 32768
    assert "all sound" in run("stoker", "verify", path).stdout
