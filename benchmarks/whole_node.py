"""How much of each preset's work only one thread can do, and how many cores that leaves room for.

A trace gives the workers' time in laying out a batch, which one of them does alone. Each span of
the trace also takes the queue's lock once. A turn at the lock is counted as dear as a whole batch
of one record without an image, which takes several, so both limits are lower bounds.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from common import bench, jpegs_in, pack, print_table, write_list

import stoker

# These presets need sequences, tracks or oriented boxes.
WITHOUT_DATA = ("video", "tracking", "fairmot", "oriented")


def microseconds_a_turn(scratch: Path) -> float:
    (scratch / "labels.jsonl").write_text('{"label": 0}\n' * 100_000)
    dataset = pack(scratch / "labels.jsonl", scratch / "labels.lmdb")
    rates = [bench(dataset, pipeline="decode", batch_size=1)["images_per_second"] for _ in range(5)]
    return 1e6 / float(statistics.median(rates))


def row_for(preset: str, dataset: Path, turn: float) -> list[str]:
    trace = dataset.with_name("trace.json")
    dtype = "uint8" if preset == "decode" else "float32"
    options = "--trace", trace, "--tail", "drop"
    figures = bench(dataset, *options, pipeline=preset, dtype=dtype, epochs=10, batch_size=32)
    spans = [one for one in json.loads(trace.read_text()) if one["tid"] != 0]
    work = sum(span["dur"] for span in spans)
    alone = sum(span["dur"] for span in spans if span["name"] == "collate")
    return [
        f"`{preset}`",
        f"{figures['cpu_microseconds_per_sample']:,.0f}",
        f"{alone / work:.2%}",
        f"{work / alone:,.0f}",
        f"{work / (turn * len(spans)):,.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="ImageNet JPEGs")
    parser.add_argument("coco", type=Path, help="COCO's folder of annotation files")
    parser.add_argument("segmentation", type=Path, help="a folder with images and masks")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        listing = write_list(jpegs_in(arguments.imagenet), 128, scratch / "list.txt")
        photos = pack(listing, scratch / "photos.lmdb")
        boxes = pack(next(arguments.coco.glob("instances_*")), scratch / "boxes.lmdb")
        people = pack(next(arguments.coco.glob("person_keypoints_*")), scratch / "people.lmdb")
        frames = pack(arguments.segmentation, scratch / "segmentation.lmdb")
        by_family = {
            **dict.fromkeys(["ssd", "detection", "yolo", "detr"], boxes),
            **dict.fromkeys(["pose", "hrnet", "higherhrnet"], people),
            **dict.fromkeys(["segmentation", "super"], frames),
        }
        turn = microseconds_a_turn(scratch)
        print(f"A turn at the lock takes under {turn:.1f} µs.\n")
        print_table(
            ["Preset", "µs a sample", "In one thread", "Cores until that limits", "Until the lock"],
            [
                row_for(preset, by_family.get(preset.split("-")[0], photos), turn)
                for preset in stoker.presets()
                if not preset.startswith(WITHOUT_DATA)
            ],
        )


if __name__ == "__main__":
    main()
