#!/usr/bin/env bash
# Parses each file alone, as STOKER_UNITY=OFF would compile it. That shows a missing #include that
# the usual build hides. It makes no code and links nothing, which halves the time.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root" || exit

install_packages clang-19 python3-dev
install_venv tools nanobind
configure
say "Parsing a file at a time"
cmake --preset release -B build-separate -DSTOKER_UNITY=OFF -DCMAKE_CXX_COMPILER=clang++-19 \
  -DCMAKE_CXX_FLAGS_RELEASE=-fsyntax-only -DSTOKER_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$cache/tools/bin/python" \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "-D$(grep '^STOKER_TORCH_DIR' build/CMakeCache.txt)" >/dev/null
# The usual build compiles some files alone already, and nanobind's are not ours.
objects() { ninja -C "$1" -t targets all | grep -o '^[^:]*[.]cpp[.]o'; }
objects build-separate | grep -vxFf <(objects build) | grep -v nanobind-static |
  xargs ninja -C build-separate -j "$jobs" -k 0
