"""Calls a function for each index in forked processes, and gives the results in order."""

import fcntl
import multiprocessing
import os
import random
import signal
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from itertools import chain, islice
from multiprocessing.process import BaseProcess

import numpy as np

from stoker import _core

_CHUNK_BYTES = 1 << 20
_MOST_IN_A_CHUNK = 256

_work: Callable[[int], bytes]


def _take_own_file_positions() -> None:
    """Forked processes share each open file's position, and would read one another's bytes."""
    for number in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            mode = fcntl.fcntl(number, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
            if (
                mode not in (os.O_RDONLY, os.O_RDWR)
                or number <= 2
                or not stat.S_ISREG(os.fstat(number).st_mode)
            ):
                continue
            own = os.open(f"/proc/self/fd/{number}", mode)
            os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(own, number)
            os.close(own)


def _end_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _start_worker(work: Callable[[int], bytes]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    _take_own_file_positions()
    # Otherwise every process would draw the same numbers.
    np.random.seed(random.getrandbits(32))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.default_generator.manual_seed(random.getrandbits(32))


def _run_chunk(indices: list[int]) -> list[bytes]:
    return [_work(index) for index in indices]


def _in_order(
    pool: ProcessPoolExecutor, indices: Iterator[int], workers: int, name: str
) -> Iterator[bytes]:
    waiting: deque[Future[list[bytes]]] = deque()
    step, given = 1, 0
    try:
        while True:
            while len(waiting) <= 2 * workers and (chunk := list(islice(indices, step))):
                waiting.append(pool.submit(_run_chunk, chunk))
            if not waiting:
                return
            results = waiting.popleft().result()
            fitting = _CHUNK_BYTES * len(results) // sum(map(len, results))
            given += len(results)
            # A pass may be dropped after its first rows, so it runs ahead only by a share of those.
            step = max(1, min(fitting, given // (4 * workers), _MOST_IN_A_CHUNK))
            yield from results
    except BrokenProcessPool as error:
        raise _core.Error(
            f"{name}: a process that read it has died; with workers=0, none is forked"
        ) from error


@contextmanager
def results_of(
    work: Callable[[int], bytes], size: int, workers: int, name: str
) -> Iterator[Callable[[Iterable[tuple[int, int]]], Iterator[bytes]]]:
    """Gives a function that starts a pass through some ranges within `range(size)`."""

    def indices_in(ranges: Iterable[tuple[int, int]]) -> Iterator[int]:
        return chain.from_iterable(range(start, min(stop, size)) for start, stop in ranges)

    if workers < 2 or multiprocessing.current_process().daemon:
        yield lambda ranges: map(work, indices_in(ranges))
        return
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (work,))
    # The first task forks them all, before the packer has threads and files for them to inherit.
    pool.submit(int)
    processes = set(multiprocessing.active_children()) - others
    try:
        yield lambda ranges: _in_order(pool, indices_in(ranges), workers, name)
    except BaseException:
        for process in processes:
            process.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
