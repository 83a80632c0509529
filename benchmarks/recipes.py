"""The presets ssd-train and imagenet-train-v2 beside torchvision's and DALI's."""

import argparse
import json
import tempfile
from pathlib import Path

from common import bench, jpegs_in, pack, use_cpus, write_list
from contest import print_rates, run_rounds

WORKERS = 2


def repeat_coco(annotations: Path, images: Path, samples: int, scratch: Path) -> Path:
    """Writes coco.json, which names the images with boxes round and round, and a list of them."""
    coco = json.loads(annotations.read_text())
    boxes: dict[int, list[dict[str, object]]] = {}
    for one in coco["annotations"]:
        if not one["iscrowd"]:
            kept = {name: one[name] for name in ("bbox", "category_id", "iscrowd", "area")}
            boxes.setdefault(one["image_id"], []).append(kept)
    used = [image for image in coco["images"] if image["id"] in boxes]
    files = [images.resolve() / image["file_name"] for image in used]
    coco["images"], coco["annotations"] = [], []
    for number in range(samples):
        image = used[number % len(used)]
        coco["images"].append({**image, "id": number, "file_name": str(files[number % len(used)])})
        for box in boxes[image["id"]]:
            coco["annotations"].append({**box, "image_id": number, "id": len(coco["annotations"])})
    (scratch / "coco.json").write_text(json.dumps(coco))
    return write_list(files, samples, scratch / "list.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="ImageNet JPEGs")
    parser.add_argument("annotations", type=Path, help="COCO's instances file")
    parser.add_argument("images", type=Path, help="its images")
    parser.add_argument("--samples", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    use_cpus(WORKERS)

    def contest(
        source: Path, listing: Path, preset: str, dtype: str, peers: dict[str, str]
    ) -> None:
        dataset = pack(source, listing.with_name("a.lmdb"))
        own = {
            f"Stoker, {preset}": lambda: bench(dataset, pipeline=preset, dtype=dtype, epochs=3)[
                "images_per_second"
            ]
        }
        print_rates(
            run_rounds(own, peers, listing, WORKERS, arguments.rounds), next(iter(peers.values()))
        )

    tensors = "torchvision v2, tensors"
    with tempfile.TemporaryDirectory() as name:
        listing = repeat_coco(
            arguments.annotations, arguments.images, arguments.samples, Path(name)
        )
        peers = {
            "ssd-tensors": tensors,
            "ssd-pillow": "torchvision v2, Pillow",
            "ssd-colour-last": f"{tensors}, colour last",
            "ssd-dali": "DALI, CPU",
            "ssd-dali-no-colour": "DALI, CPU, with no colour step",
        }
        contest(listing.with_name("coco.json"), listing, "ssd-train", "uint8", peers)
        listing = write_list(jpegs_in(arguments.imagenet), arguments.samples, listing)
        contest(
            listing,
            listing,
            "imagenet-train-v2",
            "float32",
            {"v2-tensors": tensors, "v2-pillow": "torchvision v2, Pillow"},
        )


if __name__ == "__main__":
    main()
