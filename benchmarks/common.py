"""What the benchmark scripts share."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

BIN = Path(__file__).resolve().parent.parent / "build" / "bin"
BATCH = 64
MIB = 1 << 20


def run(program: str, *arguments: object) -> str:
    """The standard output of one of Stoker's programs."""
    return subprocess.check_output([BIN / program, *map(str, arguments)], text=True)


def jpegs_in(folder: Path) -> list[Path]:
    files = sorted(p for p in folder.resolve().rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    if not files:
        raise SystemExit(f"{folder}: it holds no JPEGs")
    return files


def write_list(files: Sequence[Path], samples: int, path: Path) -> Path:
    """A list file that names the files, round and round, until it has `samples` lines."""
    with path.open("w") as out:
        out.writelines(f"{files[i % len(files)]} {i % 1000}\n" for i in range(samples))
    return path


def pack(source: Path, output: Path, *options: object) -> Path:
    run("folder2lmdb", source, output, "--force", *options)
    return output


def peak_of_pack(source: Path, output: Path, *options: object) -> int:
    return peak_of("folder2lmdb", source, output, "--force", *options)


def peak_of(program: str | Path, *arguments: object) -> int:
    """The largest resident size of one of Stoker's programs, or of that with this whole path."""
    command = [str(BIN / program), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        peak = 0
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                peak = int(line.split()[1]) * 1024 if line.startswith("VmHWM") else peak
            time.sleep(0.01)
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return peak


def bench(
    dataset: Path,
    *options: object,
    pipeline: str = "imagenet-train",
    dtype: str = "uint8",
    workers: int = 2,
    epochs: int = 1,
    batch_size: int = BATCH,
) -> dict[str, Any]:
    """The figures of `stoker bench`."""
    fixed = ["--pipeline", pipeline, "--dtype", dtype, "--workers", workers, "--epochs", epochs]
    figures: dict[str, Any] = json.loads(
        run("stoker", "bench", dataset, "--batch-size", batch_size, "--json", *fixed, *options)
    )
    return figures


def stock_loader(
    way: str, source: Path, *options: str, workers: int = 2, dtype: str = "uint8", epochs: int = 1
) -> tuple[float, float]:
    """The images/s and the CPU microseconds a sample of one way through LibTorch."""
    rate, cost = run("stock_loader", way, source, workers, dtype, epochs, *options).split()
    return float(rate), float(cost)


def alternate(*contenders: Callable[[], float], rounds: int = 5) -> list[float]:
    """Each one's median over rounds in which they take turns."""
    rates = [[contender() for contender in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*rates, strict=True)]


def shown_rate(rate: float) -> str:
    """A low rate keeps a decimal, so that a ratio can be worked out from it."""
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"


def use_cpus(count: int) -> None:
    """Confines this process and its children, so that no loader gains from spare cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print_row(row)
    print(flush=True)
