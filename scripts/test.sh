#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests.
#
# usage: scripts/test.sh [CMAKE_OPTION...]
#
# Tests on real data need STOKER_TEST_DATA, and those on a GPU need one; without, they are skipped.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

configure "$@"
install_venv tools pytest pillow numpy lmdb msgpack pycocotools
build

say "Testing the library"
ctest --test-dir "$root/build" -j "$jobs" --output-on-failure --no-tests=error
say "Testing the programs"
"$cache/tools/bin/python" -B -m pytest -q -rs -p no:cacheprovider "$root/tests/cli"
