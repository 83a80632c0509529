"""The archive that scripts/package.sh builds."""

import re
import shutil

import pytest
from conftest import BIN, slow
from portable import CACHE, bare_debian_11, built_by, output_of, under_qemu

pytestmark = slow
ON_THE_BARE_SYSTEM = """
tar -xf /stoker.tar.xz -C /opt && cd /opt/stoker-*
bin/folder2lmdb /train.lmdb /again.lmdb
cmake -S share/stoker/minimal -B /build -GNinja "-DCMAKE_PREFIX_PATH=$PWD;/site/torch"
cmake --build /build
/build/train /again.lmdb /val.lmdb
"""
CROSSING = """
#include <stoker/stoker.h>
#include <iostream>
int main(int, char** argv) {
  stoker::steps::Custom failing{.apply = [](stoker::Sample&) { throw std::out_of_range("mine"); }};
  try {
    stoker::Loader(argv[1], {failing}, {.workers = 2}).next();
  } catch (const std::exception& error) {
    std::cout << error.what();
  }
  try {
    stoker::Dataset::open("absent");
  } catch (const stoker::DataError&) {
    std::cout << ", with " << std::uncaught_exceptions() << " uncaught";
  }
}
"""


@pytest.fixture(scope="module")
def archive():
    return built_by("package.sh")


def unpacked(archive, folder):
    output_of("tar", "-xf", archive, "-C", folder)
    return folder / archive.name.removesuffix(".tar.xz")


def test_it_has_its_licences_and_its_exceptions_cross_into_a_program(archive, shapes, tmp_path):
    assert re.fullmatch(r"stoker-[\d.]+-linux-x86_64\.tar\.xz", archive.name)
    top = unpacked(archive, tmp_path)
    licences = " ".join(path.name for path in top.glob("share/doc/stoker/licenses/*"))
    assert all(name in licences for name in ("libjpeg", "libzlib", "xxhash", "curl", "openssl"))
    flags = output_of("pkg-config", "--cflags", "--libs", top / "lib/pkgconfig/stoker.pc").split()
    (tmp_path / "a.cpp").write_text(CROSSING)
    output_of("c++", "a.cpp", *flags, cwd=tmp_path)
    printed = output_of(tmp_path / "a.out", shapes / "val.lmdb")
    assert "mine" in printed and printed.endswith("with 0 uncaught")


def test_the_small_example_learns_on_a_bare_debian_11_without_a_network(archive, shapes, tmp_path):
    settings = (BIN.parent / "CMakeCache.txt").read_text()
    site = re.search(r"^STOKER_TORCH_DIR:\w+=(/.*)/torch$", settings, re.M)
    if not site:
        pytest.skip("it was built without PyTorch's wheel")
    system = bare_debian_11(tmp_path / "debian", "--include=g++,xz-utils")
    shutil.copy(archive, system / "stoker.tar.xz")
    for name in ("train.lmdb", "val.lmdb"):
        shutil.copy(shapes / name, system)
    # It gets only LibTorch, and conda-forge's CMake and Ninja.
    mounts = {"site": site[1], "tools": CACHE / "portable/x86_64/toolchain", "dev": "/dev"}
    script = ""
    for name, source in mounts.items():
        (system / name).mkdir(exist_ok=True)
        script += f"mount --bind -o ro {source} {system / name}\n"
    script += f"mount -t proc proc {system}/proc\n"
    script += f'chroot {system} sh -ec "$0"'
    inside = ["unshare", "--net", "--mount", "sh", "-ec", script, ON_THE_BARE_SYSTEM]
    printed = output_of(*inside, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin:/tools/bin"})
    assert "GNU 10." in printed and float(printed.split()[-1]) > 0.8


def test_the_commands_of_the_one_for_arm_run(source, tmp_path):
    top = unpacked(built_by("package.sh", "--aarch64"), tmp_path)
    output_of(*under_qemu(), top / "bin/folder2lmdb", source, tmp_path / "a.lmdb")
    assert "all sound" in output_of(
        *under_qemu(), top / "bin/stoker", "verify", tmp_path / "a.lmdb"
    )
