"""Holds each build to what the releases under tests/release/ have promised."""

import hashlib
import os
import re
import subprocess
import sys

import pytest
from conftest import BIN, ROOT

import stoker

RELEASES = ROOT / "tests/release"
DIGESTS = {
    "0.1.0": "d68aed237867effe6dea566bfaf03410257c22faca91b2c429e0c79cd4229973",
    "0.2.0": "2d4e7609ac379091345d92b5cfa8832275dbcd9c169d6b08fbf741fe6876a24c",
}
# Promises that were given up on purpose, because the released result was wrong.
CORRECTED = {
    # Leaving it out must differ from False, which silences the warning of an unsharded loader.
    "python Loader.__init__(distributed) = False",
}


def lines_of(*command, **options):
    return subprocess.check_output(command, text=True, timeout=600, **options).splitlines()


def needs_torch():
    if not (BIN / "released_0_1_0_torch").exists():
        pytest.skip("it was built without LibTorch")


def promises_of(version):
    return (RELEASES / version / "promises.txt").read_text().splitlines()


@pytest.mark.parametrize("version", DIGESTS)
def test_the_files_of_a_release_are_never_edited(version):
    files = sorted(path for path in (RELEASES / version).iterdir() if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    assert digest == DIGESTS[version]


def test_this_version_is_guarded():
    assert stoker.__version__ in DIGESTS


PROMISES = [line for version in DIGESTS for line in promises_of(version)]


@pytest.mark.parametrize("kind", sorted({line.split()[0] for line in PROMISES}))
def test_all_that_was_released_is_still_there(kind):
    if kind.startswith("torch"):
        needs_torch()
    promised = {line for line in PROMISES if line.split()[0] == kind}
    present = set(lines_of(sys.executable, ROOT / "scripts/promises.py", BIN.parent, kind))
    assert sorted(promised - present) == sorted(promised & CORRECTED)


def structs_first_released_in(version):
    structs = {}
    for line in promises_of(version):
        # A batch has members in its base too, so it could never be unpacked.
        if found := re.match(r"header (stoker::(?!Batch).*)::(\w+): member (\d+)", line):
            structs.setdefault(found[1], {})[int(found[3])] = found[2]
    return {struct: members for struct, members in structs.items() if 0 in members}


def test_a_released_struct_unpacks_into_the_members_that_it_had(tmp_path):
    structs = dict(one for version in DIGESTS for one in structs_first_released_in(version).items())
    assert len(structs) > 50
    program = "#undef NDEBUG\n#include <stoker/stoker.h>\n#include <cassert>\nint main() {\n"
    for struct, members in structs.items():
        names = [members[place] for place in sorted(members)]
        program += f"{{ auto& whole = *std::allocator<{struct}>().allocate(1);\n"
        program += f"auto& [{', '.join(names)}] = whole;\n"
        program += "".join(f"assert(&{name} == &whole.{name});\n" for name in names) + "}\n"
    (tmp_path / "unpack.cpp").write_text(program + "}\n")
    lines_of("c++", "-std=c++20", f"-I{ROOT / 'include'}", "unpack.cpp", cwd=tmp_path)
    lines_of(tmp_path / "a.out")


PROGRAMS = sorted(path for path in RELEASES.glob("*/*.*") if path.suffix != ".txt")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_program_prints_what_it_did(program, source, tmp_path):
    built = f"released_{program.parent.name.replace('.', '_')}"
    command = {
        "core": [BIN / built],
        "torch": [BIN / f"{built}_torch"],
        "package": [sys.executable, program],
        "commands": ["bash", program],
    }[program.stem]
    if program.stem == "torch":
        needs_torch()
    environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    printed = lines_of(*command, cwd=tmp_path, env=environment)
    assert printed == program.with_suffix(".txt").read_text().splitlines()
