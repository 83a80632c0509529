# Finds LibTorch and makes stoker_dep::torch; sets STOKER_CUDA_KERNEL if the kernel can be built.
#
# LibTorch's own CMake package refuses a CUDA build on a machine without the CUDA toolkit, which
# such a build does not need in order to run. So this finds its headers and libraries directly.

if(NOT STOKER_TORCH_DIR)
  # CMAKE_PREFIX_PATH may hold the root, or torch.utils.cmake_prefix_path, which is two below it.
  file(TO_CMAKE_PATH "$ENV{CMAKE_PREFIX_PATH}" from_environment)
  set(roots "")
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH from_environment Torch_DIR)
    list(APPEND roots "${prefix}" "${prefix}/../.." "${prefix}/../../..")
  endforeach()
  find_program(STOKER_PYTHON python3)
  if(STOKER_PYTHON)
    execute_process(
      COMMAND "${STOKER_PYTHON}" -c
              "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
      OUTPUT_VARIABLE importable OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  find_path(STOKER_TORCH_DIR include/torch/csrc/api/include/torch/version.h
            PATHS ${roots} ${importable} ${STOKER_TORCH_FALLBACK} NO_DEFAULT_PATH
            DOC "The folder that holds LibTorch's include and lib")
endif()

if(NOT STOKER_TORCH_DIR)
  if(NOT STOKER_WITH_TORCH STREQUAL "AUTO")
    message(FATAL_ERROR "LibTorch was not found; put it on CMAKE_PREFIX_PATH, or run scripts/setup.sh")
  endif()
  message(STATUS "LibTorch was not found: building the core and the tools only")
  return()
endif()

set(api "${STOKER_TORCH_DIR}/include/torch/csrc/api/include")
file(GLOB version_headers "${api}/torch/version.h" "${STOKER_TORCH_DIR}/include/torch/headeronly/version.h")
foreach(header IN LISTS version_headers)
  file(READ "${header}" text)
  if(text MATCHES "define TORCH_VERSION_MAJOR ([0-9]+).*define TORCH_VERSION_MINOR ([0-9]+)")
    set(torch_version "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}")
  endif()
endforeach()
if(torch_version VERSION_LESS 2.7)
  message(FATAL_ERROR "${STOKER_TORCH_DIR} holds LibTorch ${torch_version}, and Stoker needs 2.7 or "
                      "later; put one on CMAKE_PREFIX_PATH, or set STOKER_WITH_TORCH=OFF")
endif()

add_library(stoker_dep::torch INTERFACE IMPORTED GLOBAL)
target_include_directories(stoker_dep::torch INTERFACE "${STOKER_TORCH_DIR}/include" "${api}")
set(lib "${STOKER_TORCH_DIR}/lib")
target_link_libraries(stoker_dep::torch INTERFACE "${lib}/libtorch_cpu.so" "${lib}/libc10.so")
if(NOT EXISTS "${lib}/libtorch_cuda.so")
  message(STATUS "LibTorch ${torch_version} in ${STOKER_TORCH_DIR}: CPU only")
  return()
endif()
# No symbol of this library is named, but loading it registers the CUDA backend.
target_link_libraries(stoker_dep::torch INTERFACE "${lib}/libc10_cuda.so"
                      "-Wl,--push-state,--no-as-needed,${lib}/libtorch_cuda.so,--pop-state")

if(STOKER_WITH_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(STOKER_WITH_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80)  # later GPUs compile the PTX when it loads
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  set(STOKER_CUDA_KERNEL ON)
  message(STATUS "LibTorch ${torch_version} in ${STOKER_TORCH_DIR}: CUDA, with the fused kernel")
else()
  message(STATUS "LibTorch ${torch_version} in ${STOKER_TORCH_DIR}: CUDA, normalising with its operators")
endif()
