find_package(CLI11 REQUIRED)

add_library(stoker_cli INTERFACE)
target_include_directories(stoker_cli INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(stoker_cli INTERFACE stoker::core CLI11::CLI11)

stoker_add_program(folder2lmdb folder2lmdb.cpp)
target_link_libraries(folder2lmdb PRIVATE stoker_cli)

file(GLOB sources CONFIGURE_DEPENDS stoker/*.cpp)
stoker_add_program(stoker ${sources})
set_source_files_properties(stoker/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
stoker_group_sources(stoker)
# The library does the heavy work, so these need little optimising.
target_compile_options(stoker PRIVATE -O1)
target_link_libraries(stoker PRIVATE stoker_cli nlohmann_json::nlohmann_json)
if(STOKER_WITH_OPENCV)
  target_link_libraries(stoker PRIVATE stoker_dep::imgproc stoker_dep::opencv)
endif()

# Argument parsing is most of these files' compile time and none of their run time.
set_source_files_properties(folder2lmdb.cpp stoker/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
