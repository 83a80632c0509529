"""Uses Stoker from outside the checkout, with the CMake code of docs/building.md."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import BIN, ROOT, slow

OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
MANUAL = (ROOT / "docs/building.md").read_text()
FIND, FETCH = re.findall(r"```cmake\n(.*?)```", MANUAL, re.S)
PROGRAM = """
#include <stoker/stoker.h>
#include <iostream>
int main(int, char** argv) {
  stoker::pack(argv[1], "a.lmdb");
  std::size_t count = 0;
  auto pipeline = stoker::presets::ssd_eval().with(stoker::steps::Grayscale{});
  stoker::Loader loader(stoker::Dataset::open("a.lmdb"), pipeline, {.batch_size = 2});
  for (auto& batch : loader) count += batch.size();
  try {
    stoker::Dataset::open("absent");
  } catch (const stoker::DataError&) {
    std::cout << count << " samples";
  }
}
"""
SCRIPT = """
import sys, stoker
stoker.pack(sys.argv[1], "a.lmdb")
loader = stoker.Loader("a.lmdb", "imagenet-train", 2)
print([(type(images).__name__, len(images)) for images, _ in loader])
"""
BATCHES = "[('ndarray', 2), ('ndarray', 1)]\n"


def call(*command, cwd):
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=OUTSIDE, capture_output=True, text=True, timeout=1800
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_and_run(folder, lists, source, *options):
    lists = lists.replace(" COMPONENTS torch", "").replace("stoker::torch", "stoker::core")
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(mine CXX)\n{lists}"
    )
    (folder / "train.cpp").write_text(PROGRAM)
    call(
        "cmake",
        "-GNinja",
        "-B",
        "build",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        *options,
        cwd=folder,
    )
    call("cmake", "--build", "build", "-j", 2, "--target", "train", cwd=folder)
    assert call("build/train", source, cwd=folder) == "3 samples"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BIN.parent, "--prefix", folder / "first", cwd=folder)
    return (folder / "first").rename(folder / "moved")


def test_the_cmake_package_serves_a_project(prefix, source, tmp_path):
    build_and_run(tmp_path, FIND, source, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_a_copy_of_the_small_example_builds_and_learns(prefix, shapes, tmp_path):
    if not (BIN / "train_classifier").exists():
        pytest.skip("it was built without LibTorch")
    folder = shutil.copytree(ROOT / "examples/minimal", tmp_path / "mine")
    assert FIND in (folder / "CMakeLists.txt").read_text()
    assert len((folder / "train.cpp").read_text().splitlines()) < 80
    call("cmake", "-GNinja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)
    call("cmake", "--build", "build", cwd=folder)
    printed = call("build/train", shapes / "train.lmdb", shapes / "val.lmdb", cwd=folder)
    assert float(printed.split()[-1]) > 0.8 and (folder / "model.pt").exists()


@slow
def test_the_kernel_builds_after_the_projects_own_find_package(prefix, tmp_path):
    found = re.search(
        r"^STOKER_TORCH_DIR:\w+=(/.*)", (BIN.parent / "CMakeCache.txt").read_text(), re.M
    )
    if not found or not list(BIN.parent.glob("src/torch/libstoker_cuda.a")):
        pytest.skip("it was built without the CUDA kernel")
    assert configured(tmp_path, f"find_package(Torch REQUIRED)\n{FIND}", prefix, found[1])[0] == 0
    call("cmake", "--build", "build", "--target", "stoker_cuda", cwd=tmp_path)


def stub_of_libtorch(folder, minor):
    version = folder / "include/torch/csrc/api/include/torch/version.h"
    for path in (
        version,
        folder / "lib/libtorch_cpu.so",
        folder / "share/cmake/Torch/TorchConfig.cmake",
    ):
        path.parent.mkdir(parents=True)
        path.touch()
    version.write_text(f"#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR {minor}\n")
    return folder


def configured(folder, lists, *paths):
    """CMake's status, and its messages on one line."""
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.10)\nproject(mine CXX)\n{lists}"
    )
    (folder / "train.cpp").touch()
    command = [
        "cmake",
        "-GNinja",
        "-B",
        "build",
        f"-DCMAKE_PREFIX_PATH={';'.join(map(str, paths))}",
    ]
    done = subprocess.run(command, cwd=folder, env=OUTSIDE, capture_output=True, text=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize("lists", [FIND, FIND.replace(" COMPONENTS torch", "")])
def test_too_old_a_libtorch_is_named_and_can_then_be_replaced(prefix, tmp_path, lists):
    old, new = stub_of_libtorch(tmp_path / "old", 6), stub_of_libtorch(tmp_path / "new", 8)
    status, message = configured(tmp_path, lists, prefix, old)
    assert status != 0 and f"2.7 or later, and {old} holds LibTorch 2.6" in message
    status, message = configured(tmp_path, lists, prefix, new)
    assert status == 0 and f"LibTorch 2.8 in {new}" in message and "Warning" not in message


def test_a_project_of_the_core_alone_minds_no_libtorch(prefix, tmp_path):
    lists = FIND.replace(" COMPONENTS torch", "").replace("stoker::torch", "stoker::core")
    assert configured(tmp_path, lists, prefix, stub_of_libtorch(tmp_path / "old", 6))[0] == 0


def test_a_project_gets_one_libtorch(prefix, tmp_path):
    first, own = stub_of_libtorch(tmp_path / "first", 8), stub_of_libtorch(tmp_path / "own", 9)
    find_own = f"find_package(Torch REQUIRED PATHS {own} NO_DEFAULT_PATH)\n"
    status, message = configured(tmp_path, FIND + find_own, prefix, first)
    assert status != 0 and "call find_package(Torch) first" in message
    status, message = configured(tmp_path, find_own + FIND, prefix, first)
    assert status == 0 and f"LibTorch 2.9 in {own}" in message


def test_pkg_config_serves_a_program(prefix, source, tmp_path):
    (described,) = prefix.glob("lib*/**/stoker.pc")
    flags = call("pkg-config", "--cflags", "--libs", described, cwd=tmp_path).split()
    (tmp_path / "a.cpp").write_text(PROGRAM)
    call("c++", "-Wall", "-Wextra", "-Wconversion", "-Werror", "a.cpp", *flags, cwd=tmp_path)
    assert call("./a.out", source, cwd=tmp_path) == "3 samples"


@pytest.mark.parametrize(
    ("flag", "code", "words"),
    [
        ("-std=c++17", "", "Stoker needs C++20"),
        ("-D_GLIBCXX_USE_CXX11_ABI=0", "", "Stoker needs the C++11 ABI"),
        ("-Werror", "pipeline.with(stoker::steps::Normalize{});", "nodiscard"),
        ("-Werror", "dataset.subset({1});", "nodiscard"),
    ],
)
def test_a_slip_gets_one_clear_error(flag, code, words):
    program = (
        "#include <stoker/stoker.h>\nvoid f(stoker::Pipeline pipeline, stoker::Dataset dataset)"
    )
    command = ["c++", "-std=c++20", flag, "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"]
    done = subprocess.run(command, input=f"{program} {{ {code} }}", capture_output=True, text=True)
    (error,) = re.findall(".*error:.*", done.stderr)
    assert words in error


# stoker::torch is a library of its own, and needs these of the core.
FOR_LIBTORCH = ("batch/target_of.h", "doctor/phase_times.h", "load/loop.h")


def test_only_the_public_api_is_exported(prefix):
    assert call(prefix / "bin/stoker", "--version", cwd=prefix).startswith("stoker 0.")
    symbols = call(
        "nm", "-DC", "--defined-only", next(prefix.glob("lib*/**/libstoker.so")), cwd=prefix
    )
    headers = [*prefix.glob("include/stoker/**/*.h"), *(ROOT / "src" / one for one in FOR_LIBTORCH)]
    code = re.sub(r'//.*|".*?"', "", "".join(path.read_text() for path in headers))
    declared = set(re.findall(r"(?:class|struct|namespace|using) (\w+)", code))
    declared |= set(re.findall(r"(\w+)(?:\(|\{| =)", code)) | {"operator"}
    defined = re.findall(r"^\S+ \S (?:[^(<\n]* )?stoker::([\w:]+)", symbols, re.M)
    names = {name for one in defined for name in one.split("::") if name}
    assert not re.findall(r"^\S+ \S (?!(?:[^(<\n]* )?stoker::).*", symbols, re.M)
    assert "open" in names and names <= declared - {"Impl"}


def use_the_package(folder, requirement, source):
    call(sys.executable, "-m", "venv", "venv", cwd=folder)
    call("venv/bin/pip", "install", "--quiet", requirement, cwd=folder)
    assert call("venv/bin/python", "-c", SCRIPT, source, cwd=folder) == BATCHES
    call("venv/bin/folder2lmdb", source, "b.lmdb", cwd=folder)
    assert "all sound" in call("venv/bin/stoker", "verify", "b.lmdb", cwd=folder)


def test_the_wheel_in_a_clean_environment_without_torch(source, tmp_path):
    wheels = list(BIN.parent.glob("wheel/*.whl"))
    if not wheels:
        pytest.skip("there is no wheel; scripts/test.sh builds it")
    use_the_package(tmp_path, wheels[0], source)


@slow
def test_pip_install_from_git(source, tmp_path):
    use_the_package(tmp_path, f"git+file://{ROOT}", source)


@pytest.mark.parametrize(
    ("name", "header", "text", "words"),
    [
        (
            "hwy",
            "hwy/highway.h",
            "HWY_MAJOR 0|HWY_MINOR 16|HWY_PATCH 0",
            "is Highway 0.16.0, and Stoker needs Highway 1.0.3",
        ),
        ("tiff", "tiffvers.h", 'TIFFLIB_VERSION_STR "LIBTIFF, Version 4.3.0"', "is libtiff 4.3.0"),
        ("jpeg", "jconfig.h", "JPEG_LIB_VERSION 90", "is not libjpeg-turbo"),
    ],
)
def test_a_library_that_is_too_old_is_named_with_the_remedy(tmp_path, name, header, text, words):
    (tmp_path / "hwy").mkdir()
    (tmp_path / header).write_text("".join(f"#define {line}\n" for line in text.split("|")))
    command = ["cmake", "-GNinja", "-S", ROOT, "-B", tmp_path / "build", "-DSTOKER_WITH_TORCH=OFF"]
    done = subprocess.run(
        [*command, f"-DSTOKER_{name}_INCLUDE={tmp_path}"], capture_output=True, text=True
    )
    message = " ".join(done.stderr.split())
    assert done.returncode != 0 and words in message and "environment.yml" in message


@slow
def test_fetch_content_builds_no_tests_and_leaves_the_parents_flags(source, tmp_path):
    build_and_run(tmp_path, FETCH, source, f"-DSTOKER_URL=file://{ROOT}", "-DSTOKER_WITH_TORCH=OFF")
    commands = (tmp_path / "build/compile_commands.json").read_text()
    assert "_test" not in commands.replace(str(tmp_path), "")
    (own,) = re.findall(r'"command": .*train\.cpp"', commands)
    assert not re.findall(r" -[WOfD]\S*", own)


@slow
def test_the_manuals_commands_build_it_from_conda_forge(source, tmp_path):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    commands = re.search(r"^conda env create.*?\n(.*?)```", MANUAL, re.S | re.M)[1]
    call("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    clone, prefix = tmp_path / "clone", tmp_path / "env"
    call("micromamba", "create", "-y", "-p", prefix, "-f", "environment.yml", cwd=clone)
    inside = ("micromamba", "run", "-p", prefix)
    call(*inside, "bash", "-ec", commands, cwd=clone)
    call(*inside, "ctest", "--preset", "release", "-j", 2, cwd=clone)
    assert call(*inside, "python", "-c", SCRIPT, source, cwd=tmp_path) == BATCHES
    assert f"{prefix}/lib/libjpeg" in call("ldd", clone / "build/bin/folder2lmdb", cwd=tmp_path)


@slow
def test_cpack_makes_a_deb_and_a_tarball(tmp_path):
    call("cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (deb,) = tmp_path.glob("*.deb")
    assert "liblmdb0" in call("dpkg-deb", "--field", deb, "Depends", cwd=tmp_path)
    assert "usr/bin/folder2lmdb" in call("dpkg-deb", "--contents", deb, cwd=tmp_path)
    assert "stokerConfig.cmake" in call("tar", "tf", next(tmp_path.glob("*.tar.gz")), cwd=tmp_path)
