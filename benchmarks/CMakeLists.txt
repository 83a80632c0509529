find_package(benchmark REQUIRED)

stoker_add_program(stages stages.cpp)
target_link_libraries(stages PRIVATE stoker_internals stoker_cli JPEG::JPEG benchmark::benchmark)

if(TARGET stoker::torch AND STOKER_WITH_OPENCV)
  stoker_add_program(stock_loader stock_loader.cpp)
  target_link_libraries(stock_loader PRIVATE stoker::torch stoker_internals stoker_cli 
                        stoker_dep::imgproc stoker_dep::imgcodecs stoker_dep::opencv)
endif()
