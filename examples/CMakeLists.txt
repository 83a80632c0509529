stoker_add_program(draw_shapes draw_shapes.cpp)
target_link_libraries(draw_shapes PRIVATE stoker::core)

add_library(example_detection STATIC training/average_precision.cpp training/priors.cpp)
stoker_configure(example_detection)
stoker_group_sources(example_detection)
target_include_directories(example_detection INTERFACE .)
target_link_libraries(example_detection PUBLIC stoker::core)

if(NOT TARGET stoker::torch)
  return()
endif()

add_library(example_training STATIC training/classifier.cpp training/classifier_models.cpp
  training/detector.cpp training/gradient_averager.cpp training/group.cpp
  training/language_model.cpp training/learner.cpp training/options.cpp training/train.cpp)
stoker_configure(example_training)
stoker_group_sources(example_training)
stoker_precompile(example_training <torch/types.h>)
target_include_directories(example_training INTERFACE .)
target_link_libraries(example_training PRIVATE stoker::torch stoker_cli example_detection)
# The time goes in LibTorch's kernels, so optimising this code would only slow the build.
target_compile_options(example_training PRIVATE -O0)

# LibTorch holds Gloo and NCCL, but its wheel lacks Gloo's headers. c10d's own name Gloo's types only
# through pointers, so those of any version serve.
stoker_find_optional(gloo gloo/algorithm.h "${STOKER_TORCH_DIR}/include")
if(TARGET stoker_dep::gloo)
  target_link_libraries(example_training PRIVATE stoker_dep::gloo)
  target_compile_definitions(example_training PRIVATE USE_C10D_GLOO)
endif()
if(STOKER_CUDA_KERNEL)
  target_link_libraries(example_training PRIVATE CUDA::toolkit)
  target_compile_definitions(example_training PRIVATE EXAMPLE_WITH_CUDA)
  # The wheel's own header first: the class's layout depends on NCCL's version.
  find_path(STOKER_NCCL_INCLUDE nccl.h HINTS "${STOKER_TORCH_DIR}/../nvidia/nccl/include" ${CUDAToolkit_INCLUDE_DIRS})
  if(STOKER_NCCL_INCLUDE)
    target_include_directories(example_training SYSTEM BEFORE PRIVATE "${STOKER_NCCL_INCLUDE}")
    target_compile_definitions(example_training PRIVATE USE_C10D_NCCL)
  endif()
endif()

foreach(name IN ITEMS train_classifier train_detector train_tokens)
  stoker_add_program(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE example_training)
endforeach()

# The tests build this from its own CMakeLists.txt. It is listed here for editors and clang-tidy.
add_executable(minimal EXCLUDE_FROM_ALL minimal/train.cpp)
stoker_configure(minimal)
target_link_libraries(minimal PRIVATE stoker::torch)
