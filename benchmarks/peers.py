"""One peer loader in a process of its own, which contest.py drives.

usage: peers.py NAME LIST_FILE WORKERS

Unless it is named for another recipe, a peer shuffles, takes a random-resized crop of 224, flips
half, and makes batches of 64. For each line of standard input, this runs an epoch and prints its
images/s.
"""

import io
import json
import os
import pickle
import random
import sys
import tarfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import BATCH
from PIL import Image
from torchvision.transforms import v2

Epoch = Callable[[], int]


@dataclass
class Job:
    files: list[str]
    workers: int
    scratch: Path

    consume: Callable[[], None] = lambda: None

    def read(self, index: int) -> bytes:
        return Path(self.files[index]).read_bytes()


@dataclass
class Samples:
    job: Job
    image: Callable[[int], Any]

    def __len__(self) -> int:
        return len(self.job.files)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.image(index), index


def open_rgb(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data)).convert("RGB")


def stock_loader(job: Job, sample: Callable[[int], Any], collate: Any = None) -> Any:
    return torch.utils.data.DataLoader(
        Samples(job, sample),
        BATCH,
        shuffle=True,
        num_workers=job.workers,
        persistent_workers=True,
        multiprocessing_context="fork",
        collate_fn=collate,
    )


def data_loader(job: Job, decode: Callable[[int], Any]) -> Epoch:
    steps = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.PILToTensor()])
    loader = stock_loader(job, lambda index: steps(decode(index)))

    def epoch() -> int:
        count = 0
        for images, _ in loader:
            count += len(images)
            job.consume()
        return count

    return epoch


def pytorch_files(job: Job) -> Epoch:
    return data_loader(job, lambda index: open_rgb(job.read(index)))


def pytorch_torchvision(job: Job) -> Epoch:
    from torchvision.io import decode_image

    return data_loader(job, lambda index: decode_image(job.files[index], "RGB"))


def pytorch_lmdb(job: Job) -> Epoch:
    import lmdb

    path = str(job.scratch / "pickled.lmdb")
    with lmdb.open(path, map_size=1 << 38) as database, database.begin(write=True) as writing:
        for index in range(len(job.files)):
            writing.put(b"%d" % index, pickle.dumps((job.read(index), index)))
    reader = lmdb.open(path, readonly=True, lock=False, readahead=False)

    def decode(index: int) -> Image.Image:
        with reader.begin() as reading:
            return open_rgb(pickle.loads(reading.get(b"%d" % index) or b"")[0])

    return data_loader(job, decode)


def dali(job: Job) -> Epoch:
    from nvidia.dali import fn, pipeline_def, types

    @pipeline_def(batch_size=BATCH, num_threads=job.workers, device_id=None)
    def graph() -> tuple[Any, Any]:
        encoded, labels = fn.readers.file(files=job.files, random_shuffle=True)
        crops = fn.decoders.image_random_crop(
            encoded,
            device="cpu",
            output_type=types.RGB,
            random_area=[0.08, 1],
            random_aspect_ratio=[3 / 4, 4 / 3],
        )
        return fn.flip(fn.resize(crops, size=[224, 224]), horizontal=fn.random.coin_flip()), labels

    return dali_epochs(job, graph())


