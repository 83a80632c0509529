"""Packing in many shards and on Ray, opening many parts, and orders of many records."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
from common import alternate, jpegs_in, pack, print_table, run, use_cpus, write_list
from PIL import Image
from ray_nodes import ISOLATED, two_nodes
from servers import client_environment

import stoker

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/python"))
from mock_store import MockStore  # noqa: E402

BILLION = 10**9
# A rank prints the time of its first batch, and what it has gained by then and at its peak.
RANK = """
import json, os, re, sys, time, numpy, stoker
def status(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
before, start = status("RssAnon"), time.time()
dataset = stoker.Dataset(sys.argv[1])
loader = eval(sys.argv[2])
next(iter(loader))
end, peak = time.time(), status("VmHWM") - status("RssFile")
print(json.dumps([start, end, status("RssAnon") - before, peak - before]), flush=True)
os._exit(0)
"""


def first_batch(path: object, loader: str, environment: dict[str, str]) -> list[float]:
    command = [sys.executable, "-c", RANK, str(path), loader]
    return list(json.loads(subprocess.check_output(command, env={**os.environ, **environment})))


def write_folders(files: Sequence[Path], count: int, folder: Path) -> None:
    for i in range(count):
        (folder / f"class{i * 100 // count:02}").mkdir(parents=True, exist_ok=True)
        (folder / f"class{i * 100 // count:02}/{i:06}.jpg").symlink_to(files[i % len(files)])


def write_tars(files: Sequence[Path], count: int, folder: Path) -> None:
    folder.mkdir()
    label = folder.with_suffix(".cls")
    label.write_text("7")
    for start in range(0, count, 2500):
        with tarfile.open(folder / f"shard-{start:06}.tar", "w") as tar:
            for i in range(start, min(start + 2500, count)):
                tar.add(label, f"{i:06}.cls")
                tar.add(files[i % len(files)], f"{i:06}.jpg")


def write_parquet(files: Sequence[Path], count: int, folder: Path) -> None:
    """Its row groups have 100 rows, as Hugging Face's do."""
    folder.mkdir()
    for start in range(0, count, 1000):
        numbers = range(start, min(start + 1000, count))
        images = [files[i % len(files)].read_bytes() for i in numbers]
        table = pyarrow.table({"image": images, "label": [i % 100 for i in numbers]})
        pyarrow.parquet.write_table(
            table, folder / f"{start:06}.parquet", row_group_size=100, use_dictionary=False
        )


def bytes_read_by(work: Callable[[], object]) -> int:
    def so_far() -> int:
        return int(re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())[0])

    before = so_far()
    work()
    return so_far() - before


def pack_shards(plan: Path, output: Path) -> None:
    for shard in range(100):
        stoker.pack(plan, f"{output}/", shard=(shard, 100), index=False)


def shares(files: Sequence[Path], scratch: Path) -> None:
    rows = []
    for name, write in [
        ("Class folders", write_folders),
        ("WebDataset", write_tars),
        ("Parquet", write_parquet),
    ]:
        source, plan, output = scratch / "source", scratch / "plan.json", scratch / "parts"
        write(files, 10_000, source)
        size = sum(file.stat().st_size for file in source.rglob("*.*"))
        planning = bytes_read_by(partial(stoker.probe, source))
        plan.write_text(json.dumps(stoker.probe(source)))
        packing = bytes_read_by(partial(pack_shards, plan, output))
        if len(stoker.Dataset(output)) != 10_000:
            raise SystemExit(f"{name}: the shards have lost records")
        rows.append([name, f"{planning / size:.3f}x", f"{packing / size:.3f}x"])
        shutil.rmtree(source)
        shutil.rmtree(output)
    print_table(["Source", "Read for the plan", "Read by 100 shards together"], rows)


def open_remotely(part: Path, count: int, loader: str, scratch: Path) -> list[float]:
    """The seconds, the requests and the bytes of memory up to the first batch."""
    with tempfile.TemporaryDirectory(dir=scratch) as name, MockStore() as store:
        folder = Path(name)
        store.put("/part", part)
        for number in range(count):
            (folder / f"{number:05}.lmdb").hardlink_to(part)
            store.files[f"/bucket/parts/{number:05}.lmdb"] = store.files["/part"]
        run("stoker", "manifest", folder)
        store.put("/bucket/parts/stoker-manifest.json", folder / "stoker-manifest.json")
        times: list[float] = []

        def delay(_request: Any) -> None:
            times.append(time.time())
            time.sleep(0.03)

        store.intercept = delay
        rounds = []
        for number in range(3):
            environment = client_environment(store.url, folder / str(number))
            start, end, gained, _ = first_batch("s3://bucket/parts/", loader, environment)
            rounds.append([end - start, sum(start <= one <= end for one in times), gained])
        return [statistics.median(column) for column in zip(*rounds, strict=True)]


