stoker_add_torch("${stoker_SOURCE_DIR}/src")
stoker_configure(stoker_torch)
if(STOKER_CUDA_KERNEL AND STOKER_WERROR)
  # A thread's arguments and arrays must stay in registers.
  target_compile_options(stoker_cuda PRIVATE -Xptxas=--warn-on-local-memory-usage,--warning-as-error)
endif()
