#!/usr/bin/env bash
# Builds everything a file at a time, with STOKER_UNITY=OFF, which shows a missing #include that the
# usual build hides. It does not optimise, to be quick.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root" || exit

install_packages libbenchmark-dev libopencv-imgcodecs-dev python3-dev
install_venv tools nanobind
configure
say "Building a file at a time"
cmake --preset release -B build-separate -DSTOKER_UNITY=OFF -DCMAKE_CXX_FLAGS_RELEASE=-O0 \
  -DSTOKER_BUILD_BENCHMARKS=ON -DSTOKER_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$cache/tools/bin/python" \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "-D$(grep '^STOKER_TORCH_DIR' build/CMakeCache.txt)" >/dev/null
cmake --build build-separate -j "$jobs" -- -k 0
