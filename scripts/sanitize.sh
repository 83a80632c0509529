#!/usr/bin/env bash
# Runs the core's tests under ASan with UBSan and under TSan, and each fuzz target briefly.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root" || exit

scripts/fuzz.sh
cmake --preset tsan >/dev/null
cmake --build --preset tsan -j "$jobs"
for preset in asan tsan; do
  say "Testing under $preset"
  # The real data would only make the same paths take longer.
  STOKER_TEST_DATA='' ctest --preset "$preset" -j "$jobs" --no-tests=error
done
