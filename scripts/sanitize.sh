#!/usr/bin/env bash
# Runs the core's tests under ASan with UBSan and under TSan, and each fuzz target briefly. The
# GPU tests run under TSan too, on the stand-in for CUDA, where there are nvcc and a CUDA LibTorch.
#
# TSan's build has every part turned on and compiles a file at a time. So it also shows a missing
# #include that the usual build hides.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root" || exit

scripts/fuzz.sh
configure_every_part --preset tsan
say "Building a file at a time"
cmake --build --preset tsan -j "$jobs" -- -k 0
for preset in asan tsan; do
  say "Testing under $preset"
  # The real data would only make the same paths take longer.
  STOKER_TEST_DATA='' ctest --preset "$preset" -j "$jobs" --no-tests=error
done
