file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/torch/[^/]*$")
if(NOT TARGET stoker_dep::protozero)
  list(FILTER sources EXCLUDE REGEX "/caffe.cpp$")
endif()
if(NOT TARGET stoker_dep::curl OR NOT TARGET stoker_dep::crypto)
  list(FILTER sources EXCLUDE REGEX "/src/storage/remote/[^/]*$")
endif()
add_library(stoker_core STATIC ${sources})
add_library(stoker::core ALIAS stoker_core)
stoker_configure(stoker_core)
stoker_group_sources(stoker_core)
stoker_precompile(stoker_core <algorithm> <functional> <memory> <optional> <ranges> <span> <sstream>
                  <string> <vector>)
target_include_directories(stoker_core PUBLIC "${stoker_SOURCE_DIR}/include" PRIVATE .)
target_compile_definitions(stoker_core PRIVATE STOKER_VERSION="${PROJECT_VERSION}")
target_link_libraries(stoker_core
  PUBLIC Threads::Threads
  PRIVATE stoker_dep::jpeg stoker_dep::png stoker_dep::deflate stoker_dep::gif stoker_dep::webp
          stoker_dep::tiff stoker_dep::openjpeg stoker_dep::avif stoker_dep::zstd stoker_dep::archive
          simdjson::simdjson pugixml::pugixml nlohmann_json::nlohmann_json stoker_dep::lmdb stoker_dep::utf8proc stoker_dep::yaml
          stoker_dep::msgpack stoker_dep::hwy stoker_dep::xxhash Iconv::Iconv ${CMAKE_DL_LIBS}
          $<TARGET_NAME_IF_EXISTS:stoker_dep::protozero>)
if(TARGET stoker_dep::curl AND TARGET stoker_dep::crypto)
  target_link_libraries(stoker_core PRIVATE stoker_dep::curl stoker_dep::crypto)
  target_compile_definitions(stoker_core PRIVATE STOKER_WITH_CURL)
endif()

# For the programs, the bindings, the tests and the benchmarks, which reach behind the public API.
add_library(stoker_internals INTERFACE)
target_include_directories(stoker_internals INTERFACE .)
target_link_libraries(stoker_internals INTERFACE stoker::core)
target_compile_definitions(stoker_internals INTERFACE $<TARGET_PROPERTY:stoker_core,COMPILE_DEFINITIONS>)

if(TARGET stoker_dep::torch)
  add_subdirectory(torch)
  stoker_configure(stoker_torch)
endif()
