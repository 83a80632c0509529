stoker_add_program(draw_shapes draw_shapes.cpp)
target_link_libraries(draw_shapes PRIVATE stoker::core)

if(TARGET stoker::torch)
  stoker_add_program(train_classifier train_classifier.cpp train_classifier_main.cpp models.cpp)
  target_link_libraries(train_classifier PRIVATE stoker::torch stoker_cli)
  # The time goes in LibTorch's kernels, so optimising this code would only slow the build.
  target_compile_options(train_classifier PRIVATE -O0)
endif()
