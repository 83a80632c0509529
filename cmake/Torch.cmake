# Settles whether stoker::torch is built; sets STOKER_CUDA_KERNEL if its kernel can be.

include("${CMAKE_CURRENT_LIST_DIR}/LibTorch.cmake")
stoker_find_libtorch("${STOKER_TORCH_FALLBACK}")

if(TARGET stoker_dep::torch)
  stoker_enable_cuda()
elseif(STOKER_TORCH_VERSION OR NOT STOKER_WITH_TORCH STREQUAL "AUTO")
  message(FATAL_ERROR "${STOKER_TORCH_PROBLEM}, or set STOKER_WITH_TORCH=OFF")
else()
  message(STATUS "LibTorch was not found: building the core and the tools only")
endif()
