"""Adds zlib and the licences of all that it holds to a repaired wheel, and checks it, for wheel.sh.

usage: finish_wheel.py WHEEL CONDA_PREFIX MORE_LICENCES OUTPUT_FOLDER
"""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

MOST_BYTES = 25_000_000
# The conda packages whose code is within the extension itself.
COMPILED_IN = {"libarchive", "nlohmann_json", "cli11", "msgpack-cxx"}
# nanobind holds a hash map, whose licence its wheel lacks but its header states.
ROBIN_MAP = "nanobind/ext/robin_map/include/tsl/robin_map.h"


def add_zlib(unpacked: Path, prefix: Path) -> None:
    """auditwheel counts on the system to have zlib."""
    source = (prefix / "lib" / "libz.so.1").resolve()
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
    libraries = unpacked / "stoker.libs"
    copy = libraries / source.name.replace("libz.", f"libz-{digest}.")
    shutil.copy(source, copy)
    subprocess.check_call(["patchelf", "--set-soname", copy.name, copy])
    for user in [*libraries.iterdir(), *unpacked.glob("stoker/_core*.so")]:
        if "libz.so.1" in subprocess.check_output(["patchelf", "--print-needed", user], text=True):
            subprocess.check_call(["patchelf", "--replace-needed", "libz.so.1", copy.name, user])
            if user.parent == libraries:
                subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", user])


def conda_packages(prefix: Path, libraries: list[Path]) -> list[dict[str, Any]]:
    """The packages that these libraries came from, and those that are compiled in."""
    packages = [json.loads(path.read_text()) for path in (prefix / "conda-meta").glob("*.json")]
    wanted = set(COMPILED_IN)
    for library in libraries:
        name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)  # auditwheel adds a hash
        owners = {one["name"] for one in packages if f"lib/{name}" in one["files"]}
        if not owners:
            raise SystemExit(f"{name}: it is not from {prefix}, so its licence is unknown")
        wanted |= owners
    return sorted((one for one in packages if one["name"] in wanted), key=lambda one: one["name"])


def add_licences(unpacked: Path, prefix: Path, more: Path) -> None:
    folder = next(unpacked.glob("*.dist-info")) / "licenses" / "bundled"
    shutil.copytree(more, folder)
    for package in conda_packages(prefix, list((unpacked / "stoker.libs").iterdir())):
        if "GPL" in package["license"]:
            raise SystemExit(f"{package['name']}: it is under {package['license']}; leave it out")
        texts = Path(package["extracted_package_dir"], "info", "licenses")
        if not texts.is_dir():
            raise SystemExit(f"{texts}: it is missing; remove {prefix}, and build again")
        shutil.copytree(texts, folder / f"{package['name']}-{package['version']}")

    nanobind = metadata.distribution("nanobind")
    (folder / "nanobind").mkdir()
    own = next(file for file in nanobind.files or [] if file.name == "LICENSE")
    (folder / "nanobind" / "LICENSE").write_text(own.read_text())
    notice = Path(str(nanobind.locate_file(ROBIN_MAP))).read_text().partition("*/")[0]
    (folder / "nanobind" / "LICENSE.robin-map").write_text(notice + "*/\n")


def main() -> None:
    wheel, prefix, more, output = map(Path, sys.argv[1:])
    output.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        tool = [sys.executable, "-m", "wheel"]
        subprocess.check_output([*tool, "unpack", "--dest", work, str(wheel)])
        (unpacked,) = Path(work).iterdir()
        add_zlib(unpacked, prefix)
        add_licences(unpacked, prefix, more)
        subprocess.check_output([*tool, "pack", "--dest-dir", work, str(unpacked)])
        (finished,) = Path(work).glob("*.whl")
        size = finished.stat().st_size
        if size > MOST_BYTES:
            raise SystemExit(f"{finished.name}: it has {size:,} bytes, over {MOST_BYTES:,}")
        print(f"{shutil.copy(finished, output)}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
