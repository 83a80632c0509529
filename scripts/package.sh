#!/usr/bin/env bash
# Writes dist/stoker-VERSION-linux-x86_64.tar.xz, to unpack beside LibTorch on any Linux with glibc 2.28.
#
# usage: scripts/package.sh [--aarch64]
#
# scripts/portable.sh says what it needs and installs.
# shellcheck source=scripts/portable.sh
source "$(dirname "$0")/portable.sh"

(($# == 0)) || { say "usage: scripts/package.sh [--aarch64]"; exit 2; }
folder=$root/build-portable/$arch-package
mkdir -p "$folder"

# The library has its own copy of the C++ runtime, since the system's may be too old. Memory and exceptions
# cross between it and the program, so it takes their few functions from the system's. This stands in for that.
$CXX -shared -fPIC -nostdlib -w -Wl,-soname,libstdc++.so.6 -o "$folder/runtime.so" -x c++ - <<'END'
#include <new>
extern "C" void __cxa_get_globals() {}
extern "C" void __cxa_get_globals_fast() {}
void* operator new(std::size_t) {}
void* operator new(std::size_t, std::align_val_t) {}
void* operator new(std::size_t, const std::nothrow_t&) noexcept {}
void operator delete(void*) noexcept {}
void operator delete(void*, std::align_val_t) noexcept {}
END
archives=$(find "$static/lib" -name '*.a' -printf '%f:')libarchive.a:libstdc++.a
definitions+=("CMAKE_SHARED_LINKER_FLAGS=-Wl,--no-as-needed $folder/runtime.so $linker_flags -Wl,--exclude-libs,$archives")

cmake -S "$root" -B "$folder" "${definitions[@]/#/-D}" -DSTOKER_WITH_TORCH=OFF -DSTOKER_BUILD_{TESTS,EXAMPLES}=OFF \
  -DCMAKE_INSTALL_LIBDIR=lib "-DCMAKE_STRIP=$toolchain/bin/$triple-strip" >/dev/null
phase "Building the package" cmake --build "$folder"
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:.*=//p' "$folder/CMakeCache.txt")
stage=$work/stoker-$version-linux-$arch
cmake --install "$folder" --strip --prefix "$stage" >/dev/null
cp -r "$root/examples/minimal" "$stage/share/stoker"
bundle "$stage"
