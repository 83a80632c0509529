"""Runs a function in forked processes, one for each call that is running.

A worker thread cannot fork safely, since the training thread may hold any lock just then. So the
caller's thread forks one idle process, and that forks the others as they are needed.
"""

import contextlib
import functools
import gc
import io
import os
import pickle
import signal
import socket
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from stoker import _core

_LENGTH_BYTES = 8
_MOST_PIECES = 1024
_workers_id = None


def is_worker_process() -> bool:
    return _workers_id == os.getpid()


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):
        end.setblocking(True)  # whatever socket.setdefaulttimeout() says
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
    return ours, theirs


def _tensor_of(array: Any) -> Any:
    return sys.modules["torch"].from_numpy(array)


class _Pickler(pickle.Pickler):
    """A tensor goes as an array, and not with all the memory that it is a view of."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is getattr(sys.modules.get("torch"), "Tensor", None):
            with contextlib.suppress(TypeError, RuntimeError):
                return _tensor_of, (value.numpy(),)
        return NotImplemented


def _send(connection: socket.socket, value: Any) -> None:
    """Arrays follow the pickle as they lie in memory, which spares their pixels four copies."""
    arrays: list[pickle.PickleBuffer] = []
    data = io.BytesIO()
    _Pickler(data, 5, buffer_callback=arrays.append).dump(value)
    head = pickle.dumps((data.getvalue(), [array.raw().nbytes for array in arrays]))
    pieces = [memoryview(len(head).to_bytes(_LENGTH_BYTES, "little") + head)]
    pieces += [array.raw() for array in arrays]
    # With one call, the other end wakes only once. It sends less only if a signal comes.
    sent = connection.sendmsg(pieces[:_MOST_PIECES], [], socket.MSG_NOSIGNAL)
    for piece in pieces:
        if sent < len(piece):
            connection.sendall(piece[sent:], socket.MSG_NOSIGNAL)
        sent = max(sent - len(piece), 0)


def _read(connection: socket.socket, count: int) -> memoryview:
    data = rest = np.empty(count, np.uint8).data
    while len(rest) > 0:
        received = connection.recv_into(rest, 0, socket.MSG_WAITALL)
        if received == 0:
            raise ConnectionError
        rest = rest[received:]
    return data


def _receive(connection: socket.socket) -> Any:
    length = int.from_bytes(_read(connection, _LENGTH_BYTES), "little")
    data, sizes = pickle.loads(_read(connection, length))
    return pickle.loads(data, buffers=[_read(connection, size) for size in sizes])


def _portable(error: BaseException) -> BaseException:
    with contextlib.suppress(Exception):
        pickle.loads(pickle.dumps(error))
        return error
    return _core.Error(f"{type(error).__name__}: {error}")


def _fork(work: Callable[[], None]) -> int:
    """The child ends with its work, and runs none of the program's exit handlers."""
    if child := os.fork():
        return child
    try:
        work()
    finally:
        os._exit(0)


def _answer_calls(function: Callable[..., Any], connection: socket.socket) -> None:
    global _workers_id
    _workers_id = os.getpid()
    _send(connection, "ready")
    while True:
        arguments = _receive(connection)
        try:
            _send(connection, (function(*arguments), None))
        except BaseException as error:
            _send(connection, (_portable(error), traceback.format_exc()))


def _fork_on_request(function: Callable[..., Any], ours: socket.socket, theirs: Any) -> None:
    gc.freeze()  # the program's garbage is not ours to finalise
    theirs.close()
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):  # the program handles it, and only once
            signal.signal(number, signal.SIG_DFL if number == signal.SIGCHLD else signal.SIG_IGN)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    children = []
    try:
        while descriptors := socket.recv_fds(ours, 1, 1)[1]:
            with socket.socket(fileno=descriptors[0]) as connection:
                connection.setblocking(True)
                children.append(_fork(functools.partial(_answer_calls, function, connection)))
    finally:
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


def _end(owner: int, forker: int, requests: socket.socket, idle: list[socket.socket]) -> None:
    if os.getpid() == owner:
        requests.shutdown(socket.SHUT_RDWR)  # other forks may hold it open
        with contextlib.suppress(ChildProcessError):
            os.waitpid(forker, 0)
    for connection in (requests, *idle):
        connection.close()


class Processes:
    """Each has a copy of the program as it was when this was made, and ends when this is freed.

    Any thread may call it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.owner = os.getpid()
        self._idle: list[socket.socket] = []
        self._starting = threading.Lock()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()  # else a copy may print it again
        self._requests, theirs = _socket_pair()
        with theirs:
            forker = _fork(lambda: _fork_on_request(function, theirs, self._requests))
        weakref.finalize(self, _end, self.owner, forker, self._requests, self._idle)

    def __call__(self, *arguments: Any) -> Any:
        try:
            with contextlib.ExitStack() as on_failure:
                connection = on_failure.enter_context(self._take())
                _send(connection, arguments)
                result, failure = _receive(connection)
                on_failure.pop_all()
        except ConnectionError:
            raise _core.Error(
                "the process that ran it has ended, as on a crash or for lack of memory; use fewer "
                "workers, or workers=0 to see why"
            ) from None
        self._idle.append(connection)
        if failure is not None:
            raise result from _core.Error(f"in a worker's process:\n{failure}")
        return result

    def _take(self) -> socket.socket:
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        with self._starting:  # one at a time, since another may become idle meanwhile
            with contextlib.suppress(IndexError):
                return self._idle.pop()
            ours, theirs = _socket_pair()
            with theirs:
                socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
            _receive(ours)
            return ours
