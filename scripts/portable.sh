# shellcheck shell=bash
# The recipe that wheel.sh and package.sh share: a compiler and libraries for any Linux with glibc 2.28.
# It takes a first argument --aarch64 off the list, and then builds for Arm.
#
# It needs an x86-64 machine with Debian 12 or Ubuntu 24.04 or later, and micromamba. The compiler and most
# libraries come from conda-forge. Its Highway and yaml-cpp need too new a C++ runtime, its libcurl needs a library
# under the LGPL, and its xxHash lacks AVX2, so those are built from this system's source packages. For Arm, so are
# LMDB, pugixml, simdjson and Lerc. All of that is kept in the cache, a little over 1 GB for each processor.
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

[[ $(uname -m) == x86_64 ]] || { say "Run this on x86-64, which also builds for Arm; here, build from source."; exit 1; }
for program in micromamba apt-get; do
  command -v $program >/dev/null || { say "This needs $program on the PATH; see scripts/portable.sh."; exit 1; }
done

if [[ ${1:-} == --aarch64 ]]; then
  shift
  arch=aarch64 platform=linux-aarch64
  from_conda=(lerc=4.0 libavif16=1.3)
  from_source=(lmdb pugixml simdjson lerc)
else
  arch=x86_64 platform=linux-64
  from_conda=(lerc=4.0.0=h27087fc_0 'lmdb<1' pugixml simdjson libavif) # a newer Lerc needs too new a C++ runtime
  from_source=()
fi

toolchain=$cache/portable/$arch/toolchain
libraries=$cache/portable/$arch/libraries
static=$cache/portable/$arch/static
sources=$cache/portable/$arch/sources
headers=$cache/portable/headers
lib=$libraries/lib
install_packages ccache libprotozero-dev xz-utils dpkg-dev
install_conda "$toolchain" "gcc_$platform=14" "gxx_$platform=14" "sysroot_$platform=2.28" cmake ninja patchelf
install_conda "$headers" nlohmann_json cli11 msgpack-cxx
install_conda "$libraries" --platform $platform 'libjpeg-turbo>=3' libpng libdeflate giflib libwebp-base libtiff \
  openjpeg libutf8proc libarchive zlib bzip2 liblzma-devel zstd openssl "${from_conda[@]}"
rm -f "$libraries/include/iconv.h" # it is GNU libiconv's, and the C library's own is to be used
install_conda "$cache/python-3.12" python=3.12 pip
PATH=$cache/python-3.12/bin:$PATH install_venv portable/tools auditwheel wheel nanobind scikit-build-core

triple=$arch-conda-linux-gnu
sysroot=$toolchain/$triple/sysroot
export PATH=$toolchain/bin:$PATH CC=$triple-gcc CXX=$triple-g++ CMAKE_TOOLCHAIN_FILE=$toolchain/toolchain.cmake
export CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=$jobs CMAKE_CXX_COMPILER_LAUNCHER=ccache
unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CMAKE_PREFIX_PATH CONDA_PREFIX PYTHONPATH
cat >"$CMAKE_TOOLCHAIN_FILE" <<END
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $arch)
list(PREPEND CMAKE_PREFIX_PATH "$static" "$libraries" "$headers")
set(CMAKE_IGNORE_PREFIX_PATH /usr /usr/local /)
END
if [[ -e $lib/librav1e.so ]]; then
  # libavif brings three encoders, and this one's debugging data would be a quarter of the wheel.
  rav1e=$(realpath "$lib/librav1e.so")
  $triple-strip -o "$rav1e.new" "$rav1e" && mv "$rav1e.new" "$rav1e"
fi

# Downloads source packages through a private apt configuration, which leaves the system's alone.
fetch_sources() {
  local codename
  codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  mkdir -p "$sources/lists/partial"
  # shellcheck disable=SC2016 # apt fills these in
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' "Release: $codename" |
    grep -E '(debian|ubuntu)/ [a-z]+ (main|universe)$' | sort -u >"$sources/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$sources/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$sources/lists" -o "Dir::Cache=$sources" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  (cd "$sources" && "${apt[@]}" source --download-only "$@")
}

# unpack_source NAME [SUBFOLDER]: with its security patches. It keeps the licence, which lies in that folder.
unpack_source() {
  dpkg-source -q --no-check --extract "$sources/$1"_*.dsc "$sources/$1" >/dev/null
  mkdir -p "$static/licenses/$1"
  find "$sources/$1/${2:-}" -maxdepth 1 -type f '(' -name 'LICENSE*' -o -name 'COPY*' ')' -exec cp {} "$static/licenses/$1" ';'
}

