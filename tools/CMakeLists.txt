find_package(CLI11 REQUIRED)

add_library(stoker_cli INTERFACE)
target_include_directories(stoker_cli INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(stoker_cli INTERFACE stoker::core CLI11::CLI11)

stoker_add_program(folder2lmdb folder2lmdb.cpp)
target_link_libraries(folder2lmdb PRIVATE stoker_cli)

file(GLOB sources CONFIGURE_DEPENDS stoker/*.cpp)
stoker_add_program(stoker ${sources})
target_link_libraries(stoker PRIVATE stoker_cli nlohmann_json::nlohmann_json)

# Argument parsing is most of these files' compile time and none of their run time.
set_source_files_properties(folder2lmdb.cpp stoker/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
