"""The commands folder2lmdb and stoker, whose code is in the package's extension.

This module stands outside the package, so that a command need not import NumPy and Pillow.
"""

import importlib.util
import os
import signal
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def _run(program: str) -> int:
    # Undo what Python has done to the signals, so that they act as on any program.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)

    spec = PathFinder.find_spec("stoker._core", [str(Path(__file__).with_name("stoker"))])
    if spec is None or spec.loader is None:
        raise SystemExit(f"{program}: error: the package has lost its extension; install it again")
    # Videos are read by the package, which must then find this very module.
    core = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)
    return int(core.run_program(program, [os.fsencode(word) for word in sys.argv]))


def folder2lmdb() -> int:
    return _run("folder2lmdb")


def stoker() -> int:
    return _run("stoker")
