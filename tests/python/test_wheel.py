"""The portable wheel that scripts/wheel.sh builds."""

import re
import shutil
import zipfile

import pytest
from conftest import slow
from mock_store import MockStore
from portable import CACHE, bare_debian_11, built_by, output_of, under_qemu
from servers import make_certificate

pytestmark = slow
PYTHON = CACHE / "python-3.12"
RUNTIMES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so\.\d")
ON_THE_BARE_SYSTEM = """
if command -v cc || command -v c++; then exit 1; fi
python -m pip install --quiet --no-index --find-links /wheels stoker
folder2lmdb /images a.lmdb --on-error skip
stoker show a.lmdb sheet.png
python -c '
import stoker
loader = stoker.Loader("a.lmdb", "imagenet-train", 8, shuffle=True)
print(sum(len(images) for images, _ in loader), "samples")'
"""


@pytest.fixture(scope="module")
def wheel():
    return built_by("wheel.sh")


def test_it_holds_one_core_and_its_licences_and_needs_only_the_runtimes(wheel, tmp_path):
    assert wheel.name.endswith("-cp312-abi3-manylinux_2_28_x86_64.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert [path.name for path in binaries if b"stoker-worker" in path.read_bytes()] == [
        "_core.abi3.so"
    ]
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", *binaries)))
    assert all(RUNTIMES.fullmatch(name) for name in needed - {path.name for path in binaries})
    licences = " ".join(path.name for path in tmp_path.glob("*.dist-info/licenses/bundled/*"))
    assert all(name in licences for name in ("libtiff", "libzlib", "protozero", "curl", "openssl"))


def test_it_reads_over_tls(wheel, noise, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    certificate = make_certificate(tmp_path / "certs")
    settings = {"SSL_CERT_FILE": str(certificate), "STOKER_DATA_CACHE": str(tmp_path)}
    command = [PYTHON / "bin/python", "-c", "import _stoker_programs as p; p.stoker()", "verify"]
    with MockStore(certificate) as server:
        server.put("/all.lmdb", noise / "all.lmdb")
        printed = output_of(*command, f"{server.url}/all.lmdb", cwd=tmp_path, env=settings)
    assert "400 records, all sound" in printed


def test_it_works_on_a_bare_debian_11_without_a_network(wheel, data, tmp_path):
    system = bare_debian_11(tmp_path / "debian")
    shutil.copytree(PYTHON, system / str(PYTHON)[1:], symlinks=True)
    for name in ("libstdc++*", "libgcc_s*"):  # conda's newer ones would hide a fault
        for library in system.glob(f"{str(PYTHON)[1:]}/lib/{name}"):
            library.unlink()
    output_of(
        PYTHON / "bin/python",
        "-m",
        "pip",
        "download",
        "-q",
        "-d",
        system / "wheels",
        "--only-binary=:all:",
        "--platform=manylinux_2_28_x86_64",
        wheel,
    )
    shutil.copytree(data / "images", system / "images")
    inside = ["unshare", "--net", "chroot", system, "sh", "-ec", ON_THE_BARE_SYSTEM]
    printed = output_of(*inside, env={"PATH": f"{PYTHON}/bin:/usr/sbin:/usr/bin:/bin"})
    assert "Drew 16 samples" in printed and printed.endswith("59 samples\n")


def test_the_one_for_arm_gives_the_same_epoch(wheel, shapes, tmp_path):
    arm = built_by("wheel.sh", "--aarch64")
    assert arm.name.endswith("-cp312-abi3-manylinux_2_28_aarch64.whl")
    script = """import hashlib, stoker, sys
batches = [images for images, _ in stoker.Loader(sys.argv[1], "deit-train", 16, seed=0)]
print(sum(map(len, batches)), hashlib.sha256(b"".join(map(bytes, batches))).hexdigest())"""
    printed = []
    for one, arch, runner in ((wheel, "x86_64", []), (arm, "aarch64", under_qemu())):
        install = [PYTHON / "bin/python", "-m", "pip", "install", "-q", "--only-binary=:all:"]
        output_of(*install, f"--platform=manylinux_2_28_{arch}", "--target", tmp_path / arch, one)
        python = CACHE / "portable" / arch / "python-3.12/bin/python"
        printed.append(
            output_of(*runner, python, "-c", script, shapes / "val.lmdb", cwd=tmp_path / arch)
        )
    assert printed[0] == printed[1] and int(printed[0].split()[0]) > 0
