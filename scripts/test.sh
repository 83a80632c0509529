#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests.
#
# usage: scripts/test.sh [CMAKE_OPTION...]
#
# Tests on real data need STOKER_TEST_DATA, and those on a GPU need one; without, they are skipped.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages lmdb-utils
configure "$@"
build

# The Python tests use torchvision and the training frameworks where the wheel of torch is already at hand.
venv=tools
if grep -q "^STOKER_TORCH_DIR.*=$cache/" "$root/build/CMakeCache.txt"; then
  venv=torch-$torch_version
  install_venv "$venv" "torch==$torch_version" "torchvision==$torchvision_version" \
    lightning==2.6.6 accelerate==1.16.0 transformers==5.27.1
fi
install_venv "$venv" pytest pytest-xdist pillow numpy lmdb msgpack pycocotools libclang==18.1.1
install_package "$venv"

say "Testing the library"
ctest --test-dir "$root/build" -j "$jobs" --output-on-failure --no-tests=error
say "Testing the programs and the Python package"
OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=1 "$cache/$venv/bin/python" -m pytest -q -rs -n "$((jobs < 4 ? jobs : 4))" -p no:cacheprovider "$root/tests/python"
