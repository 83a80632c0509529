"""This build beside another, such as the last release: the same bytes, and its CPU time."""

import argparse
import hashlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import BATCH, BIN, jpegs_in, print_table, write_list
from photos import large_photos, saved_again

ORDERS = [
    "--order sequential --world-size 3 --rank 2 --tail exact",
    "--seed 5 --epoch 3",
    "--order blocks --lanes 4 --block-records 8 --world-size 2 --tail pad",
    "--balance --samples 900",
    "--repeats 3 --world-size 2 --rank 1 --tail pad",
    "--aspect-buckets 3 --tail drop",
]
# The dataset for the presets whose names start with each word.
DATASETS = {
    **dict.fromkeys(("imagenet", "deit", "clip", "dinov2"), "images"),
    **dict.fromkeys(("decode", "ssd", "detection", "yolo"), "coco"),
}
# Each build runs this with its own package.
HASH_BATCHES = """
import hashlib, stoker, sys
digest = hashlib.sha256()
for dtype in ("uint8", "float32"):
    options = dict(shuffle=True, seed=0, samples=44, dtype=dtype, tensors="numpy")
    for batch in stoker.Loader(sys.argv[1], sys.argv[2], 8, **options):
        for array in (batch.images, batch.labels, *batch.views, *batch.fields.values()):
            digest.update(b"" if array is None else array.tobytes())
print(digest.hexdigest())
"""
TIME_WHOLE_IMAGES = """
import stoker, sys, time
from PIL import Image
dataset = stoker.Dataset(sys.argv[1])
for read in (lambda i: Image.open(dataset.keys[i]).convert("RGB"), dataset.__getitem__):
    start = time.process_time()
    for i in range(500):
        read(i)
    print((time.process_time() - start) / 500 * 1e6)
"""


def program(build: Path, name: str, *arguments: object) -> bytes:
    return subprocess.check_output([build / "bin" / name, *map(str, arguments)])


def python(build: Path, *arguments: object) -> bytes:
    environment = {**os.environ, "PYTHONPATH": str(build / "site")}
    own = build / "bin" / "python"
    interpreter = str(own) if own.exists() else sys.executable
    return subprocess.check_output([interpreter, "-c", *map(str, arguments)], env=environment)


def results_of(
    build: Path, presets: list[str], images: Path, coco: Path, scratch: Path
) -> dict[str, bytes]:
    results = {}
    for name, source in (("images", images), ("coco", coco)):
        program(build, "folder2lmdb", source, scratch / name, "--force")
    program(build, "folder2lmdb", images, scratch / "plain", "--force", "--no-index")
    results["plain files, packed"] = hashlib.sha256((scratch / "plain").read_bytes()).digest()
    for order in ORDERS:
        results[order] = program(build, "stoker", "order", scratch / "images", *order.split())
    for preset in presets:
        dataset = scratch / DATASETS[preset.split("-")[0]]
        results[preset] = python(build, HASH_BATCHES, dataset, preset)
    return results


def load_time(build: Path, dataset: Path, options: str, avx512: bool) -> float:
    """Microseconds a sample: of CPU time, or from a cold start of waiting."""
    fixed = f"--dtype uint8 --workers 1 --batch-size {BATCH} --json {options}"
    printed = subprocess.check_output(
        [build / "bin" / "stoker", "bench", dataset, *fixed.split()],
        env={**os.environ, "STOKER_AVX512": str(int(avx512))},
    )
    figures = json.loads(printed)
    if "--cold" in options:
        return 1e6 / float(figures["images_per_second"])
    return float(figures["cpu_microseconds_per_sample"])


