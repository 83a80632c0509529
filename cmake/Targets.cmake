# The settings of Stoker's own targets. None reaches a parent project.

function(stoker_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  # Without contraction, floats round the same with and without FMA instructions.
  set(flags -Wall -Wextra -ffp-contract=off)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    list(APPEND flags -Wno-restrict)  # GCC 12 sees overlaps in plain std::string concatenation
  endif()
  if(STOKER_WERROR)
    list(APPEND flags -Werror)
  endif()
  if(STOKER_SANITIZE)
    list(APPEND flags -fsanitize=${STOKER_SANITIZE} -fno-sanitize-recover=all
         -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${STOKER_SANITIZE})
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

function(stoker_add_program name)
  add_executable(${name} ${ARGN})
  stoker_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${stoker_BINARY_DIR}/bin")
endfunction()
