find_package(benchmark REQUIRED)

stoker_add_program(stages stages.cpp)
target_link_libraries(stages PRIVATE stoker_internals stoker_cli JPEG::JPEG benchmark::benchmark)

if(TARGET stoker::torch)
  stoker_find(imgproc opencv2/imgproc.hpp SUFFIXES opencv4
              LIBRARIES opencv_imgproc opencv_imgcodecs opencv_core PACKAGE libopencv-imgproc-dev)
  stoker_add_program(stock_loader stock_loader.cpp)
  target_link_libraries(stock_loader PRIVATE stoker::torch stoker_internals stoker_cli stoker_dep::imgproc)
endif()
