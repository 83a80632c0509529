#!/usr/bin/env bash
# The checks that are too slow for every change. Run them, and .ci/run, before a release: TSan, half
# a minute of each fuzz target, the portable wheels and packages, the installs from git, CPack and
# conda-forge, the Python extension under ASan, and the core on Arm.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root" || exit

command -v micromamba >/dev/null || { say "The portable wheel needs micromamba on the PATH."; exit 1; }
scripts/sanitize.sh --threads
scripts/fuzz.sh -max_total_time=30
STOKER_TEST_SLOW=only scripts/test.sh
scripts/sanitize.sh --python
scripts/arm.sh
say "All checks passed in $SECONDS s"
