# cmake --install and CPack. The installed stoker::core is a shared library that exports the public
# API alone, so that its users need none of the libraries behind it. The tools stand by themselves.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/stoker")

file(CONFIGURE OUTPUT shared.cpp CONTENT "")
add_library(stoker_shared SHARED "${CMAKE_CURRENT_BINARY_DIR}/shared.cpp")
stoker_configure(stoker_shared)
# The layouts of the public structs hold within a minor version, so the library's name has it.
set_target_properties(stoker_shared PROPERTIES OUTPUT_NAME stoker EXPORT_NAME core
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(stoker_shared INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(stoker_shared PRIVATE
  -Wl,--whole-archive "$<TARGET_FILE:stoker_core>" -Wl,--no-whole-archive stoker_core)
target_link_options(stoker_shared PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/hidden.map")
set_target_properties(stoker_shared folder2lmdb stoker PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS folder2lmdb stoker)
install(TARGETS stoker_shared EXPORT core)
install(EXPORT core NAMESPACE stoker:: DESTINATION "${package_dir}")
install(DIRECTORY include/stoker TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# stoker::torch comes as source, since LibTorch's ABI changes with each version. These are the core's own
# headers that it includes.
set(sources_dir "${CMAKE_INSTALL_DATADIR}/stoker/src")
install(DIRECTORY src/torch DESTINATION "${sources_dir}")
foreach(header IN ITEMS augment/output_format.h base/clock.h base/errors.h base/half.h base/rect.h
                        batch/target_of.h doctor/phase_times.h image/scale_and_bias.h load/loop.h record/layers.h)
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES src/${header} DESTINATION "${sources_dir}/${folder}")
endforeach()
install(FILES cmake/LibTorch.cmake DESTINATION "${package_dir}")

file(RELATIVE_PATH up_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
configure_file(cmake/stoker.pc.in stoker.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/stoker.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(TARGET stoker_dep::torch)
  set(builders_libtorch "${STOKER_TORCH_DIR}")
endif()
configure_package_config_file(cmake/stokerConfig.cmake.in package/stokerConfig.cmake
                              INSTALL_DESTINATION "${package_dir}" PATH_VARS sources_dir)
write_basic_package_version_file(package/stokerConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/package/" DESTINATION "${package_dir}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A training data loader that keeps a GPU fed")
  set(CPACK_PACKAGE_CONTACT "The Stoker project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
