# The core's libraries. scripts/setup.sh installs them.

# With conda's compiler, conda's headers must come before any that the system also has.
string(FIND "${CMAKE_CXX_COMPILER}" "$ENV{CONDA_PREFIX}/bin/" conda_compiler_at)
if(DEFINED ENV{CONDA_PREFIX} AND conda_compiler_at EQUAL 0)
  list(APPEND CMAKE_PREFIX_PATH "$ENV{CONDA_PREFIX}")
endif()

find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
find_package(JPEG REQUIRED)
find_package(GIF REQUIRED)
find_package(PNG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(simdjson REQUIRED)
find_package(pugixml REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

# Makes stoker_dep::NAME from a header and libraries. Debian ships OpenCV's CMake files only with
# all of OpenCV, and LMDB has none.
function(stoker_find name header)
  cmake_parse_arguments(arg "" "PACKAGE" "LIBRARIES;SUFFIXES" ${ARGN})
  set(remedy "install ${arg_PACKAGE}, or run scripts/setup.sh")
  find_path(STOKER_${name}_INCLUDE ${header} PATH_SUFFIXES ${arg_SUFFIXES})
  if(NOT STOKER_${name}_INCLUDE)
    message(FATAL_ERROR "${header} was not found; ${remedy}")
  endif()
  add_library(stoker_dep::${name} INTERFACE IMPORTED)
  target_include_directories(stoker_dep::${name} INTERFACE "${STOKER_${name}_INCLUDE}")
  foreach(library IN LISTS arg_LIBRARIES)
    find_library(STOKER_${library}_LIBRARY ${library})
    if(NOT STOKER_${library}_LIBRARY)
      message(FATAL_ERROR "lib${library} was not found; ${remedy}")
    endif()
    target_link_libraries(stoker_dep::${name} INTERFACE "${STOKER_${library}_LIBRARY}")
  endforeach()
endfunction()

# The same for headers that Stoker can do without; further arguments are folders to try first. The
# compiler has the last word, since CMake also looks in /usr/include and conda's compiler does not.
include(CheckIncludeFileCXX)
function(stoker_find_optional name header)
  find_path(STOKER_${name}_INCLUDE ${header} HINTS ${ARGN})
  if(STOKER_${name}_INCLUDE)
    set(CMAKE_REQUIRED_INCLUDES "${STOKER_${name}_INCLUDE}")
    check_include_file_cxx(${header} STOKER_${name}_COMPILES)
  endif()
  if(STOKER_${name}_COMPILES)
    stoker_find(${name} ${header})
  endif()
endfunction()

stoker_find(lmdb lmdb.h LIBRARIES lmdb PACKAGE liblmdb-dev)
file(STRINGS "${STOKER_lmdb_INCLUDE}/lmdb.h" lmdb_0 REGEX "define MDB_VERSION_MAJOR[ \t]+0")
if(NOT lmdb_0)
  message(FATAL_ERROR "Stoker writes the LMDB 0.9 format, which the LMDB in "
                      "${STOKER_lmdb_INCLUDE} cannot; put LMDB 0.9 on CMAKE_PREFIX_PATH")
endif()

stoker_find(utf8proc utf8proc.h LIBRARIES utf8proc PACKAGE libutf8proc-dev)
stoker_find(yaml yaml-cpp/yaml.h LIBRARIES yaml-cpp PACKAGE libyaml-cpp-dev)
stoker_find_optional(protozero protozero/pbf_reader.hpp)
if(TARGET stoker_dep::protozero)
  target_compile_definitions(stoker_dep::protozero INTERFACE STOKER_WITH_PROTOZERO)
else()
  message(STATUS "protozero was not found: Caffe's LMDBs will not open")
endif()
stoker_find(msgpack msgpack.hpp PACKAGE libmsgpack-cxx-dev)

stoker_find(hwy hwy/highway.h LIBRARIES hwy PACKAGE libhwy-dev)
# The kernels need vectors of a fixed size, of 128 bits or more, and gain nothing past 256.
target_compile_definitions(stoker_dep::hwy INTERFACE HWY_BROKEN_EMU128=0
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

stoker_find(xxhash xxhash.h LIBRARIES xxhash PACKAGE libxxhash-dev)
include(CheckLibraryExists)
check_library_exists("${STOKER_xxhash_LIBRARY}" XXH3_64bits_withSeed_dispatch "" STOKER_XXH_DISPATCH)
if(STOKER_XXH_DISPATCH AND EXISTS "${STOKER_xxhash_INCLUDE}/xxh_x86dispatch.h")
  target_compile_definitions(stoker_dep::xxhash INTERFACE STOKER_XXH_DISPATCH)
endif()

if(STOKER_WITH_OPENCV)
  stoker_find(imgcodecs opencv2/imgcodecs.hpp SUFFIXES opencv4 opencv5 LIBRARIES opencv_imgcodecs
              PACKAGE libopencv-imgcodecs-dev)
  stoker_find(opencv opencv2/core.hpp SUFFIXES opencv4 opencv5 LIBRARIES opencv_core
              PACKAGE libopencv-core-dev)
  stoker_find(imgproc opencv2/imgproc.hpp SUFFIXES opencv4 opencv5 LIBRARIES opencv_imgproc
              PACKAGE libopencv-imgproc-dev)
  # The codecs are loaded on first use, by the name that the linker would have recorded.
  execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${STOKER_opencv_imgcodecs_LIBRARY}"
                  OUTPUT_VARIABLE dynamic_section)
  if(NOT dynamic_section MATCHES "SONAME +([^ \n]+)")
    message(FATAL_ERROR "${STOKER_opencv_imgcodecs_LIBRARY} must be a shared library")
  endif()
  set(STOKER_IMGCODECS_FILE "${CMAKE_MATCH_1}")
  target_compile_definitions(stoker_dep::opencv INTERFACE STOKER_WITH_OPENCV
                             STOKER_IMGCODECS_FILE="${STOKER_IMGCODECS_FILE}")
  target_link_libraries(stoker_dep::opencv INTERFACE ${CMAKE_DL_LIBS})
endif()
