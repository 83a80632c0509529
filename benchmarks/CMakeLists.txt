find_package(benchmark REQUIRED)

stoker_add_program(stages stages.cpp)
target_link_libraries(stages PRIVATE stoker_internals stoker_cli stoker_dep::jpeg benchmark::benchmark)

stoker_add_program(time_records time_records.cpp)
target_link_libraries(time_records PRIVATE stoker::core)

if(TARGET stoker_dep::opencv)
  stoker_find(imgcodecs opencv2/imgcodecs.hpp OPTIONAL SUFFIXES opencv4 opencv5
              LIBRARIES opencv_imgcodecs opencv_imgproc)
endif()
if(TARGET stoker::torch AND TARGET stoker_dep::imgcodecs)
  stoker_add_program(stock_loader stock_loader.cpp)
  target_link_libraries(stock_loader PRIVATE stoker::torch stoker_internals stoker_cli 
                        stoker_dep::imgcodecs stoker_dep::opencv)
endif()
