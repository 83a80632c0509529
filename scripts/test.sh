#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests.
#
# usage: scripts/test.sh [CMAKE_OPTION...]
#
# Tests on real data need STOKER_TEST_DATA, and those on a GPU need one; without, they are skipped.
# STOKER_TEST_FRAMEWORKS=1 also installs Lightning, Accelerate, transformers and Ray, whose tests are slow.
# STOKER_TEST_SLOW=1 adds the tests that build Stoker again, and STOKER_TEST_SLOW=only runs no others.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages "${test_packages[@]}"
install_minio
phase "Configuring" configure "$@"

# The Python tests use torchvision and other libraries where the wheel of torch is already at hand.
venv=tools
requirements=(pytest pytest-xdist pillow numpy lmdb msgpack pycocotools tifffile pyarrow av libclang==18.1.1
  nanobind==3.1.0)
if grep -q "^STOKER_TORCH_DIR.*=$cache/" "$root/build/CMakeCache.txt"; then
  venv=torch-$torch_version
  requirements+=("torch==$torch_version" "torchvision==$torchvision_version" timm==1.0.32
    albumentations==2.0.8 datasets==5.2.0)
  if [[ -n ${STOKER_TEST_FRAMEWORKS:-} ]]; then
    requirements+=(lightning==2.6.6 accelerate==1.16.0 transformers==5.27.1 "ray[data]==2.61.0")
  fi
fi
phase "Installing the tests' Python packages" install_venv "$venv" --no-compile "${requirements[@]}"
build
install_package "$venv"

export OMP_NUM_THREADS=1
pytest=("$cache/$venv/bin/python" -m pytest -q -rs -p no:cacheprovider)
if [[ ${STOKER_TEST_SLOW:-} == only ]]; then
  phase "Testing the wheel and the installs" "${pytest[@]}" -m slow "$root/tests/python"
  exit
fi
phase "Testing the library" ctest --test-dir "$root/build" -j "$jobs" --output-on-failure --no-tests=error
phase "Testing the programs and the Python package" "${pytest[@]}" -n "$((jobs < 4 ? jobs : 4))" \
  --dist worksteal "$root/tests/python"

if [[ $venv == tools ]]; then
  say "Skipped: Python's CUDA path, since the tests have no PyTorch. scripts/gpu_check.sh runs it."
  exit
fi
phase "Testing Python's CUDA path on a GPU" "${pytest[@]}" --no-summary "$root/tests/gpu"
stand_in=$root/build/tests/gpu/stand_in/libcuda.so.1
if [[ -f $stand_in ]]; then
  phase "Testing Python's CUDA path on the stand-in" env "LD_PRELOAD=$stand_in" "${pytest[@]}" "$root/tests/gpu"
else
  say "Skipped: the stand-in is not built without the CUDA toolkit."
fi
