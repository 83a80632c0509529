#!/usr/bin/env bash
# Runs clang-format, clang-tidy, shellcheck, ruff and mypy. clang-tidy passes over a file that it has
# already passed with the same headers, flags and checks.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root" || exit

install_packages git clang-format-19 clang-tidy-22 shellcheck libbenchmark-dev libopencv-imgcodecs-dev python3-dev
install_venv tools ruff==0.17.8 mypy==2.5.0 pillow numpy nanobind
files() { git ls-files -co --exclude-standard "$@"; }

say "Formatting, shell and Python"
files '*.c' '*.cpp' '*.h' '*.cu' | xargs clang-format-19 --dry-run --Werror
files '*.sh' .ci/run | xargs shellcheck -x
"$cache/tools/bin/ruff" format --check --quiet
"$cache/tools/bin/ruff" check --quiet
"$cache/tools/bin/mypy"

say "clang-tidy"
configure
# A build folder of its own, with every part turned on.
cmake --preset release -B build-lint -DSTOKER_BUILD_BENCHMARKS=ON -DSTOKER_BUILD_PYTHON=ON \
  "-DPython_EXECUTABLE=$cache/tools/bin/python" \
  "-D$(grep '^STOKER_TORCH_DIR' build/CMakeCache.txt)" >/dev/null
python3 scripts/tidy.py build-lint/compile_commands.json "$cache/tidy" "$jobs"
