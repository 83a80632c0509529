"""Trains each cell of a matrix through torchrun, and keeps a log per run for tables.py.

Several nodes are several torchrun agents on this machine. On a cluster, run the same command on
each node with --node-rank, --master-addr and --master-port.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from common import BIN, pack

MODELS = ["classifier", "detector", "tokens"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="the folder for the logs")
    parser.add_argument("--classifier", type=Path, help="a dataset with labels")
    parser.add_argument("--detector", type=Path, help="a dataset with boxes")
    parser.add_argument("--tokens", type=Path, help="a dataset of input_ids; by default made up")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--network", default="small", help="the classifier's --model")
    parser.add_argument("--nodes", nargs="+", type=int, default=[1])
    parser.add_argument("--processes", nargs="+", type=int, default=[1, 2], help="per node")
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[32])
    parser.add_argument(
        "--precisions", nargs="+", choices=["fp32", "bf16", "fp16"], default=["fp32"]
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--warm-up", type=int, default=10, help="steps that are not counted")
    parser.add_argument("--steps", type=int, default=30, help="steps that are")
    parser.add_argument("--timeout", type=float, default=600, help="seconds per run")
    parser.add_argument("--node-rank", type=int)
    parser.add_argument("--master-addr", default="127.0.0.1")
    parser.add_argument("--master-port", type=int)
    arguments = parser.parse_args()
    for model in set(arguments.models) - {"tokens"}:
        if not getattr(arguments, model):
            parser.error(f"give --{model} DATASET, or leave that model out of --models")
    if arguments.node_rank is not None and not arguments.master_port:
        parser.error("--node-rank needs --master-port")
    return arguments


def make_tokens(folder: Path) -> Path:
    draw = random.Random(0)
    with (folder / "tokens.jsonl").open("w") as rows:
        for number in range(5000):
            ids = [draw.randrange(2000) * 4 + number % 4 for _ in range(draw.randrange(16, 257))]
            print(json.dumps({"input_ids": ids, "label": number % 4}), file=rows)
    return pack(folder / "tokens.jsonl", folder / "tokens.lmdb")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def stop(agent: "subprocess.Popen[bytes]") -> None:
    """Ends an agent and its own ranks, which torchrun puts in sessions of their own."""
    if agent.poll() is not None:
        return
    agent.send_signal(signal.SIGSTOP)  # so that it neither starts nor reaps a rank meanwhile
    for children in Path(f"/proc/{agent.pid}/task").glob("*/children"):
        for rank in children.read_text().split():
            os.kill(int(rank), signal.SIGKILL)
    agent.kill()
    agent.wait()


def run_cell(cell: dict[str, Any], log: Path, arguments: argparse.Namespace) -> str:
    """Returns "ok", "failed" or "timeout"."""
    port = arguments.master_port or free_port()
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--no-python",
        f"--nnodes={cell['nodes']}",
        f"--nproc-per-node={cell['processes']}",
        f"--master-addr={arguments.master_addr}",
        f"--master-port={port}",
    ]
    program = [
        BIN / f"train_{cell['model']}",
        getattr(arguments, cell["model"]),
        f"--batch-size={cell['batch_size']}",
        f"--precision={cell['precision']}",
        f"--iterations={arguments.warm_up + arguments.steps}",
        f"--log-every={max(arguments.warm_up, 1)}",
    ]
    program += [f"--model={arguments.network}"] if cell["model"] == "classifier" else []
    nodes = range(cell["nodes"]) if arguments.node_rank is None else [arguments.node_rank]
    # torchrun sets this only for several ranks, which would favour a single one.
    environment = {"OMP_NUM_THREADS": "1", **os.environ}
    log.write_text(f"cell: {json.dumps({**cell, 'warm_up': arguments.warm_up})}\n")
    with log.open("a") as out, contextlib.ExitStack() as cleanup:
        agents = []
        for node in nodes:
            agents.append(
                subprocess.Popen(
                    [*launch, f"--node-rank={node}", *program],
                    stdout=out,
                    stderr=out,
                    env=environment,
                )
            )
            cleanup.callback(stop, agents[-1])
        deadline = time.monotonic() + arguments.timeout
        while time.monotonic() < deadline:
            codes = [agent.poll() for agent in agents]
            if any(codes) or None not in codes:
                return "failed" if any(codes) else "ok"
            time.sleep(0.05)
    return "timeout"


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments.logs.mkdir(parents=True, exist_ok=True)
    if "tokens" in arguments.models and not arguments.tokens:
        (own := arguments.logs / f"node-{arguments.node_rank or 0}").mkdir(exist_ok=True)
        arguments.tokens = make_tokens(own)
    axes = dict(
        model=arguments.models,
        batch_size=arguments.batch_sizes,
        precision=arguments.precisions,
        nodes=arguments.nodes,
        processes=arguments.processes,
    )
    failures = 0
    for repeat, *values in itertools.product(range(arguments.repeats), *axes.values()):
        cell = dict(zip(axes, values, strict=True))
        if (arguments.node_rank or 0) >= cell["nodes"]:
            continue
        name = "{model}-b{batch_size}-{precision}-{nodes}x{processes}".format(**cell)
        log = (
            arguments.logs
            / f"{name}-{repeat}.{f'node{arguments.node_rank}' if arguments.node_rank else 'log'}"
        )
        result = run_cell(cell, log, arguments)
        with log.open("a") as out:
            print(f"\nresult: {result}", file=out)
        print(f"{log.name}: {result}", file=sys.stderr)
        failures += result != "ok"
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
