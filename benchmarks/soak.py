"""Runs one loader for a long time on a store that keeps failing, and resumes it again and again.

It fails if a batch is not that of a local copy, or if memory, threads or descriptors keep growing.
"""

import argparse
import multiprocessing
import os
import random
import re
import statistics
import sys
import tempfile
import time
import warnings
import zlib
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from common import MIB, jpegs_in, print_table, run, write_list
from servers import client_environment

import stoker

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/python"))
from mock_store import MockStore, s3_error  # noqa: E402

PARTS = 16
PERIODS = 6


def serve(folder: Path, parent: Connection) -> None:
    """One reply in twenty fails, and all do for 4 seconds in each minute."""
    faults = [s3_error(503, "SlowDown"), "reset", "short", "stall"]
    start = time.monotonic()

    def fault_for(_request: Any) -> Any:
        if (time.monotonic() - start) % 60 > 56:
            return "reset"
        return random.choices(faults, [3, 3, 3, 1])[0] if random.random() < 0.05 else None

    with MockStore() as store:
        for file in folder.iterdir():
            store.put(f"/bucket/parts/{file.name}", file)
        store.intercept = fault_for
        parent.send(store.url)
        while not parent.poll(1):
            store.requests.clear()


def usage() -> list[float]:
    status = Path("/proc/self/status").read_text()
    memory, threads = (
        int(re.findall(rf"{name}:\s*(\d+)", status)[0]) for name in ("RssAnon", "Threads")
    )
    return [memory * 1024 / MIB, threads, len(os.listdir("/proc/self/fd"))]


def digest(batch: stoker.Batch) -> int:
    return zlib.crc32(batch.images.tobytes(), zlib.crc32(batch.labels.tobytes()))


def soak(parts: Path, seconds: float) -> list[list[float]]:
    """Returns a row of figures for each period."""
    options: dict[str, Any] = {"seed": 0, "tensors": "numpy", "workers": 2}
    options["blocks"] = stoker.BlockOrder(window_bytes=32 * MIB, lanes=8, allow_sorted=True)
    remote = stoker.Loader("s3://bucket/parts/", "imagenet-train", 32, read_timeout=3, **options)
    local = stoker.Loader(parts, "imagenet-train", 32, **options)
    rows = []
    for _ in range(PERIODS):
        end, samples = time.monotonic() + seconds / PERIODS, []
        batches = resumes = failures = 0
        while time.monotonic() < end:
            state = remote.state_dict()
            for loader in remote, local:
                loader.load_state_dict(state)
            resumes += 1
            loop, expected = iter(remote), iter(local)
            for _ in range(random.randint(2, 60)):
                try:
                    batch = next(loop, None)
                except stoker.ReadError:
                    failures += 1
                    continue
                if batch is None:
                    break
                if digest(batch) != digest(next(expected)):
                    raise SystemExit(f"a batch of epoch {batch.epoch} is not the local copy's")
                batches += 1
                time.sleep(0.1)
                samples.append(usage())
        medians = [statistics.median(column) for column in zip(*samples, strict=True)]
        rows.append([batches, resumes, failures, *medians])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        listing = write_list(jpegs_in(arguments.images), 4000, scratch / "list.txt")
        for part in range(PARTS):
            run("folder2lmdb", listing, f"{scratch}/parts/", "--shard", f"{part}/{PARTS}")
        run("stoker", "manifest", scratch / "parts")
        own_end, servers_end = multiprocessing.Pipe()
        server = multiprocessing.Process(
            target=serve, args=[scratch / "parts", servers_end], daemon=True
        )
        server.start()
        os.environ.update(client_environment(own_end.recv(), scratch))
        os.environ["STOKER_DATA_CACHE_BYTES"] = str(128 * MIB)
        rows = soak(scratch / "parts", 60 * arguments.minutes)
    print_table(
        ["Period", "Batches", "Resumes", "`ReadError`s", "MiB", "Threads", "Descriptors"],
        [[number, *(f"{one:,.0f}" for one in row)] for number, row in enumerate(rows, 1)],
    )
    # The first period fills the caches.
    for column, what in enumerate(["memory", "threads", "descriptors"], 3):
        if rows[-1][column] > 1.15 * max(rows[1][column], rows[2][column]) + 2:
            raise SystemExit(f"the {what} did not stay level")


if __name__ == "__main__":
    main()
