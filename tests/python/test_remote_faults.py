"""Stores that fail or stall, and processes that fork or die while they fetch."""

import collections
import json
import os
import random
import struct
import threading
import time
import warnings

import pytest
from mock_store import s3_error

import stoker
from storage import (
    BLOCKS,
    batches,
    digest,
    interrupt_when_told,
    loader_of,
    output_of,
    start_python,
    wait_until,
)

URL = "s3://bucket/parts/"
RANK = """
loader = loader_of(sys.argv[1], rank=int(sys.argv[2]), world_size=4, blocks=BLOCKS, epochs=2)
print([digest(batch) for epoch in range(2) for batch in loader])
"""


def test_four_ranks_get_the_local_batches_whatever_fails(store, noise, tmp_path, monkeypatch):
    limit = os.path.getsize(noise / "all.lmdb") // 4
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", str(limit))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{store.url}/keys")
    chance, faults, lock = random.Random(1), collections.Counter(), threading.Lock()
    kinds = ["503", "reset", "short", "stall", "expired"]

    def misbehave(request):
        with lock:
            if request.path == "/keys":
                key = f"key{len(store.secrets)}"
                store.secrets[key] = "hush"
                return 200, {}, json.dumps({"AccessKeyId": key, "SecretAccessKey": "hush"}).encode()
            if chance.random() >= 0.1:
                return None
            fault = kinds[faults.total() % len(kinds)]
            faults[fault] += 1
            if fault == "expired":
                store.expired.update(store.secrets)
            return s3_error(503, "SlowDown") if fault == "503" else fault

    def chunks():
        return [path for path in (tmp_path / "cache").rglob("*-*") if path.is_file()]

    store.intercept = misbehave
    for megabytes in (1, 3):
        doomed = [start_python(RANK, URL, rank) for rank in range(4)]
        wait_until(lambda least=megabytes: sum(c.stat().st_size >> 20 for c in chunks()) >= least)
        for process in doomed:
            process.kill()
            process.communicate()
    ranks = [start_python(RANK, URL, rank) for rank in range(4)]
    for rank, process in enumerate(ranks):
        assert output_of(process) == output_of(start_python(RANK, noise / "parts", rank))
    assert set(faults) == set(kinds) and sum(chunk.stat().st_size for chunk in chunks()) <= limit
    print(f"faults: {len(store.requests)} requests, 8 ranks killed, {dict(faults)}")


def test_after_a_timeout_the_same_batch_comes_again(store, noise, monkeypatch):
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "0")
    options = {"blocks": BLOCKS, "read_ahead_bytes": 0, "on_error": "skip", "read_timeout": 1}
    loader = loader_of(URL, **options)
    loop = iter(loader)
    got = [digest(next(loop))]
    store.intercept = lambda _: s3_error(503, "SlowDown")
    with pytest.raises(stoker.ReadError, match=r"record \d+: .*status 503.*raise read_timeout"):
        got.extend(map(digest, loop))
    store.intercept = lambda _: None
    assert got + list(map(digest, loop)) == batches(noise / "parts", blocks=BLOCKS)
    assert loader.stats().skipped == []


@pytest.mark.parametrize(
    ("headers", "refusals"), [({"Retry-After": 1}, 1), ({"RateLimit": '"resolvers";r=0;t=1'}, 7)]
)
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(store, headers, refusals):
    times = []

    def busy_at_first(_):
        times.append(time.monotonic())
        return len(times) <= refusals and (429, headers, b"")

    store.intercept = busy_at_first
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the long wait
        assert len(stoker.Dataset("s3://bucket/all.lmdb")) == 400
    assert times[refusals] - times[0] >= refusals


def test_a_pause_of_an_hour_is_refused_at_once(store):
    store.intercept = lambda _: (503, {"Retry-After": 3600}, b"")
    with pytest.raises(stoker.ReadError, match="asks for 3600 s.*status 503"):
        stoker.Dataset("s3://bucket/all.lmdb")
    assert len(store.requests) == 1


def test_a_server_that_is_not_there_is_named(store):
    url = f"{store.url}/web/all.lmdb?sig=hush"
    store.__exit__()
    with pytest.raises(stoker.ReadError, match=r"all\.lmdb: .*127\.0\.0\.1.*onnect"):
        stoker.Dataset(url, read_timeout=0.5)


@pytest.mark.parametrize(
    "call",
    [
        "stoker.Dataset(sys.argv[1])",
        "dataset[200]",
        "stoker.stats(dataset)",
        "batches(dataset)",
        "batches(dataset, workers=0)",
    ],
)
def test_ctrl_c_and_exit_do_not_wait_for_a_store(store, call):
    code = f"""
dataset = stoker.Dataset(sys.argv[1])
print(flush=True); input(); print(flush=True)
try:
    {call}
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""
    process = start_python(code, URL)
    process.stdout.readline()
    store.intercept = lambda _: "stall"
    print(file=process.stdin, flush=True)
    assert interrupt_when_told(process) == "interrupted"
    output_of(process)


def test_children_that_are_forked_in_mid_fetch_read_for_themselves(store, noise, monkeypatch):
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "5e6")
    code = """
remote, local = map(stoker.Dataset, sys.argv[1:])
loader, got = loader_of(remote, blocks=BLOCKS, read_ahead_bytes=1 << 18), []
for number, batch in enumerate(loader):
    got.append(digest(batch))
    if number % 4 == 0 and os.fork() == 0:
        signal.alarm(100)
        os._exit(any(remote.record(i) != local.record(i) for i in range(number, 400, 40)))
assert [os.wait()[1] for _ in range(10)] == [0] * 10
print(got)
"""
    output = output_of(start_python(code, URL, noise / "parts"))
    assert output == f"{batches(noise / 'parts', blocks=BLOCKS)}\n"


def test_a_page_of_the_tree_that_came_damaged_is_fetched_again(store, noise, monkeypatch):
    monkeypatch.setenv("STOKER_DATA_CACHE_BYTES", "0")
    sound, tag = store.files["/web/all.lmdb"]
    newest = max((0, 4096), key=lambda meta: struct.unpack_from("<Q", sound, meta + 144))
    root = 4096 * struct.unpack_from("<Q", sound, newest + 128)[0]
    damaged = bytearray(sound)
    damaged[root + struct.unpack_from("<H", sound, root + 16)[0]] ^= 64  # its first child's number
    store.files["/web/all.lmdb"] = bytes(damaged), tag
    dataset = stoker.Dataset(f"{store.url}/web/all.lmdb")
    store.files["/web/all.lmdb"] = sound, tag
    assert batches(dataset, 3, seed=0) == batches(noise / "all.lmdb", 3, seed=0)