def pack_time(build: Path, source: Path, output: Path, *options: str) -> float:
    """CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    program(build, "folder2lmdb", source, output, "--force", *options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_loading(
    builds: Sequence[Path], images: Path, coco: Path, scratch: Path, rounds: int
) -> None:
    """Each build reads what it has packed itself."""
    files = jpegs_in(images)

    def listed(photos: Sequence[Path], batches: int) -> Path:
        return write_list(photos, batches * BATCH, Path(tempfile.mkdtemp(dir=scratch), "list.txt"))

    def kind(batches: int = 16, **style: Any) -> Path:
        return listed(
            saved_again(files[:100], Path(tempfile.mkdtemp(dir=scratch)), **style), batches
        )

    photos = listed(files, 64)
    presets = ("imagenet-train", "imagenet-eval", "deit-train", "clip-train")
    cases = [(name, photos, "", f"--pipeline {name}") for name in presets]
    cases.append(("imagenet-train, cold", photos, "", "--cold"))
    presets_of_boxes = ("ssd-train", "yolo-train", "detection-lsj")
    cases += [(name, coco, "", f"--pipeline {name} --epochs 6") for name in presets_of_boxes]
    cases += [
        ("4:2:0 at quality 75", kind(), "", ""),
        ("4:2:0 at quality 20", kind(quality=20, optimize=True), "", ""),
        ("Grey", kind(mode="L"), "", ""),
        ("With restart markers", kind(restart_marker_blocks=2), "", ""),
        ("Progressive, with --fast", kind(progressive=True), "--fast", ""),
        ("32x32, decode", kind(256, size=(32, 32)), "", "--pipeline decode"),
        ("12 megapixels, with --fast", listed(large_photos(files, scratch, 8), 2), "--fast", ""),
    ]
    packed = list(zip(builds, (scratch / "theirs", scratch / "ours"), strict=True))
    rows = []
    last = None
    for name, source, packing, options in cases:
        if (source, packing) != last:
            for build, dataset in packed:
                pack_time(build, source, dataset, *packing.split())
        last = source, packing
        row = [name]
        for avx512 in (True, False):
            pairs = [[load_time(*one, options, avx512) for one in packed] for _ in range(rounds)]
            row += [f"{statistics.median(column):.0f}" for column in zip(*pairs, strict=True)]
            row.append(f"{statistics.median(other / this for other, this in pairs):.2f}x")
        rows.append(row)
    columns = ["The other, µs", "This build", "Speed-up"]
    print_table(["Work", *columns, "Without AVX-512", *columns[1:]], rows)

    pairs = [
        [pack_time(build, photos, dataset) for build, dataset in packed] for _ in range(rounds)
    ]
    source_bytes = sum(files[i % len(files)].stat().st_size for i in range(64 * BATCH))
    rows = []
    for (build, dataset), seconds in zip(packed, zip(*pairs, strict=True), strict=True):
        pillow, own = map(float, python(build, TIME_WHOLE_IMAGES, dataset).split())
        size = dataset.stat().st_size / source_bytes
        packing_time = statistics.median(seconds) / (64 * BATCH) * 1e6
        rows.append([dataset.name, f"{packing_time:.0f}", f"{size:.3f}x", f"{pillow / own:.2f}x"])
    print_table(["Build", "Packing, µs", "Size over the files", "dataset[i] against Pillow"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "other", type=Path, help="a build folder of scripts/test.sh, or a venv with a wheel"
    )
    parser.add_argument("images", type=Path, help="a folder of JPEGs in class folders")
    parser.add_argument("coco", type=Path, help="a COCO annotation file")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    builds = (arguments.other, BIN.parent)
    known = python(arguments.other, "import stoker; print(*stoker.presets())").decode().split()
    presets = [preset for preset in known if preset.split("-")[0] in DATASETS]

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        theirs, ours = (
            results_of(build, presets, arguments.images, arguments.coco, scratch)
            for build in builds
        )
        rows = [(what, "the same" if ours[what] == theirs[what] else "DIFFERENT") for what in ours]
        rows += [(preset, "not compared") for preset in known if preset not in presets]
        print_table(["Result", "Bytes"], rows)
        compare_loading(builds, arguments.images, arguments.coco, scratch, arguments.rounds)
    sys.exit(0 if ours == theirs else 1)


if __name__ == "__main__":
    main()
