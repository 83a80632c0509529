"""Draws the README's chart, docs/workloads.png, from the tables of docs/benchmarks.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"
LINES = (DOCS / "benchmarks.md").read_text().splitlines()


def cell(row: str, column: int = 1) -> float:
    """The first number in a column of the first row that starts so."""
    cells = next(line for line in LINES if line.startswith(f"| {row}")).split("|")
    return float(re.findall(r"[\d.]+", cells[column + 1].replace(",", ""))[0])


def by_rates(own: str, peer: str, column: int = 1) -> float:
    return cell(own, column) / cell(peer, column)


def by_times(row: str) -> float:
    """The peer's time comes first, and then Stoker's."""
    return cell(row, 1) / cell(row, 2)


# Each workload, its fastest peer, and Stoker's speed as a multiple of that one's.
WORKLOADS = [
    ("JPEG classification", "DALI", by_rates("Stoker |", "DALI, CPU |")),
    ("The same", "FFCV on shrunk, raw copies", by_rates("Stoker |", "FFCV, uncompressed")),
    ("In LibTorch's loader", "cv::imread", cell("`TorchDataset` and", 3)),
    ("DeiT's recipe", "timm", cell("`deit-train`", 4)),
    ("DINOv2's ten views", "torchvision", cell("`dinov2-train`", 4)),
    ("Your own Pillow calls", "ImageFolder", cell("A function of Pillow's", 2)),
    ("SSD", "DALI, without colours", cell("`ssd-train`", 4)),
    ("YOLO's mosaic", "OpenCV", cell("`yolo-train` as it is", 3)),
    ("DETR", "OpenCV", cell("`detr-train`", 4)),
    ("HRNet's heatmaps", "OpenCV", cell("`hrnet-train`", 4)),
    ("Segmentation, --fast", "OpenCV", by_rates("Stoker, with `--fast`", "`DataLoader`, OpenCV")),
    ("Super-resolution, --fast", "OpenCV", by_rates("Stoker, with `--f", "`DataLoader`, Op", 2)),
    (
        "The same, as PNGs",
        "OpenCV on cut patches",
        by_rates("Stoker, packed as", "`DataLoader`, Op", 2),
    ),
    ("Robot episodes", "LeRobot", by_times("A recorded set")),
    ("Video clips", "torchcodec", by_times("Videos without loss")),
    ("A bucket's first epoch", "MosaicML Streaming", by_rates("Stoker, first epoch |", "MosaicML")),
    ("CIFAR", "tensor operations", by_times("CIFAR's recipe")),
    ("Tokens, held in memory", "NumPy's memory maps", by_times("Six fields of tokens")),
    ("A column of captions", "pyarrow", by_times("A column of 5,000")),
    ("Windows of tokens", "NumPy's memory maps", by_times("Windows of 1,024")),
    ("Tokens, too many to hold", "NumPy's memory maps", by_times("The same, if they are not")),
]


def main() -> None:
    names, peers, speeds = zip(*WORKLOADS, strict=True)
    figure = Figure(figsize=(9, 6), layout="tight")
    axes = figure.subplots()
    colors = ["#d9480f" if speed >= 1 else "#868e96" for speed in speeds]
    axes.barh(range(len(names)), [speed - 1 for speed in speeds], 0.75, left=1, color=colors)
    for row, (peer, speed) in enumerate(zip(peers, speeds, strict=True)):
        label = f"{speed:.{1 if speed >= 1 else 2}f}x {peer}"
        axes.text(1.06 * max(speed, 1), row, label, fontsize=9, verticalalignment="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.1, 300), ylim=(len(names) - 0.4, -0.6))
    axes.set_xlabel("Stoker's speed as a multiple of the fastest peer's, on the same cores")
    axes.set_xticks([0.1, 1, 10, 100], ["0.1x", "1x", "10x", "100x"])
    axes.set_yticks(range(len(names)), names, fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "workloads.png", dpi=110)


if __name__ == "__main__":
    main()