def opening(files: Sequence[Path], scratch: Path) -> None:
    rows = []
    for records, rank, world in [(4, 0, 1), (4, 3, 8), (1000, 0, 1), (1000, 3, 8)]:
        part = pack(write_list(files, records, scratch / "list.txt"), scratch / "part.lmdb")
        loader = (
            "stoker.Loader(dataset, 'imagenet-train', 32, blocks=stoker.BlockOrder(), "
            f"rank={rank}, world_size={world}, tensors='numpy')"
        )
        row = [f"{records:,} images, on {'one rank' if world == 1 else f'one of {world} ranks'}"]
        for count in 1000, 10_000:
            seconds, requests, gained = open_remotely(part, count, loader, scratch)
            row.append(f"{seconds:.2f} s, {requests:.0f} requests, {gained / 2**20:.0f} MiB")
        rows.append(row)
    print_table(["Each part has", "1,000 parts", "10,000 parts"], rows)


def orders(_files: Sequence[Path], scratch: Path) -> None:
    Image.new("RGB", (8, 6)).save(scratch / "tiny.jpg")
    pack(write_list([scratch / "tiny.jpg"], 100_000, scratch / "list.txt"), scratch / "tiny.lmdb")
    sizes = 4_000_000, 40_000_000
    for size in sizes:
        (scratch / str(size)).mkdir()
        for number in range(size // 100_000):
            (scratch / f"{size}/{number:03}.lmdb").hardlink_to(scratch / "tiny.lmdb")
        run("stoker", "manifest", scratch / str(size))
    rows = []
    for name, arguments in [
        ("A full shuffle", "dataset"),
        ("Block order", "dataset, blocks=stoker.BlockOrder(lanes=4096)"),
        ("`class_balanced_weights()`", "dataset, weights=stoker.class_balanced_weights(dataset)"),
        ("`indices`", "dataset, indices=numpy.arange(len(dataset))"),
        ("A subset", "dataset.subset(numpy.arange(len(dataset)))"),
        ("`aspect_buckets`", "dataset, aspect_buckets=2"),
    ]:
        loader = (
            f"stoker.Loader({arguments}, batch_size=32, shuffle=True, rank=5, world_size=4096, "
            "tensors='numpy')"
        )
        figures = []
        for size in sizes:
            alone = {"STOKER_MEMORY_CACHE_BYTES": "0"}
            rounds = [first_batch(scratch / str(size), loader, alone) for _ in range(3)]
            columns = zip(*([end - start, *rest] for start, end, *rest in rounds), strict=True)
            figures.append([statistics.median(column) for column in columns])
        slopes = [
            (large - small) / (sizes[1] - sizes[0]) for small, large in zip(*figures, strict=True)
        ]
        seconds, kept, peak = (
            large + max(slope, 0) * (BILLION - sizes[1])
            for large, slope in zip(figures[1], slopes, strict=True)
        )
        rows.append(
            [
                name,
                *(f"{one[0]:.2f} s, {one[1] / 2**20:.0f} MiB" for one in figures),
                f"{seconds:.0f} s, {kept / 1e9:.1f} GB, {peak / 1e9:.1f} GB at the peak",
            ]
        )
    print_table(["Order", "4 million records", "40 million", "A billion, worked out"], rows)


def on_ray(files: Sequence[Path], scratch: Path) -> None:
    count, output = 30_000, scratch / "output"
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # for Parquet
    write_folders(files, count, scratch / "folders")
    write_parquet(files, count, scratch / "parquet")

    def rate(work: Callable[[], object]) -> Callable[[], float]:
        def timed() -> float:
            start = time.monotonic()
            work()
            seconds = time.monotonic() - start
            if len(stoker.Dataset(output)) != count:
                raise SystemExit("the pack has lost records")
            shutil.rmtree(output)
            return count / seconds

        return timed

    def with_ray(source: Callable[[Any], Any]) -> float:
        with two_nodes():
            import ray

            return rate(lambda: stoker.ray.write(source(ray.data), output))()

    def of_paths(data: Any) -> Any:
        paths = sorted((scratch / "folders").rglob("*.jpg"))
        table = pyarrow.table(
            {"image": list(map(str, paths)), "label": [int(one.parent.name[-2:]) for one in paths]}
        )
        return data.from_arrow([table.slice(start, 2500) for start in range(0, count, 2500)])

    rows = []
    for name, folder, source in [
        ("A Ray dataset of paths", "folders", of_paths),
        ("A plan of class folders", "folders", lambda _: scratch / "folders"),
        ("A plan of Parquet files", "parquet", lambda _: scratch / "parquet"),
        (
            "`ray.data.read_parquet()`",
            "parquet",
            lambda data: data.read_parquet(str(scratch / "parquet")),
        ),
    ]:
        alone = rate(partial(run, "folder2lmdb", scratch / folder, output / "all.lmdb"))
        own, shared = alternate(alone, partial(with_ray, source), rounds=3)
        rows.append([name, f"{own:,.0f}", f"{shared:,.0f}", f"{shared / own:.0%}"])
    print_table(["Source", "`folder2lmdb`, images/s", "Ray", "Share"], rows)


def main() -> None:
    sections = {"shares": shares, "opening": opening, "orders": orders, "ray": on_ray}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    arguments = parser.parse_args()
    use_cpus(2)
    for name in arguments.only:
        if name == "ray" and os.getpid() != 1:
            command = [*ISOLATED, sys.executable, __file__, arguments.images, "--only", "ray"]
            subprocess.run(command, check=True)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            sections[name](jpegs_in(arguments.images), Path(scratch))


if __name__ == "__main__":
    main()
