"""Makes a wheel or an installed folder self-contained, with licences, for scripts/portable.sh."""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

MOST_BYTES = 25_000_000
# The conda packages whose code is within Stoker's own files.
COMPILED_IN = {"libarchive", "nlohmann_json", "cli11", "msgpack-cxx"}
# nanobind holds a hash map, whose licence its wheel lacks but its header states.
ROBIN_MAP = "nanobind/ext/robin_map/include/tsl/robin_map.h"


def run_module(*command: object) -> None:
    done = subprocess.run(
        [sys.executable, "-m", *map(str, command)], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise SystemExit(done.stdout + done.stderr)


def add_libraries(wheel: Path, suffix: str, work: Path) -> Path:
    """Returns the unpacked wheel, whose libraries lie under its name with this suffix."""
    # auditwheel can be asked for a platform only on its own processor, so its choice is checked.
    run_module("auditwheel", "repair", "--lib-sdir", suffix, "-w", work / "repaired", wheel)
    (repaired,) = (work / "repaired").iterdir()
    if "manylinux_2_28_" not in repaired.name:
        raise SystemExit(f"{repaired.name}: it should need glibc 2.28; see `auditwheel show`")
    run_module("wheel", "unpack", "--dest", work / "unpacked", repaired)
    (unpacked,) = (work / "unpacked").iterdir()
    return unpacked


def add_zlib(libraries: Path, users: Iterable[Path], prefix: Path) -> None:
    """auditwheel counts on the system to have zlib."""
    source = (prefix / "lib" / "libz.so.1").resolve()
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
    copy = libraries / source.name.replace("libz.", f"libz-{digest}.")
    shutil.copy(source, copy)
    subprocess.check_call(["patchelf", "--set-soname", copy.name, copy])
    for user in [*libraries.iterdir(), *users]:
        if "libz.so.1" in subprocess.check_output(["patchelf", "--print-needed", user], text=True):
            subprocess.check_call(["patchelf", "--replace-needed", "libz.so.1", copy.name, user])
            if user.parent == libraries:
                subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", user])


def conda_packages(prefixes: list[Path], libraries: list[Path]) -> list[dict[str, Any]]:
    """The packages that these libraries came from, and those that are compiled in."""
    notes = [path for prefix in prefixes for path in (prefix / "conda-meta").glob("*.json")]
    every = [json.loads(path.read_text()) for path in reversed(notes)]
    packages = list({one["name"]: one for one in every}.values())  # the first prefix's
    wanted = set(COMPILED_IN)
    for library in libraries:
        name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)  # auditwheel adds a hash
        owners = {one["name"] for one in packages if f"lib/{name}" in one["files"]}
        if not owners:
            raise SystemExit(f"{name}: it is not from {prefixes[0]}, so its licence is unknown")
        wanted |= owners
    return sorted((one for one in packages if one["name"] in wanted), key=lambda one: one["name"])


def add_licences(folder: Path, libraries: Path, arguments: argparse.Namespace) -> None:
    shutil.copytree(arguments.licences, folder)
    for package in conda_packages(arguments.prefixes, list(libraries.iterdir())):
        if "GPL" in package["license"]:
            raise SystemExit(f"{package['name']}: it is under {package['license']}; leave it out")
        texts = Path(package["extracted_package_dir"], "info", "licenses")
        if not texts.is_dir():
            raise SystemExit(
                f"{texts}: it is missing; remove the cache's folder portable, and build again"
            )
        shutil.copytree(texts, folder / f"{package['name']}-{package['version']}")


def add_licences_of_nanobind(folder: Path) -> None:
    nanobind = metadata.distribution("nanobind")
    (folder / "nanobind").mkdir()
    own = next(file for file in nanobind.files or [] if file.name == "LICENSE")
    (folder / "nanobind" / "LICENSE").write_text(own.read_text())
    notice = Path(str(nanobind.locate_file(ROBIN_MAP))).read_text().partition("*/")[0]
    (folder / "nanobind" / "LICENSE.robin-map").write_text(notice + "*/\n")


def finish_wheel(arguments: argparse.Namespace, work: Path) -> Path:
    unpacked = add_libraries(arguments.source, ".libs", work)
    libraries = unpacked / "stoker.libs"
    add_zlib(libraries, unpacked.glob("stoker/_core*.so"), arguments.prefixes[0])
    licences = next(unpacked.glob("*.dist-info")) / "licenses" / "bundled"
    add_licences(licences, libraries, arguments)
    add_licences_of_nanobind(licences)
    run_module("wheel", "pack", "--dest-dir", work, unpacked)
    return next(work.glob("*.whl"))


def finish_package(arguments: argparse.Namespace, work: Path) -> Path:
    """auditwheel takes only wheels, so the programs and the library pass through it as one."""
    stage: Path = arguments.source
    own = [
        path for path in (*stage.glob("bin/*"), *stage.glob("lib/*.so.*")) if not path.is_symlink()
    ]
    carrier = work / "carrier"
    for path in own:
        (carrier / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, carrier / path.parent.name)
    notes = carrier / "lib-0.dist-info"
    notes.mkdir()
    (notes / "METADATA").write_text("Metadata-Version: 2.1\nName: lib\nVersion: 0\n")
    (notes / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_{arguments.arch}\n"
    )
    run_module("wheel", "pack", "--dest-dir", work, carrier)
    unpacked = add_libraries(next(work.glob("*.whl")), "/stoker", work)
    for folder in ("bin", "lib"):
        shutil.copytree(
            unpacked / folder, stage / folder, dirs_exist_ok=True, copy_function=shutil.copyfile
        )
    add_zlib(stage / "lib" / "stoker", own, arguments.prefixes[0])
    add_licences(
        stage / "share" / "doc" / "stoker" / "licenses", stage / "lib" / "stoker", arguments
    )
    archive = work / f"{stage.name}.tar.xz"
    subprocess.check_call(
        ["tar", "-cJf", archive, "--owner=0", "--group=0", "-C", stage.parent, stage.name]
    )
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path, help="the folder for the wheel or the archive")
    parser.add_argument("--arch", required=True)
    parser.add_argument("--prefixes", type=Path, nargs="+", help="conda's, the libraries' first")
    parser.add_argument("--licences", type=Path, help="those of what was built from source")
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        finished = (finish_package if arguments.source.is_dir() else finish_wheel)(
            arguments, Path(work)
        )
        size = finished.stat().st_size
        if size > MOST_BYTES:
            raise SystemExit(f"{finished.name}: it has {size:,} bytes, over {MOST_BYTES:,}")
        print(f"{shutil.copy(finished, arguments.output)}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
