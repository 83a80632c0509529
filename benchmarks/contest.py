"""Runs loaders in turn, each peer in a process of its own."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from common import print_table, shown_rate

PAUSE = 1.2  # seconds, for the last contender's prefetching to end

Contender = Callable[[], float]


class PeerFailed(Exception):
    pass


def start_peer(name: str, listing: Path, workers: int, cleanup: contextlib.ExitStack) -> Contender:
    log = listing.with_name(f"{name}.log")
    command = [
        sys.executable,
        "-B",
        str(Path(__file__).with_name("peers.py")),
        name,
        str(listing),
        str(workers),
    ]
    errors = cleanup.enter_context(log.open("w"))
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
    )
    cleanup.enter_context(process)

    def epoch() -> float:
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        answer = process.stdout.readline()
        if not answer:
            raise PeerFailed(" ".join(log.read_text().strip().splitlines()[-1:]))
        return float(answer)

    return epoch


def run_rounds(
    own: dict[str, Contender], peers: dict[str, str], listing: Path, workers: int, rounds: int
) -> dict[str, list[float]]:
    """Each one's rates, the fastest first. `peers` has a title for each name in peers.py."""
    with contextlib.ExitStack() as cleanup:
        contenders = dict(own)
        for name, title in peers.items():
            peer = start_peer(name, listing, workers, cleanup)
            try:
                peer()  # untimed: it converts its data, compiles and warms up
                contenders[title] = peer
            except PeerFailed as failure:
                print(f"{title} did not run: {failure}\n")
        os.sync()
        rates: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(rounds):
            for name, epoch in contenders.items():
                time.sleep(PAUSE)
                rates[name].append(epoch())
    return dict(sorted(rates.items(), key=lambda item: -statistics.median(item[1])))


def print_rates(rates: dict[str, list[float]], baseline: str) -> None:
    unit = statistics.median(rates.get(baseline, [float("nan")]))
    print_table(
        ["Loader", "images/s", "Slowest to fastest round", f"Against {baseline}"],
        (
            [
                name,
                shown_rate(statistics.median(r)),
                f"{shown_rate(min(r))} to {shown_rate(max(r))}",
                f"{statistics.median(r) / unit:.2f}x",
            ]
            for name, r in rates.items()
        ),
    )
