#!/usr/bin/env bash
# Fuzzes each of Stoker's own parsers under AddressSanitizer and UBSan.
#
# usage: scripts/fuzz.sh [LIBFUZZER_OPTION...]     by default, a quick run with a fixed seed
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root" || exit

install_packages "${packages[@]}" clang-19 libclang-rt-19-dev
export preset=fuzz
if (($# == 0)); then
  preset=asan
  set -- -seed=1 -runs=2000
else
  install_packages llvm-19 # for names in stack traces
fi
cmake --preset "$preset" >/dev/null
cmake --build --preset "$preset" -j "$jobs"

# fuzz TARGET LIBFUZZER_OPTION...
fuzz() {
  local folder=build-$preset/fuzz/$1
  mkdir -p "$folder/corpus"
  if STOKER_FUZZ_TARGET=$1 "build-$preset/bin/fuzzer" -timeout=30 "-artifact_prefix=$folder/" "${@:2}" \
    "$folder/corpus" 2>"$folder/log"; then
    echo "$1: $(tail -n 1 "$folder/log")"
  else
    tail -n 60 "$folder/log"
    return 1
  fi
}
export -f fuzz
say "Fuzzing"
"build-$preset/bin/fuzzer" | xargs -P "$jobs" -I TARGET bash -c 'fuzz "$@"' fuzz TARGET "$@"