def dali_epochs(job: Job, pipeline: Any) -> Epoch:
    pipeline.build()
    return lambda: sum(len(pipeline.run()[0]) for _ in range(len(job.files) // BATCH))


def ffcv(job: Job, keep_bytes: bool, **storage: object) -> Epoch:
    from ffcv import fields, loader, transforms, writer

    def image(index: int) -> Image.Image:
        if keep_bytes:  # FFCV has no option for this, so its encoder is made to return the file
            fields.rgb_image.encode_jpeg = lambda *_: np.frombuffer(job.read(index), np.uint8)
        return open_rgb(job.read(index))

    path = str(job.scratch / f"{os.getpid()}.beton")
    schema = {"image": fields.RGBImageField(**storage), "label": fields.IntField()}
    writer.DatasetWriter(
        path, schema, page_size=1 << 25, num_workers=job.workers
    ).from_indexed_dataset(Samples(job, image))
    crop = fields.rgb_image.RandomResizedCropRGBImageDecoder((224, 224))
    pipelines = {
        "image": [crop, transforms.RandomHorizontalFlip(), transforms.ToTensor()],
        "label": [fields.basics.IntDecoder(), transforms.ToTensor()],
    }
    batches = loader.Loader(
        path, BATCH, num_workers=job.workers, order=loader.OrderOption.RANDOM, pipelines=pipelines
    )
    return lambda: sum(len(images) for images, _ in batches)


def spdl(job: Job) -> Epoch:
    import spdl.io
    from spdl.pipeline import PipelineBuilder

    def decode(path: str) -> Any:
        packets = spdl.io.demux_image(path)
        shape = torch.empty(1, 1, 1).expand(1, packets.height, packets.width)
        top, left, height, width = v2.RandomResizedCrop.get_params(shape, [0.08, 1], [3 / 4, 4 / 3])
        flip = "hflip," * random.getrandbits(1)
        steps = (
            f"crop={width}:{height}:{left}:{top},scale=224:224:flags=bilinear,{flip}format=rgb24"
        )
        return spdl.io.decode_packets(packets, filter_desc=steps)

    def epoch() -> int:
        pipeline = (
            PipelineBuilder()
            .add_source(random.sample(job.files, len(job.files)))
            .pipe(decode, concurrency=2 * job.workers)
            .aggregate(BATCH)
            .pipe(lambda frames: spdl.io.to_torch(spdl.io.convert_frames(frames)))
            .add_sink(3)
            .build(num_threads=job.workers)
        )
        with pipeline.auto_stop():
            return sum(len(images) for images in pipeline)

    return epoch


def turboloader(job: Job) -> Epoch:
    from turboloader import DataLoader

    path = job.scratch / "images.tar"
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for index in range(len(job.files)):
            member = tarfile.TarInfo(f"{index:08}.jpg")
            member.size = os.path.getsize(job.files[index])
            archive.addfile(member, io.BytesIO(job.read(index)))
    loader = DataLoader(
        str(path),
        BATCH,
        job.workers,
        shuffle=True,
        image_size=224,
        output_format="numpy_chw",
        train_aug=True,
        antialias=True,
    )
    return lambda: sum(len(batch[0]) for batch in loader)


def decoder(job: Job, tensors: bool) -> Callable[[int], Any]:
    from torchvision.io import decode_image

    return lambda index: (
        decode_image(job.files[index], "RGB") if tensors else open_rgb(job.read(index))
    )


def torchvision_v2(job: Job, tensors: bool) -> Epoch:
    """imagenet-train-v2. torchvision mixes only floats, so it ends as float32."""
    decode = decoder(job, tensors)
    steps = v2.Compose(
        [
            v2.RandomResizedCrop(176),
            v2.RandomHorizontalFlip(),
            v2.TrivialAugmentWide(interpolation=v2.InterpolationMode.BILINEAR),
            v2.PILToTensor(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
            v2.RandomErasing(0.1),
        ]
    )
    mix = v2.RandomChoice([v2.MixUp(alpha=0.2, num_classes=1000), v2.CutMix(num_classes=1000)])

    def collate(samples: list[Any]) -> Any:
        images, indices = torch.utils.data.default_collate(samples)
        return mix(images, indices % 1000)

    loader = stock_loader(job, lambda index: steps(decode(index)), collate)
    return lambda: sum(len(images) for images, _ in loader)


def torchvision_ssd(job: Job, tensors: bool, colour_last: bool = False) -> Epoch:
    from torchvision import tv_tensors

    coco = json.loads((job.scratch / "coco.json").read_text())
    boxes: list[list[Any]] = [[] for _ in job.files]
    for one in coco["annotations"]:
        x, y, width, height = one["bbox"]
        boxes[one["image_id"]].append([x, y, x + width, y + height, one["category_id"]])
    decode = decoder(job, tensors)
    geometry = [
        v2.RandomZoomOut([123, 117, 104]),
        v2.RandomIoUCrop(),
        v2.RandomHorizontalFlip(),
        v2.SanitizeBoundingBoxes(),
        v2.Resize([300, 300]),
    ]
    colour = [v2.RandomPhotometricDistort()]
    steps = v2.Compose(
        [*(geometry + colour if colour_last else colour + geometry), v2.PILToTensor()]
    )

    def sample(index: int) -> Any:
        image, rows = decode(index), torch.tensor(boxes[index])
        own = tv_tensors.BoundingBoxes(
            rows[:, :4], format="XYXY", canvas_size=v2.functional.get_size(image)
        )
        return steps(image, {"boxes": own, "labels": rows[:, 4].long()})

    def collate(samples: list[Any]) -> Any:
        images, targets = zip(*(pair for pair, _ in samples), strict=True)
        return torch.stack(images), [
            torch.cat([own["boxes"], own["labels"][:, None]], 1).numpy() for own in targets
        ]

    loader = stock_loader(job, sample, collate)
    return lambda: sum(len(images) for images, _ in loader)


def dali_ssd(job: Job, colour: bool) -> Epoch:
    """DALI's usual SSD pipeline, which decodes only the crop and has no zoom-out."""
    from nvidia.dali import fn, pipeline_def, types

    @pipeline_def(batch_size=BATCH, num_threads=job.workers, device_id=None)
    def graph() -> tuple[Any, Any, Any]:
        encoded, boxes, labels = fn.readers.coco(
            file_root="/",
            annotations_file=str(job.scratch / "coco.json"),
            ltrb=True,
            ratio=True,
            random_shuffle=True,
        )
        corner, size, boxes, labels = fn.random_bbox_crop(
            boxes,
            labels,
            aspect_ratio=[0.5, 2],
            thresholds=[0, 0.1, 0.3, 0.5, 0.7, 0.9],
            scaling=[0.3, 1],
            bbox_layout="xyXY",
            num_attempts=40,
        )
        images = fn.resize(
            fn.decoders.image_slice(encoded, corner, size, device="cpu", output_type=types.RGB),
            size=[300, 300],
        )
        ranges = dict(
            brightness=[0.875, 1.125], contrast=[0.5, 1.5], saturation=[0.5, 1.5], hue=[-18, 18]
        )
        if colour:
            images = fn.color_twist(
                images, **{name: fn.random.uniform(range=ends) for name, ends in ranges.items()}
            )
        flip = fn.random.coin_flip()
        return (
            fn.flip(images, horizontal=flip),
            fn.bb_flip(boxes, ltrb=True, horizontal=flip),
            labels,
        )

    return dali_epochs(job, graph())


PEERS: dict[str, Callable[[Job], Epoch]] = {
    "pytorch-files": pytorch_files,
    "pytorch-lmdb": pytorch_lmdb,
    "pytorch-torchvision": pytorch_torchvision,
    "dali": dali,
    "ffcv": lambda job: ffcv(job, True, write_mode="jpg"),
    "ffcv-lossy": lambda job: ffcv(
        job, False, write_mode="jpg", max_resolution=500, jpeg_quality=90
    ),
    "ffcv-raw": lambda job: ffcv(job, False, write_mode="raw", max_resolution=500),
    "spdl": spdl,
    "turboloader": turboloader,
    "v2-pillow": lambda job: torchvision_v2(job, False),
    "v2-tensors": lambda job: torchvision_v2(job, True),
    "ssd-pillow": lambda job: torchvision_ssd(job, False),
    "ssd-tensors": lambda job: torchvision_ssd(job, True),
    "ssd-colour-last": lambda job: torchvision_ssd(job, True, True),
    "ssd-dali": lambda job: dali_ssd(job, True),
    "ssd-dali-no-colour": lambda job: dali_ssd(job, False),
}


def main() -> None:
    name, listing, workers = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the peers print must not mix with the answers
    torch.set_num_threads(1)
    files = [line.rsplit(" ", 1)[0] for line in Path(listing).read_text().splitlines()]
    epoch = PEERS[name](Job(files, int(workers), Path(listing).parent))
    for _ in sys.stdin:
        start = time.perf_counter()
        count = epoch()
        seconds = time.perf_counter() - start
        if count < len(files) - BATCH:
            raise SystemExit(f"it delivered {count} of {len(files)} images")
        print(count / seconds, file=answers)


if __name__ == "__main__":
    main()
