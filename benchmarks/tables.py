"""Turns the logs of matrix.py into a Markdown table, and table.json beside them."""

import argparse
import json
import re
import statistics
from pathlib import Path
from typing import Any

from common import print_table

KEY = ["model", "batch_size", "precision", "nodes", "processes"]


def rate_after(warm_up: int, log: str) -> float | None:
    """Samples over time, across the logged stretches that begin after the warm-up."""
    steps, time, last = 0, 0.0, 0
    for iteration, rate in re.findall(r"iteration (\d+)/.*ips: ([0-9.]+)", log):
        if last >= warm_up and float(rate) > 0:
            steps += int(iteration) - last
            time += (int(iteration) - last) / float(rate)
        last = int(iteration)
    return steps / time if steps else None


def read_cells(folder: Path) -> list[dict[str, Any]]:
    cells: dict[tuple[Any, ...], dict[str, Any]] = {}
    for path in sorted(folder.glob("*.log")):
        log = path.read_text(errors="replace")
        if not log.startswith("cell: "):
            continue
        given = json.loads(log.splitlines()[0].removeprefix("cell: "))
        key = tuple(given[name] for name in KEY)
        cell = cells.setdefault(
            key, {**dict(zip(KEY, key, strict=True)), "runs": [], "failures": []}
        )
        result = (re.findall(r"^result: (\w+)", log, re.M) or ["unfinished"])[-1]
        rate = rate_after(given["warm_up"], log)
        if result == "ok" and rate:
            cell["runs"].append(rate)
        else:
            cell["failures"].append("no rate" if result == "ok" else result)
    for cell in cells.values():
        cell["samples_per_second"] = statistics.median(cell["runs"]) if cell["runs"] else None
    for key, cell in cells.items():
        alone = cells.get((*key[:3], 1, 1), {}).get("samples_per_second")
        cell["speed_up"] = cell["samples_per_second"] / alone if alone and cell["runs"] else None
    return [cells[key] for key in sorted(cells)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    folder = parser.parse_args().logs
    cells = read_cells(folder)
    if not cells:
        raise SystemExit(f"{folder}: it holds no logs of matrix.py; run that first")
    (folder / "table.json").write_text(json.dumps(cells, indent=1) + "\n")
    print_table(
        [
            "Model",
            "Batch",
            "Precision",
            "Nodes",
            "Processes",
            "samples/s",
            "Speed-up",
            "Failed runs",
        ],
        (
            [
                *(cell[name] for name in KEY),
                f"{cell['samples_per_second']:,.0f}" if cell["runs"] else "-",
                f"{cell['speed_up']:.2f}x" if cell["speed_up"] else "-",
                ", ".join(cell["failures"]) or "none",
            ]
            for cell in cells
        ),
    )


if __name__ == "__main__":
    main()