# build_static NAME CMAKE_OPTION...
build_static() {
  local folder=$sources/$1
  unpack_source "$1"
  cmake -S "$folder" -B "$folder/out" -DCMAKE_BUILD_TYPE=Release "-DCMAKE_INSTALL_PREFIX=$static" \
    -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -Wno-deprecated "${@:2}" >"$folder/log" 2>&1 ||
    { cat "$folder/log"; exit 1; }
  cmake --build "$folder/out" --target install >/dev/null
}

build_xxhash() (
  unpack_source xxhash
  cd "$sources/xxhash" || exit
  parts=(xxhash)
  [[ $arch == aarch64 ]] || parts+=(xxh_x86dispatch)
  $CC -O3 -fPIC -c "${parts[@]/%/.c}"
  $triple-ar rcs "$static/lib/libxxhash.a" "${parts[@]/%/.o}"
  cp "${parts[@]/%/.h}" "$static/include"
)

build_libraries_for_arm() {
  build_static pugixml
  build_static simdjson -DSIMDJSON_DEVELOPER_MODE=OFF
  build_static lerc -DBUILD_SHARED_LIBS=ON "-DCMAKE_SHARED_LINKER_FLAGS=-static-libstdc++ -Wl,--exclude-libs,ALL,-s"
  # conda-forge has libavif for Arm without its header, which is the same for every processor.
  install_conda "$sources/avif" --no-deps libavif=1.3
  cp -r "$sources/avif/include/avif" "$static/include"
  unpack_source lmdb libraries/liblmdb
  make -s -C "$sources/lmdb/libraries/liblmdb" liblmdb.a "CC=$CC" "AR=$triple-ar" XCFLAGS=-fPIC W=
  cp "$sources/lmdb/libraries/liblmdb/liblmdb.a" "$static/lib"
  cp "$sources/lmdb/libraries/liblmdb/lmdb.h" "$static/include"
}

if [[ ! -f $static/finished ]]; then
  say "Building libraries from apt's source packages into $static"
  rm -rf "$sources" "$static"
  fetch_sources highway yaml-cpp curl xxhash "${from_source[@]}"
  build_static highway -DHWY_ENABLE_TESTS=OFF -DHWY_ENABLE_EXAMPLES=OFF -DHWY_ENABLE_CONTRIB=OFF
  build_static yaml-cpp -DYAML_CPP_BUILD_TESTS=OFF -DYAML_CPP_BUILD_TOOLS=OFF
  build_static curl "-DOPENSSL_ROOT_DIR=$libraries" -DHTTP_ONLY=ON -DBUILD_CURL_EXE=OFF -DCURL_CA_{BUNDLE,PATH}=none \
    -DCURL_USE_{LIBPSL,LIBSSH2}=OFF -DUSE_{LIBIDN2,NGHTTP2}=OFF -DCURL_{ZLIB,BROTLI,ZSTD}=OFF \
    -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON -DBUILD_LIBCURL_DOCS=OFF -DHAVE_POLL_FINE_EXITCODE=0
  build_xxhash
  [[ $arch == x86_64 ]] || build_libraries_for_arm
  cp -r /usr/include/protozero "$static/include"
  # The paragraphs left out are those on its tests and on Debian's packaging.
  mkdir "$static/licenses/protozero"
  awk -v RS= -v ORS='\n\n' '!/License: (GPL|BSL)/' /usr/share/doc/libprotozero-dev/copyright >"$static/licenses/protozero/copyright"
  touch "$static/finished"
fi

# The shared libarchive would bring a library under the GPL, and 32 MB of ICU.
linker_flags="-static-libstdc++ -Wl,--gc-sections,--as-needed,-rpath-link,$lib"
definitions=(
  "CMAKE_MODULE_LINKER_FLAGS=$linker_flags"
  "CMAKE_EXE_LINKER_FLAGS=$linker_flags"
  "STOKER_archive_LIBRARY=$lib/libarchive.a;$lib/libz.so;$lib/libbz2.so;$lib/liblzma.so;$lib/libzstd.so"
  "STOKER_curl_LIBRARY=$static/lib/libcurl.a;$lib/libssl.so;$lib/libcrypto.so"
)
if [[ $arch == aarch64 ]]; then
  definitions+=("STOKER_avif_LIBRARY=$lib/libavif.so.16")
  cp --remove-destination "$static/lib/libLerc.so.4" "$lib" # where libtiff looks for it
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# bundle WHEEL_OR_FOLDER: adds the libraries that it needs and their licences, and leaves the result in dist/.
bundle() {
  AUDITWHEEL_LD_LIBRARY_PATH=$lib:$sysroot/lib64 "$cache/portable/tools/bin/python" -B "$root/scripts/bundle.py" \
    "$1" "$root/dist" --arch $arch --prefixes "$libraries" "$headers" --licences "$static/licenses"
}
