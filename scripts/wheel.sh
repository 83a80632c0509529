#!/usr/bin/env bash
# Builds into dist/ a wheel for Python 3.12 and later that runs on any Linux with glibc 2.28.
#
# usage: scripts/wheel.sh [--aarch64] [3.10] [3.11]     also builds a wheel for each of these Pythons
#
# scripts/portable.sh says what it needs and installs.
# shellcheck source=scripts/portable.sh
source "$(dirname "$0")/portable.sh"

for version in "$@"; do
  [[ $version == 3.1[012] ]] || { say "usage: scripts/wheel.sh [--aarch64] [3.10] [3.11]"; exit 2; }
done

for version in 3.12 "$@"; do
  # This machine's Python builds the wheel, against the headers of one for the wheel's processor.
  install_conda "$cache/python-$version" "python=$version" pip
  target=$cache/portable/$arch/python-$version
  install_conda "$target" --platform $platform "python=$version"
  own=("Python_INCLUDE_DIR=$target/include/python$version" "CMAKE_STRIP=$toolchain/bin/$triple-strip")
  say "Building the wheel for Python $version"
  rm -rf "${work:?}"/*
  _PYTHON_HOST_PLATFORM=linux-$arch SETUPTOOLS_EXT_SUFFIX=.cpython-${version/./}-$arch-linux-gnu.so \
    "$cache/python-$version/bin/python" -m pip wheel --quiet --no-deps -w "$work" "$root" \
    --config-settings "build-dir=$root/build-portable/$arch-$version" \
    "${definitions[@]/#/--config-settings=cmake.define.}" "${own[@]/#/--config-settings=cmake.define.}"
  bundle "$work"/*.whl
done
