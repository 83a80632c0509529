# LibTorch's own CMake package refuses a CUDA build on a machine without the CUDA toolkit, which
# such a build does not need in order to run. So this finds its headers and libraries directly.

# Makes stoker_dep::torch, and sets STOKER_TORCH_VERSION and STOKER_TORCH_HAS_CUDA, if there is a
# LibTorch. `fallback` is the last folder to look in.
function(stoker_find_libtorch fallback)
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
              PATHS ${roots} $ENV{CONDA_PREFIX} ${importable} ${fallback} NO_DEFAULT_PATH
              DOC "The folder that holds LibTorch's include and lib")
  endif()

  if(NOT STOKER_TORCH_DIR)
    return()
  endif()

  set(api "${STOKER_TORCH_DIR}/include/torch/csrc/api/include")
  file(GLOB version_headers "${api}/torch/version.h" "${STOKER_TORCH_DIR}/include/torch/headeronly/version.h")
  foreach(header IN LISTS version_headers)
    file(READ "${header}" text)
    if(text MATCHES "define TORCH_VERSION_MAJOR ([0-9]+).*define TORCH_VERSION_MINOR ([0-9]+)")
      set(STOKER_TORCH_VERSION "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}" PARENT_SCOPE)
    endif()
  endforeach()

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
  endif()
endfunction()
