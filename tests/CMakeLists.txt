find_package(GTest REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/files.cpp support/images.cpp)
stoker_configure(test_support)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC stoker_internals GTest::gmock GTest::gtest
                      PRIVATE JPEG::JPEG stoker_dep::hwy)

function(stoker_add_tests name label)
  add_executable(${name} ${ARGN})
  stoker_configure(${name})
  target_link_libraries(${name} PRIVATE test_support GTest::gtest_main)
  # Tests spend their time in the library, and take several times as long to compile optimised.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_TIMEOUT 120 PROPERTIES LABELS ${label} TIMEOUT 600)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX "/torch_test.cpp$")
stoker_add_tests(core_tests core ${sources})
target_precompile_headers(core_tests PRIVATE <gmock/gmock.h> <gtest/gtest.h> <filesystem>)

if(TARGET stoker::torch)
  stoker_add_tests(torch_tests torch torch/torch_test.cpp)
  target_link_libraries(torch_tests PRIVATE stoker::torch)
else()
  add_test(NAME Torch.NotBuiltWithoutLibTorch COMMAND sh -c "exit 77")
  set_tests_properties(Torch.NotBuiltWithoutLibTorch PROPERTIES SKIP_RETURN_CODE 77 LABELS torch)
endif()

# Every build compiles the fuzz targets; only the fuzz preset can link them.
add_library(jpeg_fuzz_target OBJECT fuzz/jpeg_fuzzer.cpp)
stoker_configure(jpeg_fuzz_target)
target_link_libraries(jpeg_fuzz_target PUBLIC stoker_internals)
stoker_add_program(jpeg_seeds fuzz/jpeg_seeds.cpp)
target_link_libraries(jpeg_seeds PRIVATE test_support)
if(STOKER_SANITIZE MATCHES fuzzer)
  stoker_add_program(jpeg_fuzzer)
  target_link_libraries(jpeg_fuzzer PRIVATE jpeg_fuzz_target -fsanitize=fuzzer)
  add_custom_target(fuzzers DEPENDS jpeg_fuzzer jpeg_seeds)
endif()
