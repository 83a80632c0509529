set(sources dataset_test.cpp drop_in_test.cpp torch_test.cpp)
if(TARGET example_training)
  list(APPEND sources gradient_averager_test.cpp)
endif()
if(STOKER_CUDA_KERNEL)
  list(APPEND sources gpu_test.cpp)
endif()
stoker_add_tests(torch_tests ${sources})
set_target_properties(torch_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${stoker_BINARY_DIR}/tests")

if(STOKER_CUDA_KERNEL)
  add_subdirectory(../gpu/stand_in ../gpu/stand_in)
  add_dependencies(torch_tests cuda_stand_in)
  # With the shared runtime before the static one, the stand-in sees our kernel's launch too.
  target_link_libraries(torch_tests PRIVATE
    "-Wl,--push-state,--no-as-needed,${CUDA_cudart_LIBRARY},--pop-state" CUDA::toolkit)
  gtest_discover_tests(torch_tests TEST_FILTER Gpu.* TEST_PREFIX StandIn. DISCOVERY_TIMEOUT 120
    PROPERTIES LABELS stand-in TIMEOUT 600
               ENVIRONMENT "LD_PRELOAD=${stoker_BINARY_DIR}/tests/gpu/stand_in/libcuda.so.1")
  add_test(NAME Gpu.OnARealOne COMMAND torch_tests --gtest_filter=Gpu.*)
  set_tests_properties(Gpu.OnARealOne PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "there is no CUDA device")

  # The same tests, linked as programs are, so that the static runtime launches the kernel.
  add_executable(torch_tests_static $<TARGET_OBJECTS:torch_tests>)
  stoker_configure(torch_tests_static)
  set_target_properties(torch_tests_static PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${stoker_BINARY_DIR}/tests")
  target_link_libraries(torch_tests_static PRIVATE test_support GTest::gtest_main stoker::torch
    $<TARGET_NAME_IF_EXISTS:example_training>)
  add_test(NAME Gpu.OnARealOneWithTheStaticRuntime COMMAND torch_tests_static --gtest_filter=Gpu.Batches*)
  set_tests_properties(Gpu.OnARealOneWithTheStaticRuntime PROPERTIES LABELS gpu
    SKIP_REGULAR_EXPRESSION "there is no CUDA device")
else()
  stoker_add_skipped_test(Gpu.NotBuiltWithoutTheCudaToolkit)
endif()

target_link_libraries(torch_tests PRIVATE stoker::torch $<TARGET_NAME_IF_EXISTS:example_training>)
gtest_discover_tests(torch_tests TEST_FILTER -Gpu.* DISCOVERY_TIMEOUT 120 PROPERTIES LABELS torch TIMEOUT 600)
