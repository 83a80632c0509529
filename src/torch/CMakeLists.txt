# This file is installed with the sources, and then builds them within the user's project.

add_library(stoker_torch STATIC all.cpp)
add_library(stoker::torch ALIAS stoker_torch)
set_target_properties(stoker_torch PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(stoker_torch PRIVATE ..)
target_link_libraries(stoker_torch PUBLIC stoker::core stoker_dep::torch PRIVATE ${CMAKE_DL_LIBS})

if(STOKER_CUDA_KERNEL)
  # find_package(Torch) adds its own list of GPUs, which may hold some that this nvcc refuses.
  string(REGEX REPLACE "-gencode[ =]+[^ ]+" "" CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS}")
  add_library(stoker_cuda STATIC normalize_kernel.cu)
  set_target_properties(stoker_cuda PROPERTIES CUDA_STANDARD 17 POSITION_INDEPENDENT_CODE ON)
  target_include_directories(stoker_cuda PRIVATE ..)
  if(STOKER_WERROR)
    # A thread's arguments and arrays must stay in registers.
    target_compile_options(stoker_cuda PRIVATE -Xptxas=--warn-on-local-memory-usage,--warning-as-error)
  endif()
  target_link_libraries(stoker_torch PRIVATE stoker_cuda CUDA::cudart_static)
  target_compile_definitions(stoker_torch PRIVATE STOKER_CUDA_KERNEL)
endif()
