"""Draws the README's chart, docs/workloads.png, from the tables of docs/benchmarks.md."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"


class Bar(NamedTuple):
    """A loader, and where its rate stands: the start of a table's row, and the column."""

    name: str
    row: str
    column: int = 1


# For each workload and its data: Stoker, the fastest peer, and any other peer worth showing.
WORKLOADS = {
    "JPEG classification\nImageNet JPEGs, 2 cores": [
        Bar("Stoker", "Stoker |"),
        Bar("FFCV, on shrunk, uncompressed copies", "FFCV, uncompressed"),
        Bar("DALI on the CPU, the fastest peer on the same JPEGs", "DALI, CPU |"),
    ],
    "timm's DeiT recipe\nImageNet JPEGs, 2 cores": [
        Bar("Stoker", "Stoker, `deit-train`"),
        Bar("timm", "timm, leaving floats"),
    ],
    "DINOv2, ten views\nImageNet JPEGs, 2 cores": [
        Bar("Stoker", "Stoker, `dinov2-train`"),
        Bar("torchvision", "torchvision v2 on tensors, ten views"),
    ],
    "YOLO, mosaic at 640\nCOCO JPEGs, 1 core": [
        Bar("Stoker", "`yolo-train` as it is"),
        Bar("the same steps in OpenCV", "`yolo-train` as it is", 2),
    ],
    "Segmentation on PNG\n2,048-pixel photos, 2 cores": [
        Bar("Stoker, packed with --fast", "Stoker, with `--fast`"),
        Bar("DataLoader with OpenCV", "`DataLoader`, OpenCV's decoder"),
    ],
    "Object storage, first epoch\nImageNet JPEGs in MinIO, 2 cores": [
        Bar("Stoker", "Stoker, first epoch |"),
        Bar("MosaicML Streaming", "MosaicML Streaming, first epoch"),
    ],
}


def rate_of(bar: Bar, lines: list[str]) -> float:
    row = next(line for line in lines if line.startswith(f"| {bar.row}"))
    return float(row.split("|")[bar.column + 1].split()[0].replace(",", ""))


def main() -> None:
    lines = (DOCS / "benchmarks.md").read_text().splitlines()
    figure = Figure(figsize=(9, 4.9), layout="tight")
    axes = figure.subplots()
    middles, top = [], 0.0
    for bars in WORKLOADS.values():
        rates = [rate_of(bar, lines) for bar in bars]
        for place, (bar, rate) in enumerate(zip(bars, rates, strict=True)):
            speed, is_stoker = rate / max(rates[1:]), place == 0
            drawn = axes.barh(top + place, speed, 0.88, color="#d9480f" if is_stoker else "#adb5bd")
            label = f"{speed:.1f}x  " * is_stoker + f"{bar.name}: {rate:,.0f}/s"
            axes.bar_label(drawn, [label], padding=4, fontsize=9)
        middles.append(top + (len(bars) - 1) / 2)
        top += len(bars) + 0.7
    axes.set_yticks(middles, list(WORKLOADS), fontsize=9)
    axes.set(xlabel="Samples a second, as a multiple of the fastest peer's", ylim=(top - 1, -0.8))
    axes.margins(x=0.45)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "workloads.png", dpi=110)


if __name__ == "__main__":
    main()
