"""Epochs straight from S3, beside a local copy, LitData and MosaicML Streaming.

The server is MinIO over TLS, behind a relay that holds each reply back for 30 ms and lets a
connection carry 90 MB/s. Both run on the same CPUs as the loaders.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import servers
from common import bench, jpegs_in, pack, print_table, use_cpus, write_list

PEERS = {"litdata": "LitData", "mosaic": "MosaicML Streaming"}
WORKERS = 2
Figures = dict[str, Any]


def peer(*arguments: object) -> str:
    script = Path(__file__).with_name("streaming_peers.py")
    return subprocess.check_output([sys.executable, "-B", script, *map(str, arguments)], text=True)


def prepare(options: argparse.Namespace, scratch: Path, minio: servers.Minio) -> None:
    listing = write_list(jpegs_in(options.images), options.samples, scratch / "list.txt")
    (scratch / "stoker").mkdir()
    pack(listing, scratch / "stoker/train.lmdb", "--shuffle")
    for name in ["stoker", *options.peers]:
        if name != "stoker":
            peer(name, "pack", listing, scratch / name)
        for file in (scratch / name).iterdir():
            minio.put(f"bucket/{name}/{file.name}", file)
        if name != "stoker":
            shutil.rmtree(scratch / name)


def stoker_epoch(dataset: Any, order: str = "blocks") -> Figures:
    figures = bench(dataset, "--order", order, workers=WORKERS)
    return figures | {"waiting": figures["fetch_wait_seconds"] / (WORKERS * figures["seconds"])}


def contenders(options: argparse.Namespace, scratch: Path) -> list[tuple[str, bool, Any]]:
    """Each one's name, whether it starts with an empty cache, and what runs its epoch."""
    url, cache = "s3://bucket/stoker/", scratch / "cache"

    def with_small_cache() -> Figures:
        os.environ["STOKER_DATA_CACHE_BYTES"] = str(local.stat().st_size // 4)
        figures = stoker_epoch(url)
        del os.environ["STOKER_DATA_CACHE_BYTES"]
        return figures

    def of_peer(name: str) -> Callable[[], Figures]:
        return lambda: json.loads(
            peer(name, "epoch", f"s3://bucket/{name}", cache).splitlines()[-1]
        )

    local = scratch / "stoker/train.lmdb"
    local_copy = ("Stoker, a local copy in memory", False, lambda: stoker_epoch(local))
    rows = [
        local_copy,
        ("Stoker, first epoch", True, lambda: stoker_epoch(url)),
        ("Stoker, second epoch", False, lambda: stoker_epoch(url)),
        ("Stoker, first epoch, a cache a quarter of the data", True, with_small_cache),
        ("Stoker, first epoch, full shuffle", True, lambda: stoker_epoch(url, "full")),
    ]
    for name in options.peers:
        rows.append((f"{PEERS[name]}, first epoch", True, of_peer(name)))
        rows.append((f"{PEERS[name]}, second epoch", False, of_peer(name)))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of JPEGs, which are repeated")
    parser.add_argument("--samples", type=int, default=36000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    options = parser.parse_args()
    use_cpus(WORKERS)
    with tempfile.TemporaryDirectory() as folder, servers.minio(Path(folder, "minio")) as minio:
        scratch = Path(folder)
        relay = servers.Distance(minio.port, 0.03, 90e6)
        endpoint = f"https://127.0.0.1:{relay.port}"
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(servers.client_environment(endpoint, scratch), S3_ENDPOINT_URL=endpoint)
        os.environ["AWS_DEFAULT_REGION"] = servers.REGION  # boto3 reads only this one
        os.environ.update(dict.fromkeys(["AWS_CA_BUNDLE", "SSL_CERT_FILE"], str(minio.certificate)))
        prepare(options, scratch, minio)
        size = (scratch / "stoker/train.lmdb").stat().st_size

        results: dict[str, list[Figures]] = {}
        for _ in range(options.rounds):
            for name, starts_empty, epoch in contenders(options, scratch):
                if starts_empty:
                    shutil.rmtree(scratch / "cache", ignore_errors=True)
                os.sync()
                before = relay.bytes_sent
                figures = epoch() | {"fetched": (relay.bytes_sent - before) / size}
                results.setdefault(name, []).append(figures)

    columns = {
        "images/s": ("images_per_second", "{:,.0f}"),
        "First batch, s": ("first_batch_seconds", "{:.2f}"),
        "CPU a sample, us": ("cpu_microseconds_per_sample", "{:,.0f}"),
        "Fetched / size": ("fetched", "{:.3f}"),
        "Workers wait": ("waiting", "{:.1%}"),
    }

    def cell(rounds: list[Figures], key: str, form: str) -> str:
        return (
            form.format(statistics.median(one[key] for one in rounds)) if key in rounds[0] else ""
        )

    print(f"{options.samples:,} images, {size / 1e9:.1f} GB; medians of {options.rounds} rounds\n")
    rows = [
        [name, *(cell(runs, *how) for how in columns.values())] for name, runs in results.items()
    ]
    print_table(["Loader", *columns], rows)


if __name__ == "__main__":
    main()
