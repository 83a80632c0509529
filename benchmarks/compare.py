"""Stoker beside other loaders, on the same JPEGs and the same cores, in alternating rounds."""

import argparse
import tempfile
from importlib import metadata
from pathlib import Path

from common import bench, jpegs_in, pack, stock_loader, use_cpus, write_list
from contest import Contender, print_rates, run_rounds

BASELINE = "DALI, CPU"
PEERS = {
    "dali": BASELINE,
    "pytorch-files": "PyTorch DataLoader, files, Pillow",
    "pytorch-lmdb": "PyTorch DataLoader, LMDB, Pillow",
    "pytorch-torchvision": "PyTorch DataLoader, torchvision's decoder",
    "ffcv": "FFCV, the same JPEGs",
    "ffcv-lossy": "FFCV, re-encoded at 500 px",
    "ffcv-raw": "FFCV, uncompressed at 500 px",
    "spdl": "SPDL",
    "turboloader": "TurboLoader (float32)",
}
PACKAGES = ["torch", "torchvision", "pillow", "nvidia-dali-cuda130", "ffcv", "spdl", "turboloader"]


def own_contenders(listing: Path, workers: int) -> dict[str, Contender]:
    indexed = pack(listing, listing.with_name("indexed.lmdb"))
    plain = pack(listing, listing.with_name("plain.lmdb"), "--no-index")
    return {
        # Eight epochs take about as long as one of a peer's.
        "Stoker": lambda: bench(indexed, workers=workers, epochs=8)["images_per_second"],
        "Stoker, --no-index": lambda: bench(plain, workers=workers)["images_per_second"],
        "LibTorch's loader, Stoker's dataset": lambda: stock_loader(
            "stack", indexed, workers=workers, epochs=8
        )[0],
        "LibTorch's loader, cv::imread": lambda: stock_loader("imread", listing, workers=workers)[
            0
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEGs, in any layout")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--samples", type=int, default=3008, help="per epoch; files are reused")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    use_cpus(arguments.workers)

    with tempfile.TemporaryDirectory() as scratch:
        listing = write_list(
            jpegs_in(arguments.folder), arguments.samples, Path(scratch, "list.txt")
        )
        peers = {name: PEERS[name] for name in arguments.peers}
        rates = run_rounds(
            own_contenders(listing, arguments.workers),
            peers,
            listing,
            arguments.workers,
            arguments.rounds,
        )
    print_rates(rates, BASELINE)
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    print(", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed))


if __name__ == "__main__":
    main()
