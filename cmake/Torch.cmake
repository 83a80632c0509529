# Settles whether stoker::torch is built; sets STOKER_CUDA_KERNEL if its kernel can be.

include("${CMAKE_CURRENT_LIST_DIR}/LibTorch.cmake")
stoker_find_libtorch("${STOKER_TORCH_FALLBACK}")

if(NOT STOKER_TORCH_DIR)
  if(NOT STOKER_WITH_TORCH STREQUAL "AUTO")
    message(FATAL_ERROR "LibTorch was not found; put it on CMAKE_PREFIX_PATH, or run scripts/setup.sh")
  endif()
  message(STATUS "LibTorch was not found: building the core and the tools only")
  return()
endif()

if(STOKER_TORCH_VERSION VERSION_LESS 2.7)
  message(FATAL_ERROR "${STOKER_TORCH_DIR} holds LibTorch ${STOKER_TORCH_VERSION}, and Stoker needs 2.7 or "
                      "later; put one on CMAKE_PREFIX_PATH, or set STOKER_WITH_TORCH=OFF")
endif()

if(NOT STOKER_TORCH_HAS_CUDA)
  message(STATUS "LibTorch ${STOKER_TORCH_VERSION} in ${STOKER_TORCH_DIR}: CPU only")
  return()
endif()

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
  message(STATUS "LibTorch ${STOKER_TORCH_VERSION} in ${STOKER_TORCH_DIR}: CUDA, with the fused kernel")
else()
  message(STATUS "LibTorch ${STOKER_TORCH_VERSION} in ${STOKER_TORCH_DIR}: CUDA, normalising with its operators")
endif()
