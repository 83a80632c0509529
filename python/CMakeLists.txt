find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS bindings/convert.cpp bindings/dataset.cpp
                    bindings/doctor.cpp bindings/drawing.cpp bindings/loader.cpp bindings/module.cpp
                    bindings/pipeline.cpp bindings/placement.cpp bindings/python_step.cpp
                    bindings/sample_fetcher.cpp bindings/stats.cpp bindings/stored_image.cpp
                    bindings/tables.cpp bindings/writer.cpp)
stoker_configure(_core)
stoker_group_sources(_core)
target_link_libraries(_core PRIVATE stoker::core stoker_programs)
# It exports one function, so that nothing in it mixes with another extension's libraries.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };")
target_link_options(_core PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map")

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _core LIBRARY DESTINATION stoker)
  install(FILES _stoker_arrow.py _stoker_programs.py DESTINATION .)
endif()
