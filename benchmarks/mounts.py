"""A mount that caches nothing, with and without a delay for each read. It needs FUSE."""

import argparse
import json
import tempfile
from pathlib import Path

import servers
from common import alternate, jpegs_in, pack, print_table, run, use_cpus, write_list


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of JPEGs, which are repeated")
    parser.add_argument("--samples", type=int, default=20000)
    options = parser.parse_args()
    use_cpus(2)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        listing = write_list(jpegs_in(options.images), options.samples, scratch / "list.txt")
        local = pack(listing, scratch / "train.lmdb", "--shuffle")
        with servers.slow_mount(scratch, scratch / "mount") as controls:

            def rate(file: Path, order: str, microseconds: int) -> float:
                controls.read_microseconds = microseconds
                flags = ["--order", order, "--dtype", "uint8", "--json"]
                return float(json.loads(run("stoker", "bench", file, *flags))["images_per_second"])

            def row(order: str) -> list[str]:
                mounted = scratch / "mount/train.lmdb"
                rates = alternate(
                    lambda: rate(local, order, 0),
                    lambda: rate(mounted, order, 0),
                    lambda: rate(mounted, order, 20_000),
                    rounds=3,
                )
                return [order, *(f"{one:,.0f}" for one in rates), f"{rates[2] / rates[1]:.0%}"]

            rows = [row("full"), row("blocks")]
    print_table(["Order", "Local, in memory", "Mount, no delay", "20 ms a read", "Share"], rows)


if __name__ == "__main__":
    main()
