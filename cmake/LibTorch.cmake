# Finds what stoker::torch needs, both in Stoker's own build and in a project that finds an installed Stoker.
#
# LibTorch's own CMake package refuses a CUDA build on a machine without the CUDA toolkit, which
# such a build does not need in order to run. So this finds its headers and libraries directly.

# Makes stoker_dep::torch, and sets STOKER_TORCH_VERSION and STOKER_TORCH_HAS_CUDA. If there is no
# LibTorch that serves, it sets STOKER_TORCH_PROBLEM. `fallback` is the last folder to look in.
function(stoker_find_libtorch fallback)
  set(version_header include/torch/csrc/api/include/torch/version.h)
  set(meaning "The folder that holds LibTorch's include and lib")
  if(Torch_DIR AND EXISTS "${Torch_DIR}/../../../${version_header}")  # the project has found its own
    get_filename_component(own "${Torch_DIR}/../../.." ABSOLUTE)
    set(STOKER_TORCH_DIR "${own}" CACHE PATH "${meaning}" FORCE)
  endif()
  if(NOT STOKER_TORCH_DIR)
    # CMAKE_PREFIX_PATH may hold the root, or torch.utils.cmake_prefix_path, which is two below it.
    file(TO_CMAKE_PATH "$ENV{CMAKE_PREFIX_PATH}" from_environment)
    set(roots "")
    foreach(prefix IN LISTS CMAKE_PREFIX_PATH from_environment)
      list(APPEND roots "${prefix}" "${prefix}/../.." "${prefix}/../../..")
    endforeach()
    find_program(STOKER_PYTHON python3)
    if(STOKER_PYTHON)
      execute_process(
        COMMAND "${STOKER_PYTHON}" -c
                "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
        OUTPUT_VARIABLE importable OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    endif()
    find_path(STOKER_TORCH_DIR ${version_header}
              PATHS ${roots} $ENV{CONDA_PREFIX} ${importable} ${fallback} NO_DEFAULT_PATH DOC "${meaning}")
  endif()

  set(version "")
  set(api "${STOKER_TORCH_DIR}/include/torch/csrc/api/include")
  file(GLOB version_headers "${api}/torch/version.h" "${STOKER_TORCH_DIR}/include/torch/headeronly/version.h")
  foreach(header IN LISTS version_headers)
    file(READ "${header}" text)
    if(text MATCHES "define TORCH_VERSION_MAJOR ([0-9]+).*define TORCH_VERSION_MINOR ([0-9]+)")
      set(version "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}")
    endif()
  endforeach()
  set(STOKER_TORCH_VERSION "${version}" PARENT_SCOPE)
  if(version STREQUAL "" OR version VERSION_LESS 2.7)
    set(found "${STOKER_TORCH_DIR} holds LibTorch ${version}")
    if(version STREQUAL "")
      set(found "none was found")
    endif()
    set(STOKER_TORCH_PROBLEM
        "Stoker needs LibTorch 2.7 or later, and ${found}. Put one on CMAKE_PREFIX_PATH or in STOKER_TORCH_DIR" PARENT_SCOPE)
    set(STOKER_TORCH_DIR STOKER_TORCH_DIR-NOTFOUND CACHE PATH "${meaning}" FORCE)  # the next run looks again
    return()
  endif()

  set(lib "${STOKER_TORCH_DIR}/lib")
  set(libraries "${lib}/libtorch_cpu.so" "${lib}/libc10.so")
  if(EXISTS "${lib}/libtorch_cuda.so")
    set(STOKER_TORCH_HAS_CUDA ON PARENT_SCOPE)
    # No symbol of this library is named, but loading it registers the CUDA backend.
    list(APPEND libraries "${lib}/libc10_cuda.so"
         "-Wl,--push-state,--no-as-needed,${lib}/libtorch_cuda.so,--pop-state")
  endif()
  if(NOT TARGET stoker_dep::torch)
    add_library(stoker_dep::torch INTERFACE IMPORTED GLOBAL)
    target_include_directories(stoker_dep::torch INTERFACE "${STOKER_TORCH_DIR}/include" "${api}")
    target_link_libraries(stoker_dep::torch INTERFACE ${libraries})
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL stoker_require_one_libtorch)
  endif()
endfunction()

function(stoker_require_one_libtorch)
  get_filename_component(ours "${STOKER_TORCH_DIR}" REALPATH)
  get_filename_component(theirs "${Torch_DIR}/../../.." REALPATH)
  if(Torch_DIR AND EXISTS "${theirs}/lib/libtorch_cpu.so" AND NOT ours STREQUAL theirs)
    message(FATAL_ERROR "Stoker took the LibTorch in ${ours}, and find_package(Torch) then found the one in "
                        "${theirs}. A program can have only one: call find_package(Torch) first.")
  endif()
endfunction()

# Native code for the GPUs that LibTorch was built for, as far as this nvcc knows them, and the last
# one's PTX, which later GPUs compile when it loads.
function(stoker_choose_architectures)
  file(STRINGS "${STOKER_TORCH_DIR}/include/ATen/cuda/CUDAConfig.h" flags REGEX NVCC_FLAGS_EXTRA)
  string(REGEX MATCHALL "sm_[0-9]+" wanted "${flags}")
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE known)
  list(REMOVE_DUPLICATES wanted)
  list(SORT wanted COMPARE NATURAL)
  set(chosen "")
  set(last 75)
  foreach(code IN LISTS wanted)
    if(known MATCHES "${code}\n")
      string(REPLACE sm_ "" last "${code}")
      list(APPEND chosen ${last}-real)
    endif()
  endforeach()
  set(CMAKE_CUDA_ARCHITECTURES ${chosen} ${last}-virtual PARENT_SCOPE)
endfunction()

# Sets STOKER_CUDA_KERNEL if the kernel can be built. A function could not enable a language.
macro(stoker_enable_cuda)
  set(stoker_torch_kind "CPU only")
  if(STOKER_TORCH_HAS_CUDA)
    set(stoker_torch_kind "CUDA, normalising with its operators")
  endif()
  if(STOKER_TORCH_HAS_CUDA AND STOKER_WITH_CUDA)
    include(CheckLanguage)
    check_language(CUDA)
  endif()
  if(STOKER_TORCH_HAS_CUDA AND STOKER_WITH_CUDA AND CMAKE_CUDA_COMPILER)
    if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      stoker_choose_architectures()
    endif()
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    set(STOKER_CUDA_KERNEL ON)
    set(stoker_torch_kind "CUDA, with the fused kernel for ${CMAKE_CUDA_ARCHITECTURES}")
  endif()
  message(STATUS "LibTorch ${STOKER_TORCH_VERSION} in ${STOKER_TORCH_DIR}: ${stoker_torch_kind}")
endmacro()
