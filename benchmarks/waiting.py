"""How long a model waits for data, and whether stoker doctor's advice is right."""

import argparse
import itertools
import json
import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from common import (
    BATCH,
    BIN,
    alternate,
    bench,
    jpegs_in,
    pack,
    print_table,
    run,
    use_cpus,
    write_list,
)

EPOCHS = 4


def peer_waits(listing: Path, step: float) -> list[float]:
    """Milliseconds before each step, with the Python LMDB reader in a DataLoader."""
    import peers

    waits: list[float] = []
    since = 0.0

    def consume() -> None:
        nonlocal since
        waits.append(1000 * (time.perf_counter() - since))
        time.sleep(step / 1000)
        since = time.perf_counter()

    files = [line.rsplit(" ", 1)[0] for line in listing.read_text().splitlines()]
    epoch = peers.pytorch_lmdb(peers.Job(files, 2, listing.parent, consume))
    since = time.perf_counter()
    for _ in range(EPOCHS):
        epoch()
    return waits


def draw_waits(waits: dict[str, list[float]], step: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.6), layout="tight")
    rows = figure.subplots(len(waits), sharex=True, sharey=True)
    for axes, (name, own) in zip(rows, waits.items(), strict=True):
        axes.bar(
            range(1, len(own)), own[1:], width=1, color="#d9480f" if "Stoker" in name else "#868e96"
        )
        axes.set_title(
            f"{name}: waits {share_waited(own, step):.1%} of the time", loc="left", fontsize=10
        )
        axes.set_ylabel("wait, ms")
        axes.spines[["top", "right"]].set_visible(False)
    rows[-1].set_xlabel(f"training step of {step:.0f} ms, over {EPOCHS} epochs on 2 cores")
    figure.savefig(path, dpi=110)


def share_waited(waits: list[float], step: float) -> float:
    """Without the wait for the very first batch."""
    return sum(waits[1:]) / (sum(waits[1:]) + step * len(waits))


def check_advice(dataset: Path) -> None:
    found = json.loads(run("stoker", "doctor", dataset, "--json"))["settings"]
    advised = (found["workers"], found["prefetch"])
    settings = sorted({*itertools.product([1, 2, 3, 4, 6], [1, 2, 3, 6]), advised})

    def rate(workers: int, prefetch: int) -> float:
        return float(bench(dataset, f"--prefetch={prefetch}", workers=workers)["images_per_second"])

    rates = dict(
        zip(
            settings, alternate(*(partial(rate, *pair) for pair in settings), rounds=3), strict=True
        )
    )
    best = max(rates, key=rates.__getitem__)
    # The best of twenty is also the luckiest, so the two are timed again.
    again = alternate(partial(rate, *advised), partial(rate, *best), rounds=15)
    print_table(
        ["Workers and prefetch", "Setting", "images/s in the sweep", "timed again"],
        [
            [name, pair, f"{rates[pair]:,.0f}", f"{second:,.0f}"]
            for name, pair, second in zip(("advised", "best"), (advised, best), again, strict=True)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="ImageNet JPEGs")
    parser.add_argument("--chart", type=Path, help="a PNG to write")
    arguments = parser.parse_args()
    use_cpus(2)
    with tempfile.TemporaryDirectory(dir=BIN.parent) as scratch:
        listing = write_list(jpegs_in(arguments.imagenet), 32 * BATCH, Path(scratch, "list.txt"))
        dataset = pack(listing, Path(scratch, "a.lmdb"))
        os.sync()
        rows, waits = [], {}
        for cache in ("cold", "warm"):
            flags = ["--cold"] if cache == "cold" else []
            rate = statistics.median(bench(dataset, *flags)["images_per_second"] for _ in range(5))
            step = 1000 * BATCH / (0.8 * rate)
            # Workers are left on automatic, as a user would leave them.
            options = ["--dtype=uint8", f"--epochs={EPOCHS}", f"--step-ms={step}", "--json", *flags]
            runs = [
                json.loads(run("stoker", "bench", dataset, *options))["waits_ms"] for _ in range(5)
            ]
            runs.sort(key=partial(share_waited, step=step))
            waits["Stoker"] = runs[2]
            rows.append(
                [
                    cache,
                    f"{step:.1f} ms",
                    *(f"{share_waited(runs[i], step):.2%}" for i in (2, 4)),
                    f"{runs[2][0]:.0f} ms",
                ]
            )
        print_table(
            ["Cache", "Step", "Data wait, median run", "Worst of five", "First batch"], rows
        )
        waits["PyTorch DataLoader with the Python LMDB reader"] = peer_waits(listing, step)
        if arguments.chart:
            draw_waits(waits, step, arguments.chart)
        check_advice(dataset)


if __name__ == "__main__":
    main()
