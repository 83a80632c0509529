"""LitData and MosaicML Streaming on imagenet-train's recipe, for object_storage.py.

usage: streaming_peers.py litdata|mosaic pack LIST FOLDER
       streaming_peers.py litdata|mosaic epoch URL CACHE

Both keep the JPEGs' bytes in chunks of 64 MiB. They decode with torchvision's own decoder and work
on uint8 tensors, which is its fastest way.
"""

import json
import os
import random
import resource
import sys
import time
from pathlib import Path
from typing import Any

# Otherwise LitData asks the internet for its newest version.
os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"

import torch
from common import BATCH
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms import v2

WORKERS = 2
RECIPE = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])


def to_sample(stored: dict[str, Any]) -> tuple[torch.Tensor, int]:
    file = torch.frombuffer(bytearray(stored["image"]), dtype=torch.uint8)
    return RECIPE(decode_jpeg(file, ImageReadMode.RGB)), stored["label"]


def stored_sample(line: str) -> dict[str, Any]:
    path, label = line.rsplit(" ", 1)
    return {"image": Path(path).read_bytes(), "label": int(label)}


def pack(peer: str, listing: str, folder: str) -> None:
    lines = Path(listing).read_text().splitlines()
    random.Random(0).shuffle(lines)
    if peer == "litdata":
        from litdata.streaming.writer import BinaryWriter

        os.mkdir(folder)
        chunks = BinaryWriter(folder, chunk_bytes=64 << 20)
        for number, line in enumerate(lines):
            chunks[number] = stored_sample(line)
        chunks.done()
        chunks.merge()
        return
    from streaming import MDSWriter

    with MDSWriter(out=folder, columns={"image": "bytes", "label": "int"}) as shards:
        for line in lines:
            shards.write(stored_sample(line))


def litdata_loader(url: str, cache: str) -> Any:
    import litdata

    dataset = litdata.StreamingDataset(
        url,
        cache_dir=cache,
        shuffle=True,
        transform=to_sample,
        storage_options={"endpoint_url": os.environ["AWS_ENDPOINT_URL"]},
    )
    return litdata.StreamingDataLoader(dataset, batch_size=BATCH, num_workers=WORKERS)


def mosaic_loader(url: str, cache: str) -> Any:
    import streaming

    class Images(streaming.StreamingDataset):  # type: ignore[misc]
        def __getitem__(self, index: int) -> Any:
            return to_sample(super().__getitem__(index))

    # Its default mixes 262,144 samples, which here would fetch everything before the first batch.
    # This block holds about as many bytes as Stoker's window.
    dataset = Images(
        remote=url, local=cache, shuffle=True, shuffle_block_size=8192, batch_size=BATCH
    )
    return streaming.StreamingDataLoader(dataset, batch_size=BATCH, num_workers=WORKERS)


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def epoch(peer: str, url: str, cache: str) -> None:
    torch.set_num_threads(1)
    __import__("litdata" if peer == "litdata" else "streaming")  # its import is not timed
    start, cpu_before = time.perf_counter(), cpu_seconds()
    samples, first_batch = 0, None
    for images, _ in (litdata_loader if peer == "litdata" else mosaic_loader)(url, cache):
        first_batch = first_batch or time.perf_counter() - start
        samples += len(images)
    figures = {
        "images_per_second": samples / (time.perf_counter() - start),
        "first_batch_seconds": first_batch,
        "cpu_microseconds_per_sample": (cpu_seconds() - cpu_before) / samples * 1e6,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    {"pack": pack, "epoch": epoch}[sys.argv[2]](sys.argv[1], *sys.argv[3:])
