find_package(GTest REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/arrow.cpp support/files.cpp support/images.cpp)
stoker_configure(test_support)
stoker_group_sources(test_support)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC STOKER_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(test_support PUBLIC stoker_internals GTest::gmock GTest::gtest
                      PRIVATE stoker_dep::jpeg stoker_dep::deflate stoker_dep::hwy)

function(stoker_add_tests name)
  add_executable(${name} ${ARGN})
  stoker_configure(${name})
  stoker_group_sources(${name})
  target_link_libraries(${name} PRIVATE test_support GTest::gtest_main)
  # Tests spend their time in the library, and take several times as long to compile optimised.
  target_compile_options(${name} PRIVATE -O0)
endfunction()

function(stoker_add_skipped_test name)
  add_test(NAME ${name} COMMAND sh -c "exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS torch)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX "/torch/(torch|dataset|drop_in|gpu|gradient_averager)_test.cpp$")
if(NOT TARGET example_detection)
  list(FILTER sources EXCLUDE REGEX "/examples/[^/]*$")
endif()
stoker_add_tests(core_tests ${sources})
stoker_precompile(core_tests <filesystem> <gmock/gmock.h> <ranges>)
gtest_discover_tests(core_tests DISCOVERY_TIMEOUT 120 PROPERTIES LABELS core TIMEOUT 600)
target_link_libraries(core_tests PRIVATE $<TARGET_NAME_IF_EXISTS:example_detection>
                      $<TARGET_NAME_IF_EXISTS:stoker_dep::opencv>)
if(STOKER_UNITY)
  # Tests are small beside GoogleTest's headers, so two groups do better than one per folder.
  set_target_properties(core_tests PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 12)
endif()

if(TARGET stoker::torch)
  add_subdirectory(torch)
else()
  stoker_add_skipped_test(Torch.NotBuiltWithoutLibTorch)
endif()

# For the tests of the programs.
add_library(fault_shim MODULE support/fault_shim.c)
target_link_libraries(fault_shim PRIVATE ${CMAKE_DL_LIBS})
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(FUSE QUIET IMPORTED_TARGET fuse3>=3.12)
endif()
# pkg-config also finds the system's libfuse, which conda's compiler cannot use.
stoker_find_optional(fuse fuse3/fuse_opt.h ${FUSE_INCLUDEDIR})
if(FUSE_FOUND AND TARGET stoker_dep::fuse)
  add_executable(slow_mount support/slow_mount.c)
  target_link_libraries(slow_mount PRIVATE PkgConfig::FUSE stoker_dep::fuse)
endif()
add_library(fake_nvml MODULE support/fake_nvml.c)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY fake_driver)

# Only the fuzz preset can link these; the rest have the target so that they can be linted.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL fuzz/arrow.cpp fuzz/data.cpp fuzz/jpeg.cpp fuzz/main.cpp
  fuzz/raster.cpp fuzz/storage.cpp fuzz/text.cpp fuzz/tiles.cpp)
stoker_configure(fuzz_targets)
stoker_group_sources(fuzz_targets)
target_link_libraries(fuzz_targets PUBLIC test_support stoker_dep::deflate)
if(STOKER_SANITIZE MATCHES fuzzer)
  stoker_add_program(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
