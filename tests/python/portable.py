"""What the tests of the portable wheel and of the C++ package share."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
CACHE = Path(
    os.environ.get("STOKER_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stoker")
)


def output_of(*command, **options):
    return subprocess.check_output([*map(str, command)], text=True, **{"env": OUTSIDE, **options})


def built_by(script, *arguments):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    printed = output_of(ROOT / "scripts" / script, *arguments)
    return Path(printed.splitlines()[-1].rpartition(":")[0])


def bare_debian_11(system, *options):
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("it needs root and debootstrap")
    sources = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    output_of("debootstrap", "--variant=minbase", *options, "bullseye", system, sources.split()[0])
    return system


def under_qemu():
    """The command that runs an aarch64 program on glibc 2.28."""
    if not shutil.which("qemu-aarch64"):
        pytest.skip("qemu-user is not installed")
    toolchain = CACHE / "portable/aarch64/toolchain"
    system = toolchain / "aarch64-conda-linux-gnu/sysroot"
    (runtimes,) = toolchain.glob("lib/gcc/aarch64-*/*")
    return ["qemu-aarch64", "-L", system, "-E", f"LD_LIBRARY_PATH={system}/lib64:{runtimes}"]
