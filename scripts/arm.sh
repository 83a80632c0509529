#!/usr/bin/env bash
# Builds the core for aarch64 with Debian's cross compiler, and runs its tests under qemu.
# It then compares a packed file and each preset's batches with those of this machine's build.
#
# usage: scripts/arm.sh
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages g++-aarch64-linux-gnu qemu-user
sysroot=$cache/arm64/root

# Some of Debian's packages cannot be installed beside their x86-64 twins, so all are only unpacked.
if [[ ! -f $sysroot/finished ]]; then
  say "Unpacking Debian's arm64 packages into $sysroot"
  state=$cache/arm64/apt
  mkdir -p "$state"/{lists,archives}/partial "$sysroot" && touch "$state/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::status=$state/status"
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
  mapfile -t libraries < <(printf '%s\n' "${packages[@]}" | grep -- '-dev$' | grep -v gloo)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --yes --no-install-recommends libc6-dev "${libraries[@]}"
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$sysroot"; done
  while read -r link; do
    ln -sfnr "$sysroot$(readlink "$link")" "$link"
  done < <(find "$sysroot" -type l -lname '/*')
  touch "$sysroot/finished"
fi

configure
build core_tests
arm=$root/build-arm
export QEMU_LD_PREFIX=$sysroot
cmake -S "$root" -B "$arm" -G Ninja -DCMAKE_SYSTEM_{NAME=Linux,PROCESSOR=aarch64} "-DCMAKE_SYSROOT=$sysroot" \
  -DCMAKE_{C_COMPILER=aarch64-linux-gnu-gcc,CXX_COMPILER=aarch64-linux-gnu-g++,CXX_COMPILER_LAUNCHER=ccache} \
  -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
  -DSTOKER_{WITH_TORCH,BUILD_EXAMPLES,INSTALL}=OFF -DSTOKER_WERROR=ON -DCMAKE_CXX_FLAGS=-Wno-psabi >/dev/null
phase "Building for Arm" cmake --build "$arm" -j "$jobs" --target core_tests
phase "Testing under qemu" ctest --test-dir "$arm" -j "$jobs" --output-on-failure --no-tests=error -E NOT_BUILT

hashes() { "$@" --gtest_filter='SameBytes.*' | grep '^hash of'; }
ours=$(hashes "$root/build/tests/core_tests")
diff <(echo "$ours") <(hashes qemu-aarch64 "$arm/tests/core_tests")
say "All $(wc -l <<<"$ours") hashes are the same as on this machine"
