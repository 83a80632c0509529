"""The CPU time of each way from Stoker into LibTorch, beside cv::imread, in float32."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from common import alternate, jpegs_in, pack, print_table, stock_loader, write_list

WAYS = {
    "own": "`make_loader()`",
    "stack": "`TorchDataset` and `Stack<>`",
    "batches": "`TorchBatchDataset`",
    "normalize": "`TorchDataset`, LibTorch's `Normalize<>` and `Stack<>`",
    "imread": "`cv::imread` and `Stack<>`",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEGs, in any layout")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        listing = write_list(jpegs_in(arguments.folder), 2048, Path(scratch, "list.txt"))
        dataset = pack(listing, Path(scratch, "a.lmdb"))

        def cost(way: str) -> float:
            source, epochs = (listing, 1) if way == "imread" else (dataset, 4)
            return stock_loader(way, source, dtype="float32", epochs=epochs)[1]

        costs = alternate(*(partial(cost, way) for way in WAYS))
    rows = [
        [name, f"{one:,.0f}", f"{one / costs[0]:.2f}x", f"{costs[-1] / one:.1f}x"]
        for name, one in zip(WAYS.values(), costs, strict=True)
    ]
    print_table(
        ["Way", "µs a sample", "Cost against `make_loader()`", "Speed against `cv::imread`"], rows
    )


if __name__ == "__main__":
    main()
