#!/usr/bin/env bash
# Fuzzes the JPEG walker and the indexed decoder under AddressSanitizer and UBSan.
#
# usage: scripts/fuzz.sh [LIBFUZZER_OPTION...]     by default, a quick run with a fixed seed
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root" || exit

install_packages "${packages[@]}" clang-19 libclang-rt-19-dev
cmake --preset fuzz >/dev/null
cmake --build --preset fuzz -j "$jobs"
(($# > 0)) || set -- -seed=1 -runs=20000
build-fuzz/bin/jpeg_seeds build-fuzz/corpus
build-fuzz/bin/jpeg_fuzzer -verbosity=0 -print_final_stats=1 -artifact_prefix=build-fuzz/ "$@" build-fuzz/corpus
